//! Runs a request as a task: its progress, its questions and their answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::cancel::Running;
use super::fault::{Fault, MISSING_CAPABILITY, Result};
use super::reply::Question;
use super::server::Call;
use crate::error::Error;
use crate::model::{Content, Json, Part, Record, State, TaskId, joined_text};
use crate::tasks::{Submission, Target, Update, Watch};
use crate::wire::jsonrpc::RpcError;
use crate::wire::{Input, object};

/// The key of the default input request, and of the one string field in that request's form.
const ANSWER: &str = "answer";

pub struct Start {
    pub agent: String,
    pub input: Input,
    /// Whether a client that can't take input requests can answer with `_taskId`.
    pub has_fallback: bool,
}

pub enum Ran {
    Settled(Arc<Record>),
    Asks(Question),
    Refused(Error),
}

/// The `inputRequests` that the agent itself put in its question, if any.
fn own_requests(question: &Record) -> Option<Json> {
    question.reply().iter().find_map(|part| match &part.content {
        Content::Data(json) => json.field::<Json>("inputRequests").filter(Json::is_object),
        _ => None,
    })
}

/// Names the task and the question, so that an answer to an earlier one is not taken for this one's.
fn request_state(question: &Record) -> String {
    format!("{}.{}", question.summary.id, question.work.messages.len())
}

impl Call<'_> {
    pub async fn run_task(&self, start: Start) -> Result<Ran> {
        let gateway = &self.server.gateway;
        let caller = &self.server.caller;
        let mut submission = match &self.params.request_state {
            Some(state) => match Box::pin(self.answer_to(state, start.has_fallback)).await? {
                Ok(answer) => answer,
                Err(ran) => return Ok(ran),
            },
            None => Submission::from_bus(Some(start.agent), start.input, None, None)?,
        };
        submission.wants_updates = self.meta.progress_token.is_some();
        submission.target.if_new(|task| task.trace = self.meta.trace().map(Box::new));
        if self.meta.capabilities.is_some() || self.params.input_responses.is_some() {
            let extra = object().maybe("clientCapabilities", self.meta.capabilities.as_ref());
            submission.envelope =
                Some(extra.maybe("inputResponses", self.params.input_responses.as_ref()).json());
        }
        let watch = match gateway.submit(caller, submission).await {
            Ok(watch) => watch,
            Err(error) => return Ok(Ran::Refused(error)),
        };
        let running = Running::new(self, &watch);
        let record = self.follow(watch.clone()).await;
        running.finish();
        self.outcome(record?, start.has_fallback).await
    }

    async fn follow(&self, mut watch: Watch) -> std::result::Result<Arc<Record>, Error> {
        let mut progress = 0;
        while let Some(token) = &self.meta.progress_token
            && let Some(update) =
                watch.next().await.filter(|it| !matches!(it, Update::Asked(_) | Update::Ended(_)))
        {
            if let Update::Status(note) = update {
                progress += 1;
                let params =
                    object().put("progressToken", token).put("progress", progress).put("message", note);
                self.server.notify("notifications/progress", params).await;
            }
        }
        watch.settled().await
    }

    async fn outcome(&self, record: Arc<Record>, has_fallback: bool) -> Result<Ran> {
        if record.summary.state != State::InputRequired {
            return Ok(Ran::Settled(record));
        }
        let own = own_requests(&record);
        let requests = own.clone().unwrap_or_else(|| {
            let form = json!({ "type": "object", "properties": { ANSWER: { "type": "string" } }, "required": [ANSWER] });
            let params = json!({ "mode": "form", "message": joined_text(record.reply()), "requestedSchema": form });
            Json::of(&json!({ ANSWER: { "method": "elicitation/create", "params": params } }))
        });
        let declared = self.meta.capabilities.as_ref().map(Json::fields).unwrap_or_default();
        let needed = requests
            .fields()
            .into_values()
            .filter_map(|it| Some(it.field::<String>("method")?.split('/').next()?.to_owned()));
        let missing: BTreeMap<_, _> =
            needed.filter(|name| !declared.contains_key(name)).map(|name| (name, json!({}))).collect();
        if self.is_modern && missing.is_empty() {
            let request_state = request_state(&record);
            return Ok(Ran::Asks(Question { task: record, input_requests: requests, request_state }));
        }
        if has_fallback && (own.is_none() || !self.is_modern) {
            return Ok(Ran::Settled(record));
        }
        // This client can't answer, so the task is cancelled. It is fine if it has already ended.
        let _ = Box::pin(self.server.gateway.cancel(&self.server.caller, record.summary.id)).await;
        let error = RpcError::new(
            MISSING_CAPABILITY,
            "the agent asks for input in a way that this client has not declared",
        );
        let error = error.with(json!({ "requiredCapabilities": missing }));
        Err(if self.is_modern { Fault::bad_request(error) } else { error.into() })
    }

    /// The answer to submit, or else what to reply without one.
    async fn answer_to(
        &self,
        state: &str,
        has_fallback: bool,
    ) -> Result<std::result::Result<Submission, Ran>> {
        let gateway = &self.server.gateway;
        let caller = &self.server.caller;
        let stale =
            || "`requestState` is not that of an open question of yours; make the request anew".to_owned();
        let id = state.split('.').next().and_then(TaskId::parse).ok_or_else(stale)?;
        let watch = gateway.watch(caller, id).await.map_err(|error| match error {
            Error::NoSuchTask => stale().into(),
            other => Fault::from(other),
        })?;
        let question = watch.opening().clone();
        if question.summary.state != State::InputRequired
            || request_state(&question) != state
            || question.summary.caller != caller.id
        {
            return Err(stale().into());
        }
        if own_requests(&question).is_some() {
            return Ok(Ok(Submission::new(Target::Answer(id), Vec::new())));
        }
        let response: Value =
            self.params.input_responses.as_ref().and_then(|all| all.field(ANSWER)).unwrap_or_default();
        Ok(match (response["action"].as_str(), response["content"][ANSWER].as_str()) {
            (Some("decline" | "cancel"), _) => Err(Ran::Settled(gateway.cancel(caller, id).await?)),
            (_, Some(text)) => Ok(Submission::new(Target::Answer(id), vec![Part::text(text)])),
            (_, None) => Err(self.outcome(question, has_fallback).await?),
        })
    }
}
