//! `SendMessage` and `SendStreamingMessage`.

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use wildmatch::WildMatch;

use super::stream::{self, Until};
use super::{Artifacts, Event, Service, TaskView};
use crate::api::a2a::card;
use crate::api::a2a::error::{A2aError, Kind, Result};
use crate::error::Error;
use crate::model::text::{given, quoted};
use crate::model::{Card, Content, Digest, Json, Part, Webhook};
use crate::tasks::{NewTask, Submission, Target, Watch};
use crate::wire::input::merge_metadata;
use crate::wire::{cloudevent, object};

const MAX_MESSAGE_ID: usize = 256;

pub struct SendRequest {
    pub message: Message,
    /// The request's own, beside the message's.
    pub metadata: Option<Json>,
    pub accepted_output_modes: Vec<String>,
    pub webhook: Option<Box<Webhook>>,
    pub history_length: Option<usize>,
    pub return_immediately: bool,
    /// The URIs of the extensions that the client has turned on.
    pub extensions: Vec<String>,
    pub idempotency_key: Option<String>,
}

pub struct Message {
    pub id: String,
    pub parts: Vec<Part>,
    pub context_id: Option<String>,
    /// The task whose question it answers.
    pub task_id: Option<String>,
    pub metadata: Option<Json>,
    pub reference_task_ids: Option<Vec<String>>,
    pub extensions: Option<Vec<String>>,
}

impl Service<'_> {
    pub(super) async fn send(&self, request: SendRequest) -> Result<Event> {
        let history_length = request.history_length;
        let waits = !request.return_immediately;
        let watch = self.submit(request).await?;
        let settled = if waits { watch.settled().await } else { Ok(watch.opening().clone()) };
        let record = match settled {
            // The task goes on after the restart, and its caller can ask for it then.
            Err(Error::Stopping) => {
                self.gateway.ensure_stored(&watch).await?;
                watch.current()
            }
            record => record?,
        };
        if record.work.output.as_message && record.summary.state.is_final() {
            return Ok(Event::Message(record));
        }
        Ok(Event::Task(TaskView { record, artifacts: Artifacts::Stored, history_length }))
    }

    pub(super) async fn stream(&self, request: SendRequest) -> Result<BoxStream<'static, Event>> {
        let history_length = request.history_length;
        let watch = self.submit(SendRequest { return_immediately: true, ..request }).await?;
        // A repeated request may find its task settled already.
        let count = if watch.opening().summary.state.is_settled() { 1 } else { usize::MAX };
        Ok(stream::events(watch, history_length, Until::Settled).take(count).boxed())
    }

    async fn submit(&self, request: SendRequest) -> Result<Watch> {
        check_extensions(self.agent.card(), &request.extensions)?;
        if let Some(hook) = &request.webhook {
            Box::pin(self.gateway.check_webhook(hook)).await?;
        }
        let mut submission = self.submission(request.message, request.metadata).await?;
        if !request.accepted_output_modes.is_empty() {
            submission.add_extra("acceptedOutputModes", Json::of(&request.accepted_output_modes));
        }
        submission.returns_id_early = request.return_immediately;
        submission.idempotency_key.clone_from(&request.idempotency_key);
        let watch = self.gateway.submit(self.caller, submission).await?;
        if let Some(mut hook) = request.webhook {
            if let Some(key) = request.idempotency_key.filter(|_| hook.id.is_empty()) {
                // So that a repeat of the request finds the webhook that the first one set.
                hook.id = Digest::of(Json::of(&(key, &hook.url)).as_str().as_bytes()).to_string();
            }
            Box::pin(self.gateway.ensure_webhook(self.caller, &watch, *hook)).await?;
        }
        Ok(watch)
    }

    async fn submission(&self, message: Message, outer_metadata: Option<Json>) -> Result<Submission> {
        let (metadata, request_metadata) =
            merge_metadata(message.metadata, outer_metadata).map_err(|why| format!("message: {why}"))?;
        if !(1..=MAX_MESSAGE_ID).contains(&message.id.len()) {
            return Err(format!("message: `messageId` must be 1 to {MAX_MESSAGE_ID} bytes").into());
        }
        if message.parts.is_empty() {
            return Err(A2aError::invalid("message: `parts` needs at least one part"));
        }
        let skill = given(metadata.as_ref().and_then(|metadata| metadata.field("skill")));
        check_media_types(self.agent.card(), skill.as_deref(), &message.parts)?;
        let context_id = message.context_id;
        let target = match message.task_id {
            None => Target::New(NewTask { skill, context_id, ..NewTask::message_to(self.target.to_owned()) }),
            Some(id) => {
                let watch = Box::pin(self.watch(&id)).await?;
                if context_id.is_some_and(|context| context != watch.opening().summary.context()) {
                    return Err(A2aError::invalid(
                        "message: `contextId` is not that of the task; leave it out",
                    ));
                }
                Target::Answer(watch.id())
            }
        };
        let envelope = object()
            .put("messageId", message.id)
            .maybe("referenceTaskIds", message.reference_task_ids)
            .maybe("extensions", message.extensions)
            .maybe("requestMetadata", request_metadata);
        Ok(Submission { metadata, envelope: Some(envelope.json()), ..Submission::new(target, message.parts) })
    }
}

fn check_extensions(card: &Card, turned_on: &[String]) -> Result<()> {
    let extensions = card::extensions(card);
    let Some(missing) = extensions.iter().find(|it| it.required && !turned_on.contains(&it.uri)) else {
        return Ok(());
    };
    let text = format!("the agent needs the extension {}; name it in A2A-Extensions", quoted(&missing.uri));
    Err(A2aError::new(Kind::ExtensionSupportRequired, text))
}

/// Only an agent that declares its input modes is held to them.
fn check_media_types(card: &Card, skill: Option<&str>, parts: &[Part]) -> Result<()> {
    let skill = card.skills.iter().find(|it| Some(&*it.id) == skill);
    let declared = skill.and_then(|skill| skill.extra.as_ref()?.field::<Vec<String>>("inputModes"));
    let Some(modes) =
        declared.or_else(|| card.extra_field("defaultInputModes")).filter(|modes| !modes.is_empty())
    else {
        return Ok(());
    };
    for part in parts {
        let sent = match (&part.media_type, &part.content) {
            (Some(own), _) if !own.is_empty() => cloudevent::essence(own),
            (_, Content::Text(_)) => "text/plain".into(),
            (_, Content::Data(_)) => "application/json".into(),
            _ => continue,
        };
        // Older cards say just `text`.
        let fits =
            |mode: String| WildMatch::new(&mode).matches(&sent) || sent.split('/').next() == Some(&mode);
        if !modes.iter().map(|mode| cloudevent::essence(mode)).any(fits) {
            let text =
                format!("the agent doesn't take {}; it takes {}", quoted(&sent), quoted(&modes.join(", ")));
            return Err(A2aError::new(Kind::ContentTypeNotSupported, text));
        }
    }
    Ok(())
}
