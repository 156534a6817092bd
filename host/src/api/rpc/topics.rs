//! `GET /a2a/events`.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Uri};
use axum::response::IntoResponse;
use futures_util::stream;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use crate::api::Api;
use crate::api::error::{HttpError, Result};
use crate::api::routes::Sender;
use crate::api::sse::{HEARTBEAT, UNBUFFERED};
use crate::gateway::Subscription;
use crate::model::text::quoted;
use crate::model::topic::Start;
use crate::wire::cloudevent::shared_structured;

/// `earliest`, `now`, or the last offset that the reader has had.
pub fn parse_start(from: &str) -> Result<Start, String> {
    match from.trim().to_ascii_lowercase().as_str() {
        "" | "now" | "latest" => Ok(Start::Now),
        "earliest" => Ok(Start::Earliest),
        other => other
            .parse()
            .map(Start::After)
            .map_err(|_| format!("can't start from {}; give `earliest`, `now` or an offset", quoted(from))),
    }
}

/// The offsets that were missed, where they are known.
pub fn gap(missed: Range<u64>) -> Value {
    if missed.is_empty() { json!({}) } else { json!({ "from": missed.start, "to": missed.end - 1 }) }
}

struct EventStream {
    api: Arc<Api>,
    reader: Subscription,
    next_heartbeat: Instant,
}

pub async fn stream(
    State(api): State<Arc<Api>>,
    Sender(caller): Sender,
    headers: HeaderMap,
    uri: Uri,
) -> Result {
    let query: Vec<(String, String)> = Query::try_from_uri(&uri)?.0;
    let values =
        |wanted| query.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| value.as_str());
    // A browser that reconnects sends the header beside the query that it began with.
    let resumed = headers.get("last-event-id").and_then(|id| id.to_str().ok()).filter(|id| !id.is_empty());
    let start =
        parse_start(resumed.or(values("from").next()).unwrap_or_default()).map_err(HttpError::invalid)?;
    let filters: Vec<_> = values("topic").map(String::from).collect();
    let reader = api.gateway.subscribe(&caller, filters, start).await?;
    let offset = reader.position().to_string();
    let subscription = EventStream { api, reader, next_heartbeat: Instant::now() + HEARTBEAT };
    let chunks =
        stream::unfold(subscription, async |mut it| Some((Ok::<_, Infallible>(it.next_chunk().await?), it)));
    let headers = [("content-type", "text/event-stream"), ("cache-control", "no-cache"), UNBUFFERED];
    // A client that is cut off before its first event resumes from here.
    Ok((headers, [("skep-offset", offset)], Body::from_stream(chunks)).into_response())
}

impl EventStream {
    /// Joins the frames of one read from the topic into one write, which lets many readers keep up.
    async fn next_chunk(&mut self) -> Option<String> {
        let mut chunk = String::new();
        while chunk.is_empty() {
            if Instant::now() >= self.next_heartbeat {
                self.next_heartbeat = Instant::now() + HEARTBEAT;
                return Some(": heartbeat\n\n".into());
            }
            let step = self.api.gateway.unless_halted(timeout_at(self.next_heartbeat, self.reader.next()));
            let Ok(scan) = step.await? else { continue };
            let scan = scan.ok()?;
            if let Some(missed) = scan.gap {
                chunk.push_str(&format!("event: gap\ndata: {}\n\n", gap(missed)));
            }
            for event in &scan.events {
                if event.offset > 0 {
                    chunk.push_str(&format!("id: {}\n", event.offset));
                }
                chunk.extend(["data: ", &crate::api::sse::on_one_line(shared_structured(event)), "\n\n"]);
            }
        }
        Some(chunk)
    }
}
