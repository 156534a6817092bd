//! `POST /a2a/rpc`.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::address::Address;
use super::incoming::Incoming;
use super::session::{Reply, Session};
use crate::api::error::{HttpError, Result, json_text};
use crate::api::query::{Mode, accepts_sse, idempotency_key};
use crate::api::routes::Sender;
use crate::api::{Api, sse};
use crate::wire::cloudevent;

/// CloudEvents' handshake, by which a sender checks that its events are wanted. It grants nothing:
/// each event still needs its credentials.
pub async fn handshake(headers: HeaderMap) -> Response {
    let allowed = headers
        .get("webhook-request-origin")
        .map(|origin| ([("webhook-allowed-origin", origin.clone())], [("webhook-allowed-rate", "*")]));
    (allowed, [(header::ALLOW, "OPTIONS, POST")], ()).into_response()
}

pub async fn post(State(api): State<Arc<Api>>, Sender(caller): Sender, request: Request) -> Result {
    let (head, body) = request.into_parts();
    let mode = Mode::named_in(&head.uri)?;
    let idempotency_key = idempotency_key(&head.headers)?;
    let address = Address::of(&head.uri)?;
    let incoming = Incoming::of_request(&head.headers, api.bodies.read(body).await?, api.max_batch)?;
    if idempotency_key.is_some() && matches!(incoming, Incoming::Messages(_) | Incoming::Events(_)) {
        return Err(HttpError::invalid(
            "one Idempotency-Key can't stand for a batch; send its members one by one",
        ));
    }
    // Event senders check only the HTTP status, and a JSON-RPC error would be sent with 200.
    if address.is_some() && incoming.is_unreadable() {
        return Err(HttpError::invalid(
            "the body is neither CloudEvents nor JSON-RPC; have the sender use CloudEvents 1.0",
        ));
    }
    // Event senders time out within seconds and then redeliver, so their default mode is async.
    let is_delivery = address.is_some() && matches!(incoming, Incoming::Event(..) | Incoming::Events(_));
    let mode = mode.unwrap_or(if is_delivery { Mode::Async } else { Mode::Sync });
    let streams =
        matches!(incoming, Incoming::Message(_)) && (mode == Mode::Stream || accepts_sse(&head.headers));
    let headers = head.headers.into();
    let is_async = mode == Mode::Async;
    let session = Session {
        api,
        caller,
        headers,
        is_async,
        idempotency_key,
        address,
        updates: None,
        publish_queue: Arc::default(),
    };
    if !streams {
        return Ok(session.handle(incoming).await.into_response());
    }
    let handle =
        |updates| async move { Session { updates: Some(updates), ..session }.handle(incoming).await };
    Ok(sse::respond_as_needed(handle, Reply::into_response, Reply::into_text).await)
}

impl Reply {
    /// As a frame, for a transport that has no status.
    pub fn into_text(self) -> Option<String> {
        match self {
            Self::Accepted(body) => body,
            Self::Json(text) | Self::Refused(_, text) => Some(text),
            Self::Event(event, _) => Some(cloudevent::structured(&event)),
            Self::Events(events) => {
                Some(format!("[{}]", events.iter().map(cloudevent::structured).collect::<Vec<_>>().join(",")))
            }
        }
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        match self {
            Self::Accepted(None) => StatusCode::ACCEPTED.into_response(),
            Self::Accepted(Some(text)) => json_text(StatusCode::ACCEPTED, text),
            Self::Json(text) => json_text(StatusCode::OK, text),
            Self::Refused(refusal, text) => refusal.with_body(text),
            Self::Event(event, mode) => {
                let (headers, body) = cloudevent::to_http(&event, mode);
                (headers, axum::body::Body::from(body)).into_response()
            }
            Self::Events(_) => {
                ([(header::CONTENT_TYPE, cloudevent::BATCH)], self.into_text().unwrap_or_default())
                    .into_response()
            }
        }
    }
}
