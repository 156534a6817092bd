//! Reading, waiting for, listing and cancelling tasks.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde::Deserialize;
use serde_json::json;

use super::{json, json_unless_java};
use crate::api::Api;
use crate::api::error::{HttpError, Result};
use crate::api::frames::frames;
use crate::api::query::number;
use crate::api::routes::Sender;
use crate::api::sse;
use crate::error::Error;
use crate::gateway::ListOptions;
use crate::model::TaskId;
use crate::wire::{PageView, RecordView, state_name};

const DEFAULT_WAIT_MS: usize = 30_000;
const MAX_WAIT_MS: usize = 3_600_000;

/// The task id in the path. A malformed id is treated as an unknown task.
pub struct Id(Option<TaskId>);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        Ok(Self(TaskId::parse(&Path::<String>::from_request_parts(parts, state).await?)))
    }
}

impl Id {
    pub fn get(&self) -> Result<TaskId, Error> {
        self.0.ok_or(Error::NoSuchTask)
    }
}

pub async fn get(State(api): State<Arc<Api>>, Sender(caller): Sender, id: Id) -> Result {
    let record = api.gateway.task(&caller, id.get()?).await?;
    Ok(json(StatusCode::OK, RecordView::of(&record)))
}

pub async fn details(State(api): State<Arc<Api>>, Sender(caller): Sender, id: Id) -> Result {
    Ok(json(StatusCode::OK, api.gateway.details(&caller, id.get()?).await?.view()))
}

pub async fn stream(State(api): State<Arc<Api>>, Sender(caller): Sender, id: Id) -> Result {
    Ok(sse::respond(frames(api.gateway.watch(&caller, id.get()?).await?)))
}

pub async fn cancel(
    State(api): State<Arc<Api>>,
    Sender(caller): Sender,
    id: Id,
    headers: HeaderMap,
) -> Result {
    match async { api.gateway.cancel(&caller, id.get()?).await }.await {
        Ok(_) => {
            Ok(json_unless_java(&headers, StatusCode::OK, json!({ "taskId": id.0, "state": "CANCELLED" })))
        }
        Err(error @ (Error::NoSuchTask | Error::AlreadyEnded)) => {
            Ok(json_unless_java(&headers, StatusCode::NOT_FOUND, json!({ "error": error.to_string() })))
        }
        Err(error) => Err(error.into()),
    }
}

#[derive(Deserialize)]
struct WaitOptions {
    timeout: Option<String>,
}

pub async fn wait(State(api): State<Arc<Api>>, Sender(caller): Sender, id: Id, uri: Uri) -> Result {
    let options = Query::<WaitOptions>::try_from_uri(&uri)?.0;
    let millis = number("timeout", options.timeout)?.unwrap_or(DEFAULT_WAIT_MS).min(MAX_WAIT_MS);
    let watch = api.gateway.watch(&caller, id.get()?).await?;
    if let Ok(settled) = tokio::time::timeout(Duration::from_millis(millis as u64), watch.settled()).await {
        return Ok(json(StatusCode::OK, RecordView::of(&*settled?)));
    }
    let record = watch.current();
    if record.summary.state.is_settled() {
        return Ok(json(StatusCode::OK, RecordView::of(&record)));
    }
    let state = state_name(record.summary.state);
    let error = format!("Task still in progress. State: {state}");
    Ok(json(StatusCode::OK, json!({ "error": error, "taskId": watch.id(), "state": state })))
}

#[derive(Deserialize)]
struct ListParameters {
    id: Option<String>,
    state: Option<String>,
    agent: Option<String>,
    order: Option<String>,
    cursor: Option<String>,
    limit: Option<String>,
    offset: Option<String>,
}

pub async fn list(State(api): State<Arc<Api>>, Sender(caller): Sender, uri: Uri) -> Result {
    let ListParameters { id, state, agent, order, cursor, limit, offset } = Query::try_from_uri(&uri)?.0;
    let limit = number("limit", limit)?;
    let offset = number("offset", offset)?;
    let query = ListOptions { id, state, agent, order, cursor, limit, offset }.into_query()?;
    let limit = query.limit;
    let offset = query.offset;
    let page = api.gateway.list(&caller, query).await?;
    Ok(json(StatusCode::OK, PageView::new(&page, limit, offset)))
}
