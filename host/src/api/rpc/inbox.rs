//! `GET /a2a/inbox/{agent}`.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Query, State};
use axum::http::{Method, StatusCode, Uri};
use axum::response::IntoResponse;
use serde::Deserialize;

use crate::api::Api;
use crate::api::error::{HttpError, Result, json_text};
use crate::api::query::number;
use crate::api::routes::Sender;
use crate::gateway::Poll;
use crate::wire::worker;

const DEFAULT_WAIT_MS: usize = 30_000;

const MAX_WAIT_MS: usize = 120_000;

#[derive(Deserialize)]
struct Options {
    timeout: Option<String>,
    #[serde(default)]
    ack: bool,
}

pub async fn poll(
    State(api): State<Arc<Api>>,
    Sender(caller): Sender,
    agent: Result<Path<String>, PathRejection>,
    method: Method,
    uri: Uri,
) -> Result {
    if method == Method::HEAD {
        return Err(HttpError::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "HEAD would take a task and drop it; use GET",
        ));
    }
    let Options { timeout, ack } = Query::try_from_uri(&uri)?.0;
    let millis = number("timeout", timeout)?;
    let wait = Duration::from_millis(millis.unwrap_or(DEFAULT_WAIT_MS).min(MAX_WAIT_MS) as u64);
    let response =
        match api.gateway.take_task(&caller, &agent?.0, Poll { wait, acks: ack, permit: None }).await? {
            Some(taken) => json_text(StatusCode::OK, worker::assignment(&taken.id, &taken.record)),
            None => StatusCode::NO_CONTENT.into_response(),
        };
    Ok(([("cache-control", "no-store")], response).into_response())
}
