//! Counts the tokens that agents use, and holds them to their limits.

use std::sync::Arc;

use super::Live;
use crate::executor::Agent;
use crate::metrics::Metrics;
use crate::model::{Allowance, TaskId, Usage, now_millis};
use crate::store::{self, Metadata, Store};
use crate::turn::{CallError, CallResult};

const DAY_MILLIS: u64 = 86_400_000;

pub struct Tokens {
    pub store: Arc<dyn Store>,
    pub metrics: Option<Arc<Metrics>>,
}

/// What an agent has used on the latest day on which it used any.
#[derive(PartialEq, serde::Serialize, serde::Deserialize)]
struct Daily {
    day: u64,
    tokens: u64,
}

impl Daily {
    fn today(stored: Option<&Self>) -> Self {
        let day = now_millis() / DAY_MILLIS;
        Self { day, tokens: stored.filter(|it| it.day == day).map_or(0, |it| it.tokens) }
    }
}

impl Tokens {
    fn daily(&self) -> Metadata<'_, Daily> {
        Metadata::new(&*self.store, "daily tokens")
    }

    /// By the id of each task whose children have used any: what all the tasks below it have.
    fn below(&self) -> Metadata<'_, Usage> {
        Metadata::new(&*self.store, "tokens of children")
    }

    async fn used_below(&self, task: TaskId) -> store::Result<Usage> {
        Ok(self.below().get(&task.to_string()).await?.unwrap_or_default())
    }

    /// Brings the task's count of its children's tokens up to date, wherever those run.
    pub async fn refresh(&self, task: &Live) -> store::Result<()> {
        if task.lock().usage.below.is_some() {
            let below = self.used_below(task.record().summary.id).await?;
            task.lock().usage.below = Some(below);
        }
        Ok(())
    }

    /// Those of a child that the task starts now.
    pub fn allowances_below(agent: &Agent, task: &Live) -> Box<[Allowance]> {
        let mut shared = task.lock();
        shared.usage.below.get_or_insert_default();
        let tokens = (agent.settings().limits.tokens as u64).saturating_sub(shared.usage.own.total());
        let own = Allowance { task: shared.record.summary.id, tokens };
        [&shared.record.work.allowances[..], &[own]].concat().into()
    }

    /// Whether the task may call a model.
    pub async fn check(&self, agent: &Agent, task: &Live) -> CallResult<()> {
        let limits = agent.settings().limits;
        self.refresh(task).await?;
        if task.lock().usage.all().total() >= limits.tokens as u64 {
            return Err(CallError::OverLimit(format!(
                "the task has used its {} tokens; `limits.tokens` in the agent's settings allows more",
                limits.tokens
            )));
        }
        for allowance in &task.record().work.allowances {
            if self.used_below(allowance.task).await?.total() >= allowance.tokens {
                return Err(CallError::OverLimit(format!(
                    "task {}, which this one is a part of, has used its tokens; `limits.tokens` in the \
                     settings of its agent allows more",
                    allowance.task
                )));
            }
        }
        let Some(limit) = limits.tokens_per_day else { return Ok(()) };
        if Daily::today(self.daily().get(agent.name()).await?.as_ref()).tokens >= limit {
            return Err(CallError::OverLimit(format!(
                "the agent has used its {limit} tokens for today (UTC); `limits.tokens_per_day` in its settings allows more"
            )));
        }
        Ok(())
    }

    /// Counts a call of a task that has these allowances.
    pub async fn count(&self, agent: &Agent, allowances: &[Allowance], usage: Usage) {
        if let Some(metrics) = self.metrics.as_ref().filter(|_| usage.is_reported()) {
            metrics.used_tokens(agent.name(), usage);
        }
        if usage.total() > 0
            && let Err(error) = self.add(agent, allowances, usage).await
        {
            tracing::warn!(agent = &**agent.name(), "can't count {} tokens: {error}", usage.total());
        }
    }

    async fn add(&self, agent: &Agent, allowances: &[Allowance], usage: Usage) -> store::Result<()> {
        if agent.settings().limits.tokens_per_day.is_some() {
            let add_to_today = |stored: Option<&Daily>| {
                let today = Daily::today(stored);
                Daily { tokens: today.tokens.saturating_add(usage.total()), ..today }
            };
            self.daily().update(agent.name(), add_to_today).await?;
        }
        for allowance in allowances {
            let add = |stored: Option<&Usage>| stored.copied().unwrap_or_default() + usage;
            self.below().update(&allowance.task.to_string(), add).await?;
        }
        Ok(())
    }

    /// Drops the counts of the tasks that have ended. Those that `is_running` here have not.
    pub async fn sweep(&self, is_running: impl Fn(TaskId) -> bool) -> store::Result<()> {
        for key in self.below().keys("", usize::MAX).await? {
            let Some(id) = TaskId::parse(&key).filter(|id| !is_running(*id)) else { continue };
            if self.store.task(id).await?.is_none_or(|task| task.summary.state.is_final()) {
                self.below().delete(&key).await?;
            }
        }
        Ok(())
    }
}
