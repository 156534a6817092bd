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

use super::listen::KINDS;
use super::server::Server;
use crate::config::Size;
use crate::model::Json;
use crate::wire::jsonrpc::{self, Malformed, Message, Request, RpcError};

const MAX_IN_FLIGHT: usize = 1024;
/// How long requests have once stdin has ended: enough for a pipe, while a dead client leaves no process.
const LAST_ANSWERS: Duration = Duration::from_secs(10);

/// What answers the requests: a gateway in this process, or one that is relayed to.
#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// Sends any notifications, then the response. Dropping it cancels the request.
    async fn answer(&self, request: Request, out: mpsc::Sender<String>);

    /// Sends an older client notices of changed lists.
    async fn tell_changes(&self, out: mpsc::Sender<String>);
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
        // A closed channel means that stdout is.
        let _ = out.send(response).await;
    }

    async fn tell_changes(&self, out: mpsc::Sender<String>) {
        Self::tell_changes(&Self { updates: Some(out), ..self.clone() }, &KINDS, None, async {}).await;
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
    // Streams of notices have no end of their own, so they aren't waited for.
    let (mut requests, mut streams) = (JoinSet::new(), JoinSet::new());
    let (mut by_id, mut is_told) = (HashMap::<String, AbortHandle>::new(), false);
    while let Some(line) = lines.next().await {
        let line = line
            .map_err(|error| anyhow::anyhow!("can't read a line of up to {max_line} from stdin: {error}"))?;
        let line = String::from_utf8_lossy(&line);
        let line = line.trim_start_matches('\u{feff}').trim();
        while requests.try_join_next().or_else(|| streams.try_join_next()).is_some() {}
        by_id.retain(|_, request| !request.is_finished());
        let (transport, sender) = (transport.clone(), out.clone());
        match jsonrpc::parse(line) {
            _ if line.is_empty() => {}
            Err(Malformed(id, error)) => out.send(jsonrpc::error(&id, &error)).await?,
            Ok(Message::Request(Request { id: Some(id), .. }))
                if requests.len() + streams.len() >= MAX_IN_FLIGHT =>
            {
                let error = RpcError::new(
                    jsonrpc::INTERNAL_ERROR,
                    format!("{MAX_IN_FLIGHT} requests are in flight; try again later"),
                );
                out.send(jsonrpc::error(&id, &error)).await?;
            }
            Ok(Message::Request(request @ Request { id: Some(_), .. })) => {
                let set = if request.method == "subscriptions/listen" { &mut streams } else { &mut requests };
                let id = request.id.clone().unwrap_or_default().into_string();
                by_id.insert(id, set.spawn(async move { transport.answer(request, sender).await }));
            }
            Ok(Message::Request(request)) if request.method == "notifications/initialized" && !is_told => {
                is_told = true;
                streams.spawn(async move { transport.tell_changes(sender).await });
            }
            Ok(other) => cancelled_request(&other)
                .and_then(|id| by_id.remove(id.as_str()))
                .iter()
                .for_each(AbortHandle::abort),
        }
    }
    // Either way, what is left is dropped, and so cancelled.
    let _ = timeout(LAST_ANSWERS, async { while requests.join_next().await.is_some() {} }).await;
    Ok(())
}
