//! The tasks that a turn starts, waits for, and takes along when it ends.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::TurnContext;
use crate::error::Error;
use crate::model::text::quoted;
use crate::model::{Caller, Part, Record, State, TaskId, joined_text, size_of_parts};
use crate::tasks::scheduler::Waiting;
use crate::tasks::{Live, NewTask, Order, Submission, Target, Watch};
use crate::turn::{Budget, CallError, CallResult, Lease};

/// Those that the turn has not finished waiting for.
pub struct Children {
    by_id: Mutex<HashMap<TaskId, Child>>,
    memory: Arc<Budget>,
}

struct Child {
    task: Weak<Live>,
    /// Ends when the child settles. The result is kept while memory allows, and else read back.
    result: Option<JoinHandle<Option<KeptResult>>>,
}

type KeptResult = (Arc<Record>, Lease);

impl Children {
    pub fn new(memory: Arc<Budget>) -> Self {
        Self { by_id: Mutex::default(), memory }
    }

    /// Call it before the child can run, so that no end of the turn can miss it.
    pub fn adopt(&self, task: &Arc<Live>) {
        let memory = self.memory.clone();
        let watch = Watch::new(task);
        let id = watch.id();
        let result = tokio::spawn(async move {
            let record = watch.settled().await.ok()?;
            // Nobody is there to answer.
            if record.summary.state == State::InputRequired {
                watch.task.order(Order::Cancel);
            }
            memory.try_lease_idle(record.size()).map(|lease| (record, lease))
        });
        self.by_id.lock().insert(id, Child { task: Arc::downgrade(task), result: Some(result) });
    }

    pub fn cancel_all(&self) {
        for task in self.by_id.lock().drain().filter_map(|(_, child)| child.task.upgrade()) {
            task.order(Order::Cancel);
        }
    }
}

impl TurnContext {
    /// The parent's caller by name, with the parent's grants for permissions.
    pub(super) fn caller_of_children(&self) -> Caller {
        let record = self.task.record();
        let id = record.summary.caller.clone();
        // One whose key has been revoked may call nothing.
        let on_behalf_of = self.tasks.services.permissions.of(&record.principal());
        Caller {
            agents: self.agent.settings().allow.agents.clone(),
            on_behalf_of: Some(on_behalf_of.unwrap_or_else(|_| Caller::named(id.clone()).into())),
            trace: record.trace().cloned(),
            ..Caller::named(id)
        }
    }

    /// Why a call to `agent` is denied, with the grant that would allow it.
    fn denial(&self, agent: &str) -> CallError {
        let name = self.agent.name();
        let is_matched = self.agent.settings().allow.agents.iter().any(|pattern| pattern.matches(agent));
        let reason = if is_matched { " for this task's caller, who may not call it" } else { "" };
        let hint = self.hint("agents", agent);
        CallError::Denied(format!("{name} may not call {}{reason}; {hint}", quoted(agent)))
    }

    pub(super) async fn submit_child(
        &self,
        agent: String,
        skill: Option<String>,
        parts: Vec<Part>,
    ) -> CallResult<TaskId> {
        let parent = self.task.record();
        if self.agent.settings().allow.agents.is_empty() {
            return Err(self.denial(&agent));
        }
        self.check_limits(&parent, &parts).map_err(CallError::OverLimit)?;
        self.before_effect().await?;
        let child = NewTask {
            skill,
            context_id: Some(parent.summary.context().into_owned()),
            parent_id: Some(parent.summary.id.to_string()),
            depth: parent.work.depth + 1,
            principal: Some(parent.principal().into()),
            ..NewTask::message_to(agent.clone())
        };
        let submission = Submission { returns_id_early: true, ..Submission::new(Target::New(child), parts) };
        let caller = self.caller_of_children();
        match self.tasks.admit(&caller, submission, Some(&self.children)).await {
            Ok(watch) => Ok(watch.id()),
            // A route can forbid it too, and no grant helps then.
            Err(Error::Forbidden(_))
                if self.tasks.services.router.permitted(&caller, &agent).await.is_err() =>
            {
                Err(self.denial(&agent))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn check_limits(&self, parent: &Record, parts: &[Part]) -> Result<(), String> {
        let limits = self.agent.settings().limits;
        let depth = self.tasks.scheduler.max_depth;
        if parent.work.depth >= depth {
            Err(format!(
                "calls are already {depth} deep; `limits.call_depth` and `limits.running` in skep.toml allow more"
            ))
        } else if self.children.by_id.lock().len() >= limits.children {
            Err(format!(
                "{} children have not been waited for; wait for some, or raise `limits.children` in the agent's settings",
                limits.children
            ))
        } else if size_of_parts(parts) > limits.output.0 {
            Err(format!(
                "the message is larger than {}; `limits.output` in the agent's settings allows more",
                limits.output
            ))
        } else {
            Ok(())
        }
    }

    pub(super) async fn result_of_child(&self, named: &str) -> CallResult<Arc<Record>> {
        let unknown =
            || CallError::NotFound(format!("{} is not a child of this task, or has expired", quoted(named)));
        let id = TaskId::parse(named).ok_or_else(unknown)?;
        let mut kept = None;
        let result = self.children.by_id.lock().get_mut(&id).and_then(|child| child.result.take());
        if let Some(result) = result {
            let _waiting = Waiting::new(&self.tasks.scheduler, self.agent.name());
            kept = result.await.ok().flatten();
            self.children.by_id.lock().remove(&id);
        }
        let child = match kept {
            Some((record, _)) => record,
            None => self.tasks.lookup(id).await?.ok_or_else(unknown)?.record(),
        };
        let own_id = self.task.record().summary.id.to_string();
        if !child.work.child || child.summary.parent_id.as_deref() != Some(&own_id) {
            return Err(unknown());
        }
        let agent = &child.summary.agent;
        Err(CallError::Failed(match (child.summary.state, &child.summary.failure) {
            (State::Completed, _) => return Ok(child),
            (_, Some(failure)) => format!("{agent} failed ({}): {}", failure.code, failure.text),
            (State::InputRequired, _) => format!("{agent} asked for input: {}", joined_text(child.reply())),
            _ => format!("{agent} was stopped before it had a result"),
        }))
    }
}
