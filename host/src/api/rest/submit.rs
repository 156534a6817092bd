//! `POST /a2a/tasks`.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::json;
use crate::api::Api;
use crate::api::error::{HttpError, Result};
use crate::api::frames::frames;
use crate::api::query::{Mode, idempotency_key};
use crate::api::routes::Sender;
use crate::api::sse;
use crate::error::Error;
use crate::gateway::Gateway;
use crate::model::text::given;
use crate::model::{Json, TaskId};
use crate::tasks::{NewTask, Submission, Target, Watch};
use crate::wire::{self, PartsIn, Reply};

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
    let mode = Mode::of(request.uri())?;
    let idempotency_key = idempotency_key(request.headers())?;
    let body: Body = api.bodies.parse(request.into_body(), wire::read_object).await?;
    let watch = api.gateway.submit(&caller, body.into_submission(idempotency_key, mode)?).await?;
    match mode {
        Mode::Sync => outcome(&api.gateway, &watch).await,
        Mode::Stream => Ok(sse::respond(frames(watch))),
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
    let record = gateway.wait_briefly(watch).await?;
    if record.summary.state.is_settled() {
        return Ok(json(StatusCode::OK, Reply::of(&record)));
    }
    let why = if gateway.is_stopping() {
        "the gateway is restarting, and will go on with the task".into()
    } else {
        format!("the task is still running after {}", gateway.sync_wait())
    };
    let error = format!("{why}; wait for it at /a2a/tasks/{}/wait", watch.id());
    Ok(json(StatusCode::ACCEPTED, json!({ "taskId": watch.id(), "state": "TIMEOUT", "error": error })))
}

impl Body {
    fn into_submission(self, idempotency_key: Option<String>, mode: Mode) -> Result<Submission> {
        let parts = match (self.parts, self.message) {
            (Some(PartsIn(parts)), None) => parts,
            (Some(PartsIn(parts)), Some(message)) if message.as_str() == "\"\"" => parts,
            (Some(PartsIn(parts)), Some(_)) if !parts.is_empty() => {
                return Err(HttpError::invalid("give `message` or `parts`, not both"));
            }
            (_, message) => vec![wire::message_part(message).map_err(HttpError::invalid)?],
        };
        if self.metadata.as_ref().is_some_and(|metadata| !metadata.is_object()) {
            return Err(HttpError::invalid("metadata must be an object"));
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
                return Err(HttpError::invalid("targetAgent is required; GET /a2a/agents lists the agents"));
            }
        };
        let metadata = self.metadata;
        let returns_id_early = mode != Mode::Sync;
        Ok(Submission { metadata, idempotency_key, returns_id_early, ..Submission::new(target, parts) })
    }
}
