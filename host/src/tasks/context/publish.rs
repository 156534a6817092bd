//! An agent's events. Each has an id that follows from its call, so a repeat can look for the first.

use super::TurnContext;
use super::recorder::{Call, OpenCall};
use crate::model::{CallKind, Part, Published, topic};
use crate::turn::{CallError, CallResult};
use crate::wire::{cloudevent, mapping};

impl TurnContext {
    pub(super) async fn publish_once(&self, topic: String, data: Part) -> CallResult<()> {
        let call = Call::new(CallKind::Publish, &topic, &data).showing(data.as_text());
        self.once(call, async |open: &mut OpenCall| {
            let publisher = &self.tasks.services.publisher;
            let id = self.effect_id(open).filter(|_| self.stores_journal()).map(|effect| effect.to_string());
            if let (Some(id), Some(after)) = (&id, open.bookmark)
                && publisher.has_event(&topic, id, after).await?
            {
                return Ok(());
            }
            self.check_publish(&topic, &data)?;
            if id.is_some() && !open.is_repeat {
                open.bookmark = Some(publisher.last_offset().await?);
            }
            self.before_effect(open).await?;

            let record = self.task.record();
            let mut event =
                mapping::new_event("skep.agent.event", format!("skep/agents/{}", self.agent.name()));
            if let Some(id) = id {
                event = event.with("id", id);
            }
            let event = cloudevent::carrying(event.with("subject", topic).within(record.trace()), data);
            publisher
                .publish(Published::new(event, record.work.depth + 1).by(Some(record.principal())))
                .await?;
            Ok(())
        })
        .await
    }

    fn check_publish(&self, topic: &str, data: &Part) -> CallResult<()> {
        let name = self.agent.name();
        let settings = self.agent.settings();
        topic::check(topic).map_err(CallError::Failed)?;
        if topic.starts_with(topic::SYSTEM) {
            return Err(CallError::Denied("topics under `skep.` are the gateway's own".into()));
        }
        if !settings.allow.publish.iter().any(|filter| filter.matches(topic)) {
            let hint = self.hint("publish", topic);
            return Err(CallError::Denied(format!("{name} may not publish to {topic}; {hint}")));
        }
        let depth = self.task.record().work.depth;
        if depth >= self.tasks.call_depth {
            let text =
                format!("{depth} agents have led to this task; `limits.call_depth` in skep.toml allows more");
            return Err(CallError::OverLimit(text));
        }
        let limit = settings.limits.output;
        if data.size() > limit.0 {
            let text = format!("the event is larger than {limit}; `limits.output` allows more");
            return Err(CallError::OverLimit(text));
        }
        Ok(())
    }
}
