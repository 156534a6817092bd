//! Starting, waiting for, cancelling and listing tasks.

use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;

use crate::retry::Backoff;
use crate::transport::POLL_MILLIS;
use crate::{Client, Outcome, Page, Query, Request, Result, Task};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Accepted {
    task_id: String,
}

impl Client {
    /// Waits, however long it takes, until the task ends or asks a question. A failed task is an
    /// `Ok` too: see [`Outcome::completed`].
    pub async fn send(&self, request: Request) -> Result<Outcome> {
        let response = self.submit(&request, "sync").await?;
        if response.status() != StatusCode::ACCEPTED {
            return self.transport.read(response).await;
        }
        let Accepted { task_id } = self.transport.read(response).await?;
        self.keep_waiting(&task_id).await
    }

    /// Returns the task's id as soon as the gateway has stored it.
    pub async fn start(&self, request: Request) -> Result<String> {
        let Accepted { task_id } = self.transport.read(self.submit(&request, "async").await?).await?;
        Ok(task_id)
    }

    /// Short for sending [`Request::answering`] with a text.
    pub async fn answer(&self, task_id: &str, text: impl Into<String>) -> Result<Outcome> {
        self.send(Request::answering(task_id).text(text)).await
    }

    pub async fn status(&self, task_id: &str) -> Result<Task> {
        self.transport.fetch(self.transport.request(Method::GET, &["tasks", task_id])).await
    }

    /// Waits until the task ends or asks a question.
    pub async fn wait(&self, task_id: &str) -> Result<Outcome> {
        // One try that returns at once, so that a wrong URL isn't taken for a restart.
        let outcome: Outcome = self.transport.fetch(self.poll(task_id, 0)).await?;
        if outcome.state.is_settled() { Ok(outcome) } else { self.keep_waiting(task_id).await }
    }

    /// Returns once the agent has stopped. A task that had already ended is `NotFound`.
    pub async fn cancel(&self, task_id: &str) -> Result<()> {
        self.transport.send(self.transport.request(Method::DELETE, &["tasks", task_id])).await.map(drop)
    }

    pub async fn tasks(&self, query: &Query) -> Result<Page> {
        self.transport.fetch(self.transport.request(Method::GET, &["tasks"]).query(query)).await
    }

    pub(crate) async fn submit(&self, request: &Request, mode: &str) -> Result<Response> {
        let mut post =
            self.transport.request_without_timeout(Method::POST, &["tasks"]).query(&[("mode", mode)]);
        if let Some(key) = &request.idempotency_key {
            post = post.header("idempotency-key", key);
        }
        self.transport.send(post.json(request)).await
    }

    async fn keep_waiting(&self, task_id: &str) -> Result<Outcome> {
        let mut backoff = Backoff::new(self.transport.reconnect_for);
        loop {
            // After a failure, poll without waiting, to learn at once whether the gateway is back.
            let millis = if backoff.is_failing() { 0 } else { POLL_MILLIS };
            match self.transport.fetch::<Outcome>(self.poll(task_id, millis)).await {
                Ok(outcome) if outcome.state.is_settled() => return Ok(outcome),
                Ok(_) => backoff.reset(),
                Err(error) => backoff.after(error).await?,
            }
        }
    }

    fn poll(&self, task_id: &str, millis: u64) -> RequestBuilder {
        self.transport.request(Method::GET, &["tasks", task_id, "wait"]).query(&[("timeout", millis)])
    }
}
