//! What a running wasm agent can ask of the gateway.

use std::sync::Arc;

use async_trait::async_trait;

use super::children::Children;
use super::live::Live;
use super::{Error, Gateway};
use crate::config::{AgentSettings, Model};
use crate::model::{
    Card, Change, Changed, Failure, Level, Part, Published, Record, Report, TaskId, Trace, topic,
};
use crate::sandbox::{Host, HostError, HostResult, Program};
use crate::store::StoreError;
use crate::wire::{cloudevent, mapping};

pub struct TurnHost {
    pub gateway: Arc<Gateway>,
    pub task: Arc<Live>,
    pub program: Arc<Program>,
    pub children: Children,
}

impl From<Error> for HostError {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Forbidden(_) => Self::Denied,
            Error::UnknownAgent(_) | Error::NoSuchTask => Self::NotFound,
            Error::Busy(_) | Error::TooLarge(_) => Self::OverLimit,
            _ => Self::Failed,
        };
        kind(error.to_string())
    }
}

impl From<StoreError> for HostError {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.to_string())
    }
}

#[async_trait]
impl Host for TurnHost {
    fn report(&self, report: Report) -> Result<(), Failure> {
        self.task.report(report, self.program.settings().limits.output)
    }

    fn log(&self, level: Level, line: &str) {
        self.task.lock().journal().logs.push(level, line);
    }

    fn trace(&self) -> Option<Trace> {
        self.task.record().trace().cloned()
    }

    async fn before_effect(&self) -> HostResult<()> {
        self.gateway.store_soon(&self.task);
        Ok(self.task.until_stored().await?)
    }

    fn model(&self, name: &str) -> Option<Model> {
        self.gateway.rules.load().llm.get(name).cloned()
    }

    async fn peers(&self) -> Vec<(Arc<str>, Arc<Card>)> {
        let allowed = self.gateway.agents(&self.caller_of_children()).await.into_iter();
        let others =
            allowed.filter(|peer| peer.online && peer.takes_tasks() && peer.name() != &**self.program.name());
        others.map(|peer| (peer.name().into(), peer.card().clone())).collect()
    }

    async fn start(
        self: Arc<Self>,
        agent: String,
        skill: Option<String>,
        parts: Vec<Part>,
    ) -> HostResult<TaskId> {
        self.start_child(agent, skill, parts).await
    }

    async fn wait(&self, child: &str) -> HostResult<Arc<Record>> {
        self.wait_for_child(child).await
    }

    async fn publish(&self, topic: String, data: Part) -> HostResult<()> {
        let (name, settings, depth) =
            (self.program.name(), self.program.settings(), self.task.record().work.depth);
        topic::check(&topic).map_err(HostError::Failed)?;
        if topic.starts_with(topic::SYSTEM) {
            return Err(HostError::Denied("topics under `skep.` are the gateway's own".into()));
        }
        if !settings.allow.publish.iter().any(|filter| filter.matches(&topic)) {
            let cure = AgentSettings::grant_advice(name, "publish", &topic);
            return Err(HostError::Denied(format!("{name} may not publish to {topic}; {cure}")));
        }
        if depth >= self.gateway.call_depth {
            let text =
                format!("{depth} agents have led to this task; `limits.call_depth` in skep.toml allows more");
            return Err(HostError::OverLimit(text));
        }
        if data.size() > settings.limits.output.0 {
            let limit = settings.limits.output;
            return Err(HostError::OverLimit(format!(
                "the event is larger than {limit}; `limits.output` allows more"
            )));
        }
        self.before_effect().await?;
        let event = mapping::new_event("skep.agent.event", format!("skep/agents/{name}"))
            .with("subject", topic)
            .within(self.trace().as_ref());
        let published = Published::new(cloudevent::carrying(event, data), depth + 1);
        self.gateway.append(published.by(Some(self.task.record().principal()))).await?;
        Ok(())
    }

    async fn value(&self, key: String) -> HostResult<Option<Vec<u8>>> {
        Ok(self.gateway.store.value(self.program.name(), key).await?)
    }

    async fn keys(&self, prefix: String) -> HostResult<Vec<String>> {
        Ok(self.gateway.store.keys(self.program.name(), prefix, usize::MAX).await?)
    }

    async fn change_value(&self, change: Change) -> HostResult<Changed> {
        let quota = self.program.settings().limits.state.0;
        Ok(self.gateway.store.change_value(self.program.name(), change, quota).await?)
    }
}
