//! Handles one body or frame, whichever transport brought it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::http::HeaderMap;
use futures_util::future::join_all;
use tokio::sync::{Mutex, mpsc};

use super::address::Address;
use super::fault::{Fault, Result};
use super::incoming::{Incoming, Parsed};
use crate::api::Api;
use crate::api::error::HttpError;
use crate::config::EventMode;
use crate::model::{Caller, Event, Json};
use crate::wire::jsonrpc::{self, INTERNAL_ERROR, Malformed, Message, RpcError};

/// The limit on the total size of one batch's responses, in bytes.
const MAX_BATCH_REPLY: usize = 64 << 20;

pub struct Session {
    pub api: Arc<Api>,
    pub caller: Arc<Caller>,
    /// For counting each member of a batch against the caller's rate.
    pub headers: Arc<HeaderMap>,
    pub is_async: bool,
    pub idempotency_key: Option<String>,
    /// Where the URL says that events go, and requests that name no destination.
    pub address: Option<Address>,
    /// Where notifications go, if the transport can carry them.
    pub updates: Option<mpsc::Sender<String>>,
    /// Keeps the events of one batch, or of one socket, in order.
    pub publish_queue: Arc<Mutex<()>>,
}

pub enum Reply {
    /// 202, perhaps with a body.
    Accepted(Option<String>),
    Json(String),
    /// JSON that goes with the refusal's status.
    Refused(HttpError, String),
    Event(Event, EventMode),
    Events(Vec<Event>),
}

/// What became of one message.
pub struct Handled {
    /// Absent if the message gets no response.
    pub id: Option<Json>,
    pub outcome: Result<Json>,
}

impl Handled {
    pub fn text(&self) -> String {
        let outcome = self.outcome.as_ref().map_err(|fault| &fault.error);
        jsonrpc::response(self.id.as_ref().unwrap_or(&Json::default()), outcome)
    }

    /// Whether the reply needs an HTTP error status. A failed notification does, since 202 would mean
    /// that it was stored. So does a transient error.
    fn is_refused(&self) -> bool {
        self.outcome.as_ref().is_err_and(|fault| self.id.is_none() || fault.is_transient())
    }

    pub fn into_reply(self) -> Reply {
        let text = self.text();
        let is_refused = self.is_refused();
        match (self.outcome, self.id) {
            (Err(fault), _) if is_refused => Reply::Refused(fault.refusal, text),
            (_, Some(_)) => Reply::Json(text),
            (_, None) => Reply::Accepted(None),
        }
    }
}

impl From<HttpError> for Reply {
    fn from(refusal: HttpError) -> Self {
        let body = serde_json::json!({ "error": refusal.text }).to_string();
        Self::Refused(refusal, body)
    }
}

impl Session {
    pub async fn handle(&self, incoming: Incoming) -> Reply {
        match incoming {
            Incoming::Message(message) => self.message(message, None).await.into_reply(),
            Incoming::Messages(messages) => Box::pin(self.batch(messages)).await,
            Incoming::Event(event, mode) => Box::pin(self.event(event, mode)).await,
            Incoming::Events(events) => Box::pin(self.events(events)).await,
        }
    }

    /// `carrier` is the event that the message came in.
    pub async fn message(&self, message: Parsed, carrier: Option<&Event>) -> Handled {
        match message {
            Ok(Message::Request(request)) => {
                Handled { outcome: self.call(&request, carrier).await, id: request.id }
            }
            Ok(Message::Response(id, response)) => {
                let outcome = self.complete(&id, response).await.map_err(|fault| fault.about(&id.text()));
                Handled { id: None, outcome }
            }
            Err(Malformed(id, error)) => Handled { id: Some(id), outcome: Err(error.into()) },
        }
    }

    pub async fn publish(&self, event: Event) -> Result<u64> {
        Ok(self.api.gateway.publish(&self.caller, event, &self.publish_queue).await?)
    }

    /// Counts a batch member against the rate limit. The first was counted with the request itself.
    pub async fn count_member(&self, index: usize) -> Result<()> {
        if index > 0 {
            self.api.auth.identify(&self.headers).await?;
        }
        Ok(())
    }

    async fn batch(&self, messages: Vec<Parsed>) -> Reply {
        let size = &AtomicUsize::new(0);
        let member = async move |(index, message): (usize, Parsed)| {
            let mut handled = match (self.count_member(index).await, message) {
                (Err(fault), message) => refused(message, fault),
                (Ok(()), message) => self.message(message, None).await,
            };
            if let Ok(result) = &handled.outcome {
                let length = result.as_str().len();
                let size_before = size.fetch_add(length, Relaxed);
                if size_before + length > MAX_BATCH_REPLY {
                    let error = RpcError::new(
                        INTERNAL_ERROR,
                        "it ran, but the batch's results pass 64MiB; ask for it alone",
                    );
                    let task = serde_json::json!({ "taskId": result.field::<String>("taskId") });
                    handled.outcome = Err(error.with(task).into());
                }
            }
            handled
        };
        let mut handled = join_all(messages.into_iter().enumerate().map(member)).await;
        let has_requests = handled.iter().any(|member| member.id.is_some());
        handled.retain(|member| if has_requests { member.id.is_some() } else { member.is_refused() });
        let text = format!("[{}]", handled.iter().map(Handled::text).collect::<Vec<_>>().join(","));
        match handled.into_iter().next().map(|first| first.outcome) {
            None => Reply::Accepted(None),
            Some(Err(fault)) if !has_requests => Reply::Refused(fault.refusal, text),
            Some(_) => Reply::Json(text),
        }
    }
}

/// The outcome of a message that is rejected without being run.
pub fn refused(message: Parsed, fault: Fault) -> Handled {
    let id = match message {
        Ok(Message::Request(request)) => request.id,
        Ok(Message::Response(..)) => None,
        Err(Malformed(id, _)) => Some(id),
    };
    Handled { id, outcome: Err(fault) }
}
