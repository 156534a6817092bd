//! `SendMessage` and `SendStreamingMessage`.

use futures_util::StreamExt;
use wildmatch::WildMatch;

use super::card;
use super::error::{A2aError, Kind, Result};
use super::operation::{Answer, Asked, Call};
use super::params::{Message, Send};
use super::stream::{self, Until};
use crate::api::query::idempotency_key;
use crate::gateway::{Error, NewTask, Submission, Target};
use crate::model::text::{given, quoted};
use crate::model::{Card, Content, Digest, Json, Part};
use crate::wire::input::merge_metadata;
use crate::wire::{a2a, cloudevent, object};

impl Call<'_> {
    pub async fn send(&self, send: Send, streams: bool) -> Result<Answer> {
        let (Asked { api, caller, headers, .. }, options) =
            (self.asked, send.configuration.unwrap_or_default());
        let declared = |uri: &str| {
            let lists =
                ["a2a-extensions", "x-a2a-extensions"].into_iter().flat_map(|name| headers.get_all(name));
            lists
                .filter_map(|list| list.to_str().ok())
                .flat_map(|list| list.split(','))
                .any(|it| it.trim() == uri)
        };
        if let Some(needed) =
            card::extensions(self.agent.card()).iter().find(|it| it.required && !declared(&it.uri))
        {
            let text =
                format!("the agent needs the extension {}; name it in A2A-Extensions", quoted(&needed.uri));
            return Err(A2aError::new(Kind::ExtensionSupportRequired, text));
        }
        let hook = options.task_push_notification_config.map(|config| self.webhook(config));
        if let Some(hook) = &hook {
            Box::pin(api.gateway.check_webhook(hook)).await?;
        }
        let waits = !streams && options.return_immediately != Some(true) && options.blocking != Some(false);
        let mut submission = self.submission(send.message, send.metadata).await?;
        if let Some(modes) = options.accepted_output_modes.filter(|modes| !modes.is_empty()) {
            submission.add_extra("acceptedOutputModes", Json::of(&modes));
        }
        let submission =
            Submission { tell_id: !waits, idempotency_key: idempotency_key(headers)?, ..submission };
        let key = submission.idempotency_key.clone();
        let watch = api.gateway.submit(caller, submission).await?;
        if let Some(mut hook) = hook {
            if let Some(key) = key.filter(|_| hook.id.is_empty()) {
                // So that a repeat of the request finds the webhook that the first one set.
                hook.id = Digest::of(Json::of(&(key, &hook.url)).as_str().as_bytes()).to_string();
            }
            Box::pin(api.gateway.ensure_webhook(caller, &watch, hook)).await?;
        }
        if streams {
            return Ok(Answer::Many({
                // A repeated request may find its task settled already.
                let count = if watch.opening().summary.state.is_settled() { 1 } else { usize::MAX };
                stream::events(self.version, watch, options.history_length, Until::Settled)
                    .take(count)
                    .boxed()
            }));
        }
        let record = match if waits { watch.settled().await } else { Ok(watch.opening().clone()) } {
            // The task goes on after the restart, and its caller can ask for it then.
            Err(Error::Stopping) => api.gateway.ensure_stored(&watch).await.map(|()| watch.current())?,
            record => record?,
        };
        Ok(Answer::One(match record.work.output.as_message && record.summary.state.is_final() {
            true => a2a::bare_message(self.version, &record),
            false => a2a::whole_task(self.version, &record, options.history_length),
        }))
    }

    async fn submission(&self, message: Message, outer_metadata: Option<Json>) -> Result<Submission> {
        let Message {
            message_id,
            role,
            parts,
            context_id,
            task_id,
            metadata,
            reference_task_ids,
            extensions,
        } = message;
        let (parts, context_id) = (parts.0, given(context_id));
        let (metadata, request_metadata) =
            merge_metadata(metadata, outer_metadata).map_err(|why| format!("message: {why}"))?;
        let has_role =
            ["ROLE_USER", "ROLE_AGENT", "user", "agent", "1", "2"].contains(&role.as_str().trim_matches('"'));
        let faults = [
            (!(1..=256).contains(&message_id.len()), "`messageId` must be 1 to 256 bytes"),
            (!has_role, "`role` must be ROLE_USER, or `user` in 0.3"),
            (parts.is_empty(), "`parts` needs at least one part"),
        ];
        if let Some((_, why)) = faults.iter().find(|(is_so, _)| *is_so) {
            return Err(format!("message: {why}").into());
        }
        let skill = given(metadata.as_ref().and_then(|metadata| metadata.field("skill")));
        check_media_types(self.agent.card(), skill.as_deref(), &parts)?;
        let target = match given(task_id) {
            None => {
                Target::New(NewTask { skill, context_id, ..NewTask::message_to(self.asked.path[0].clone()) })
            }
            Some(id) => {
                let watch = Box::pin(self.watch(Some(&id))).await?;
                if context_id.is_some_and(|context| context != watch.opening().summary.context()) {
                    return Err("message: `contextId` is not that of the task; leave it out"
                        .to_owned()
                        .into());
                }
                Target::Answer(watch.id())
            }
        };
        let envelope = object().put("messageId", message_id).maybe("referenceTaskIds", reference_task_ids);
        let envelope =
            Some(envelope.maybe("extensions", extensions).maybe("requestMetadata", request_metadata).json());
        Ok(Submission { metadata, envelope, ..Submission::new(target, parts) })
    }
}

/// Only an agent that declares its input modes is held to them.
fn check_media_types(card: &Card, skill: Option<&str>, parts: &[Part]) -> Result<()> {
    let skill = card.skills.iter().find(|it| Some(&*it.id) == skill);
    let declared = skill.and_then(|skill| skill.extra.as_ref()?.field::<Vec<String>>("inputModes"));
    let Some(modes) =
        declared.or_else(|| card.further("defaultInputModes")).filter(|modes| !modes.is_empty())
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
