//! `POST /a2a/tasks`.

use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::{given, json, stream};
use crate::api::Api;
use crate::api::error::{Refusal, Result};
use crate::api::routes::Sender;
use crate::gateway::{Error, Gateway, NewTask, Submission, Target, Watch};
use crate::model::text::quoted;
use crate::model::{Json, TaskId};
use crate::wire::{self, PartsIn, Reply};

#[derive(Deserialize)]
struct Options {
    mode: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Sync,
    Async,
    Stream,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body {
    target_agent: Option<String>,
    message: Option<Json>,
    parts: Option<PartsIn>,
    parent_task_id: Option<String>,
    skill: Option<String>,
    context_id: Option<String>,
    metadata: Option<Json>,
    task_id: Option<String>,
}

pub async fn submit(State(api): State<Arc<Api>>, Sender(caller): Sender, request: Request) -> Result {
    let mode = Mode::parse(Query::<Options>::try_from_uri(request.uri())?.0.mode)?;
    let idempotency_key = idempotency_key(request.headers())?;
    let body: Body = api.bodies.parse(request.into_body(), wire::read_object).await?;
    let watch = api.gateway.submit(&caller, body.into_submission(idempotency_key, mode)?).await?;
    match mode {
        Mode::Sync => outcome(&api.gateway, &watch).await,
        Mode::Stream => Ok(stream::respond(watch)),
        Mode::Async => {
            let message = format!("Follow it at /a2a/tasks/{}", watch.id());
            Ok(json(
                StatusCode::ACCEPTED,
                json!({ "taskId": watch.id(), "status": "accepted", "message": message }),
            ))
        }
    }
}

async fn outcome(gateway: &Arc<Gateway>, watch: &Watch) -> Result {
    let wait = gateway.timing.sync_wait;
    let why = match tokio::time::timeout(wait.0, watch.settled()).await {
        Ok(Ok(record)) => return Ok(json(StatusCode::OK, Reply::of(&record))),
        Ok(Err(Error::Stopping)) => "the gateway is restarting, and will go on with the task".into(),
        Ok(Err(error)) => return Err(error.into()),
        Err(_) => format!("the task is still running after {wait}"),
    };
    gateway.ensure_stored(watch).await?;
    let error = format!("{why}; wait for it at /a2a/tasks/{}/wait", watch.id());
    Ok(json(StatusCode::ACCEPTED, json!({ "taskId": watch.id(), "state": "TIMEOUT", "error": error })))
}

fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>> {
    let key =
        headers.get("idempotency-key").map(|key| String::from_utf8(key.as_bytes().to_vec())).transpose();
    key.map(given).map_err(|_| Refusal::invalid("Idempotency-Key must be text"))
}

impl Mode {
    fn parse(mode: Option<String>) -> Result<Self> {
        let Some(mode) = given(mode) else { return Ok(Self::Sync) };
        let modes = [("sync", Self::Sync), ("async", Self::Async), ("stream", Self::Stream)];
        let found =
            modes.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(&mode)).map(|(_, mode)| mode);
        found.ok_or_else(|| {
            Refusal::invalid(format!("unknown mode {}; use sync, async or stream", quoted(&mode)))
        })
    }
}

impl Body {
    fn into_submission(self, idempotency_key: Option<String>, mode: Mode) -> Result<Submission> {
        let parts = match (self.parts, self.message) {
            (Some(PartsIn(parts)), None) => parts,
            (Some(PartsIn(parts)), Some(message)) if message.as_str() == "\"\"" => parts,
            (Some(PartsIn(parts)), Some(_)) if !parts.is_empty() => {
                return Err(Refusal::invalid("give `message` or `parts`, not both"));
            }
            (_, message) => vec![wire::message_part(message).map_err(Refusal::invalid)?],
        };
        if self.metadata.as_ref().is_some_and(|metadata| !metadata.is_object()) {
            return Err(Refusal::invalid("metadata must be an object"));
        }
        let target = match (given(self.task_id), given(self.target_agent)) {
            (Some(id), _) => Target::Answer(TaskId::parse(&id).ok_or(Error::NoSuchTask)?),
            (None, Some(agent)) => Target::New(NewTask {
                skill: given(self.skill),
                context_id: given(self.context_id),
                parent_id: given(self.parent_task_id),
                ..NewTask::message_to(agent)
            }),
            (None, None) => {
                return Err(Refusal::invalid("targetAgent is required; GET /a2a/agents lists the agents"));
            }
        };
        let (metadata, tell_id) = (self.metadata, mode != Mode::Sync);
        Ok(Submission { metadata, idempotency_key, tell_id, ..Submission::new(target, parts) })
    }
}
