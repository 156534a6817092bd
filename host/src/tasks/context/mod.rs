//! The gateway's side of a turn. Each effect is checked against the agent's grants and limits, and
//! waits until the task is stored, so that a crash can't hide that it has acted on the world.

mod children;
mod http;
mod llm;

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;

pub use children::Children;

use super::{Live, Tasks, Watch};
use crate::config::AgentSettings;
use crate::error;
use crate::executor::Agent;
use crate::model::{
    Caller, Change, Changed, Failure, Level, Part, Published, Record, Report, State, TaskId, Trace, topic,
};
use crate::outbound::llm::Listener;
use crate::turn::{CallError, CallResult, Context, Peer};
use crate::wire::{cloudevent, mapping};

const MAX_KEY: usize = 1024;

pub struct TurnContext {
    tasks: Arc<Tasks>,
    task: Arc<Live>,
    pub agent: Agent,
    caller: Option<Arc<Caller>>,
    pub children: Children,
}

impl TurnContext {
    pub fn new(tasks: Arc<Tasks>, task: Arc<Live>, agent: Agent, caller: Option<Arc<Caller>>) -> Self {
        Self { children: Children::new(tasks.services.memory.clone()), tasks, task, agent, caller }
    }

    async fn before_effect(&self) -> CallResult<()> {
        self.task.store_soon(&self.tasks.services.store);
        Ok(self.task.until_stored().await?)
    }

    fn trace(&self) -> Option<Trace> {
        self.task.record().trace().cloned()
    }

    /// The line that would give the agent this grant.
    fn hint(&self, grant: &str, value: &str) -> String {
        AgentSettings::grant_advice(self.agent.name(), grant, value)
    }

    /// Those that take tasks, of the agents that `caller` may call.
    async fn agents_of(&self, caller: &Caller) -> Vec<Agent> {
        self.tasks.services.directory.ready().await;
        self.tasks.services.router.agents_of(caller).filter(|agent| agent.takes_tasks()).collect()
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

fn as_peer(agent: Agent) -> Peer {
    Peer { name: agent.name().clone(), card: agent.card().clone() }
}

#[async_trait]
impl Context for TurnContext {
    fn report(&self, report: Report) -> Result<(), Failure> {
        self.task.report(report, self.agent.settings().limits.output)
    }

    fn log(&self, level: Level, line: &str) {
        self.task.lock().journal().logs.push(level, line);
    }

    fn outcome_stored(&self) -> BoxFuture<'static, error::Result<State>> {
        let watch = Watch::new(&self.task);
        Box::pin(async move { Ok(watch.settled().await?.summary.state) })
    }

    async fn http(&self, request: reqwest::Request) -> CallResult<reqwest::Response> {
        self.send_request(request).await
    }

    async fn chat(
        &self,
        model: &str,
        request: String,
        relay: bool,
        listener: &mut dyn Listener,
    ) -> CallResult<String> {
        self.call_model(model, request, relay, listener).await
    }

    async fn peers(&self) -> Vec<Peer> {
        let allowed = self.agents_of(&self.caller_of_children()).await.into_iter();
        allowed.filter(|peer| peer.is_online() && peer.name() != self.agent.name()).map(as_peer).collect()
    }

    async fn agents_of_caller(&self) -> Option<Vec<Peer>> {
        Some(self.agents_of(self.caller.as_ref()?).await.into_iter().map(as_peer).collect())
    }

    async fn start_child(
        &self,
        agent: String,
        skill: Option<String>,
        parts: Vec<Part>,
    ) -> CallResult<TaskId> {
        self.submit_child(agent, skill, parts).await
    }

    async fn wait_for_child(&self, child: &str) -> CallResult<Arc<Record>> {
        self.result_of_child(child).await
    }

    async fn publish(&self, topic: String, data: Part) -> CallResult<()> {
        self.check_publish(&topic, &data)?;
        self.before_effect().await?;
        let record = self.task.record();
        let event = mapping::new_event("skep.agent.event", format!("skep/agents/{}", self.agent.name()));
        let event = cloudevent::carrying(event.with("subject", topic).within(record.trace()), data);
        let published = Published::new(event, record.work.depth + 1).by(Some(record.principal()));
        self.tasks.services.publisher.publish(published).await?;
        Ok(())
    }

    async fn value(&self, key: String) -> CallResult<Option<Vec<u8>>> {
        Ok(self.tasks.services.store.value(self.agent.name(), key).await?)
    }

    async fn keys(&self, prefix: String) -> CallResult<Vec<String>> {
        Ok(self.tasks.services.store.keys(self.agent.name(), prefix, usize::MAX).await?)
    }

    async fn change_value(&self, change: Change) -> CallResult<bool> {
        if change.key.len() > MAX_KEY {
            return Err(CallError::OverLimit(format!("a key may be {MAX_KEY} bytes at most")));
        }
        self.before_effect().await?;
        let name = self.agent.name();
        let quota = self.agent.settings().limits.state;
        match self.tasks.services.store.change_value(name, change, quota.0).await? {
            Changed::Yes => Ok(true),
            Changed::No => Ok(false),
            Changed::OverQuota => Err(CallError::OverLimit(format!(
                "the agent's state would pass {quota}; `limits.state` in {name}.toml allows more"
            ))),
        }
    }
}
