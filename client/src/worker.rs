//! Taking tasks from a remote agent's inbox.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::job::Reporter;
use crate::retry::Backoff;
use crate::transport::POLL_MILLIS;
use crate::{Error, HandlerError, Job, Json, Part, RemoteAgent, Reply, Result, Turn};

#[derive(Deserialize)]
struct Offer {
    id: serde_json::Value,
    method: String,
    params: Params,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    task_id: String,
    context_id: String,
    message: String,
    parts: Vec<Part>,
    caller: String,
    skill: Option<String>,
    metadata: Option<Json>,
    history: Option<Vec<Turn>>,
}

impl RemoteAgent {
    /// Runs `handler` on each task, on up to `concurrency` at once. It outlasts a gateway's restart, and
    /// returns only if the gateway refuses it for good.
    ///
    /// An error or a panic fails that one task. A handler is dropped when its task turns out to have
    /// ended, and all are when this future is.
    pub async fn serve<H, F, R>(&self, concurrency: usize, handler: H) -> Result<()>
    where
        H: Fn(Job) -> F + Send + Sync + 'static,
        F: Future<Output = Result<R, HandlerError>> + Send,
        R: Into<Reply>,
    {
        self.serve_until(std::future::pending(), concurrency, handler).await
    }

    /// As [`serve`](Self::serve). Once `stop` resolves it takes no more tasks, finishes those that it
    /// has, and returns.
    pub async fn serve_until<H, F, R>(
        &self,
        stop: impl Future<Output = ()>,
        concurrency: usize,
        handler: H,
    ) -> Result<()>
    where
        H: Fn(Job) -> F + Send + Sync + 'static,
        F: Future<Output = Result<R, HandlerError>> + Send,
        R: Into<Reply>,
    {
        if concurrency == 0 {
            return Err(Error::Setup("concurrency must be at least 1".into()));
        }
        let handler = Arc::new(handler);
        let mut stop = pin!(stop);
        let mut running = JoinSet::new();
        loop {
            // A task is taken only when there is room, so that other workers get the rest.
            let next = async {
                while running.try_join_next().is_some() {}
                if running.len() >= concurrency {
                    running.join_next().await;
                }
                self.next_job().await
            };
            let job = tokio::select! {
                biased;
                job = next => job?,
                () = &mut stop => break,
            };
            let reporter = job.reporter.clone();
            let handler = handler.clone();
            let work = async move { handler(job).await.map(Into::into) };
            running.spawn(run_job(reporter, self.registration.heartbeat, work));
        }
        while running.join_next().await.is_some() {}
        Ok(())
    }

    async fn next_job(&self) -> Result<Job> {
        let mut backoff = Backoff::new(Duration::MAX);
        loop {
            let polled = match self.poll(POLL_MILLIS).await {
                Err(Error::NotFound(_)) => self.poll_after_registering().await,
                polled => polled,
            };
            match polled {
                Ok(Some(job)) => return Ok(job),
                Ok(None) => backoff.reset(),
                Err(error) => backoff.after(error).await?,
            }
        }
    }

    async fn poll_after_registering(&self) -> Result<Option<Job>> {
        self.registration.post_card().await?;
        // It returns at once, so a second refusal can't be for a card that was lost meanwhile.
        self.poll(0).await
    }

    async fn poll(&self, millis: u64) -> Result<Option<Job>> {
        let get = self.transport.request(Method::GET, &["inbox", &self.name()]).query(&[("timeout", millis)]);
        let get = get.query(&[("ack", true)]);
        let response = self.transport.send(get).await?;
        if response.status() == StatusCode::NO_CONTENT {
            return Ok(None);
        }
        let Offer { id, method, params } = self.transport.read(response).await?;
        Ok(Some(Job {
            method,
            task_id: params.task_id,
            context_id: params.context_id,
            caller: params.caller,
            skill: params.skill,
            metadata: params.metadata,
            text: params.message,
            parts: params.parts,
            history: params.history.unwrap_or_default(),
            reporter: Reporter::new(self.registration.client.clone(), id),
        }))
    }
}

async fn run_job(
    reporter: Reporter,
    heartbeat: Duration,
    work: impl Future<Output = Result<Reply, HandlerError>>,
) {
    // Until this is accepted, the gateway may give the task to another worker.
    if reporter.acknowledge().await.is_err() {
        return;
    }
    // A task of its own, so that a handler that computes for long without yielding is kept alive too.
    let _alive = AbortOnDropHandle::new(tokio::spawn(keep_alive(reporter.clone(), heartbeat)));
    let Some(ended) = reporter.closed.run_until_cancelled(AssertUnwindSafe(work).catch_unwind()).await else {
        return;
    };
    let why = match ended {
        Ok(Ok(reply)) => match reporter.reply(&reply).await {
            Ok(()) => return,
            Err(error) => format!("the agent's reply was not accepted: {error}"),
        },
        Ok(Err(error)) => error.to_string(),
        Err(_) => "the agent panicked".into(),
    };
    // If this is lost too, the gateway fails the task once its heartbeats stop.
    let _ = reporter.closed.run_until_cancelled(reporter.fail(&why)).await;
}

async fn keep_alive(reporter: Reporter, every: Duration) {
    loop {
        tokio::time::sleep(every).await;
        // After an error, the next heartbeat is the retry. If the task has ended, this cancels `closed`.
        let _ = reporter.progress(None).await;
    }
}
