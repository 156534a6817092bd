//! The stdio transport: one message to a line, many in flight.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::timeout;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

use super::batch;
use super::operation::KINDS;
use super::server::Server;
use crate::config::Size;
use crate::model::Json;
use crate::wire::jsonrpc::{self, Malformed, Message, Request, RpcError};

const MAX_IN_FLIGHT: usize = 1024;
/// How long requests may still run once stdin has ended. Piped requests get their responses, and the
/// process still exits soon after its client dies.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// What answers the requests: a gateway in this process, or one that is relayed to.
#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// Sends any notifications, then the response. Dropping it cancels the request.
    async fn answer(&self, request: Request, out: mpsc::Sender<String>);

    /// Sends an older client `list_changed` notifications.
    async fn notify_list_changes(&self, out: mpsc::Sender<String>);
}

#[async_trait]
impl Transport for Server {
    async fn answer(&self, request: Request, out: mpsc::Sender<String>) {
        let server = Self { updates: Some(out.clone()), drop_cancels: true, ..self.clone() };
        let outcome = Self::answer(&server, &request).await;
        let response = jsonrpc::response(
            &request.id.unwrap_or_default(),
            outcome.as_ref().map_err(|fault| &fault.error),
        );
        // A closed channel means that stdout has been closed.
        let _ = out.send(response).await;
    }

    async fn notify_list_changes(&self, out: mpsc::Sender<String>) {
        Self::notify_list_changes(&Self { updates: Some(out), ..self.clone() }, &KINDS, None, async {}).await;
    }
}

pub fn cancelled_request(message: &Message) -> Option<Json> {
    let Message::Request(request) = message else { return None };
    request.params.as_ref().filter(|_| request.method == "notifications/cancelled")?.field("requestId")
}

/// Returns once stdin has ended and the requests that it brought are answered or out of time.
pub async fn serve_stdio(transport: Arc<dyn Transport>, max_line: Size) -> anyhow::Result<()> {
    let (out, mut unsent) = mpsc::channel::<String>(32);
    let write = async {
        let mut stdout = tokio::io::stdout();
        while let Some(line) = unsent.recv().await {
            stdout.write_all((line + "\n").as_bytes()).await?;
            stdout.flush().await?;
        }
        anyhow::Ok(())
    };
    tokio::try_join!(read(transport, max_line, out), write).map(drop)
}

async fn read(
    transport: Arc<dyn Transport>,
    max_line: Size,
    out: mpsc::Sender<String>,
) -> anyhow::Result<()> {
    let mut lines = FramedRead::new(
        tokio::io::stdin(),
        AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), max_line.0),
    );
    let mut in_flight = InFlight {
        transport,
        out: out.clone(),
        requests: JoinSet::new(),
        streams: JoinSet::new(),
        by_id: HashMap::new(),
        sends_list_changes: false,
    };
    while let Some(line) = lines.next().await {
        let line = line
            .map_err(|error| anyhow::anyhow!("can't read a line of up to {max_line} from stdin: {error}"))?;
        let line = String::from_utf8_lossy(&line);
        in_flight.forget_finished();
        match line.trim_start_matches('\u{feff}').trim() {
            "" => {}
            line if batch::is_batch(line) => in_flight.take_batch(line).await?,
            line => in_flight.take(jsonrpc::parse(line), &out).await?,
        }
    }
    // Requests that are still running after the timeout are dropped, which cancels them.
    let _ = timeout(DRAIN_TIMEOUT, async { while in_flight.requests.join_next().await.is_some() {} }).await;
    Ok(())
}

/// The requests and notification streams that are running.
struct InFlight {
    transport: Arc<dyn Transport>,
    out: mpsc::Sender<String>,
    requests: JoinSet<()>,
    /// Notification streams never end by themselves, so they aren't waited for.
    streams: JoinSet<()>,
    by_id: HashMap<String, AbortHandle>,
    sends_list_changes: bool,
}

impl InFlight {
    fn forget_finished(&mut self) {
        while self.requests.try_join_next().or_else(|| self.streams.try_join_next()).is_some() {}
        self.by_id.retain(|_, request| !request.is_finished());
    }

    /// The response goes to `reply`.
    async fn take(
        &mut self,
        message: Result<Message, Malformed>,
        reply: &mpsc::Sender<String>,
    ) -> anyhow::Result<()> {
        let transport = self.transport.clone();
        match message {
            Err(Malformed(id, error)) => reply.send(jsonrpc::error(&id, &error)).await?,
            Ok(Message::Request(Request { id: Some(id), .. }))
                if self.requests.len() + self.streams.len() >= MAX_IN_FLIGHT =>
            {
                let why = format!("{MAX_IN_FLIGHT} requests are in flight; try again later");
                reply.send(jsonrpc::error(&id, &RpcError::new(jsonrpc::INTERNAL_ERROR, why))).await?;
            }
            Ok(Message::Request(request @ Request { id: Some(_), .. })) => {
                let (set, out) = match request.method.as_str() {
                    "subscriptions/listen" => (&mut self.streams, self.out.clone()),
                    _ => (&mut self.requests, reply.clone()),
                };
                let id = request.id.clone().unwrap_or_default().into_string();
                let handle = set.spawn(async move { transport.answer(request, out).await });
                self.by_id.insert(id, handle);
            }
            Ok(Message::Request(request))
                if request.method == "notifications/initialized" && !self.sends_list_changes =>
            {
                self.sends_list_changes = true;
                let out = self.out.clone();
                self.streams.spawn(async move { transport.notify_list_changes(out).await });
            }
            Ok(other) => {
                if let Some(request) = cancelled_request(&other).and_then(|id| self.by_id.remove(id.as_str()))
                {
                    request.abort();
                }
            }
        }
        Ok(())
    }

    async fn take_batch(&mut self, line: &str) -> anyhow::Result<()> {
        let members = match batch::members(line, MAX_IN_FLIGHT) {
            Ok(members) => members,
            Err(Malformed(id, error)) => return Ok(self.out.send(jsonrpc::error(&id, &error)).await?),
        };
        let (reply, sent) = mpsc::channel(1);
        self.requests.spawn(gather(sent, self.out.clone()));
        for member in members {
            self.take(member, &reply).await?;
        }
        Ok(())
    }
}

/// Passes on the notifications of a batch as they come, and its responses together.
async fn gather(mut sent: mpsc::Receiver<String>, out: mpsc::Sender<String>) {
    let mut responses = Vec::new();
    let budget = batch::Budget::default();
    // A closed channel means that stdout has been closed.
    while let Some(text) = sent.recv().await {
        match jsonrpc::parse(&text) {
            Ok(Message::Request(_)) => drop(out.send(text).await),
            Ok(Message::Response(id, _)) | Err(Malformed(id, _)) => responses.push(budget.admit(&id, text)),
        }
    }
    if let Some(reply) = batch::reply(&responses) {
        drop(out.send(reply).await);
    }
}
