//! Listing the tasks that wait for approval, and deciding on one.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;

use super::json;
use super::tasks::Id;
use crate::api::Api;
use crate::api::body::as_text;
use crate::api::error::{HttpError, Result};
use crate::api::routes::Sender;
use crate::model::text::given;
use crate::wire::{ApprovalView, RecordView, object, read_object};

#[derive(Deserialize)]
struct Decision {
    approve: bool,
    reason: Option<String>,
}

pub async fn list(State(api): State<Arc<Api>>, Sender(caller): Sender) -> Result {
    let pending = api.gateway.pending_approvals(&caller).await?;
    let approvals: Vec<_> = pending.iter().map(|task| ApprovalView::of(task)).collect();
    Ok(json(StatusCode::OK, object().put("approvals", approvals)))
}

pub async fn decide(State(api): State<Arc<Api>>, Sender(caller): Sender, id: Id, body: Body) -> Result {
    let body = api.bodies.read(body).await?;
    let Decision { approve, reason } = read_object(&as_text(&body)?).map_err(HttpError::invalid)?;
    let record = api.gateway.decide(&caller, id.get()?, approve, given(reason)).await?;
    Ok(json(StatusCode::OK, RecordView::of(&record)))
}
