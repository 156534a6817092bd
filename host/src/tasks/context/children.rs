//! The tasks that a turn starts, waits for, and takes along when it ends.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::recorder::{Begun, Call, OpenCall};
use super::{Interruption, TurnContext};
use crate::error::Error;
use crate::model::text::quoted;
use crate::model::{CallKind, Caller, Part, Record, State, TaskId, Wait, joined_text, size_of_parts};
use crate::tasks::scheduler::Waiting;
use crate::tasks::tokens::Tokens;
use crate::tasks::{Live, NewTask, Order, Submission, Target, Watch};
use crate::turn::{Budget, CallError, CallResult, ChildReply, Lease};

/// A parent holds its instance this long before it asks whether its child has paused.
const FIRST_PAUSE_CHECK: Duration = Duration::from_millis(200);

/// Those that the turn has not finished waiting for.
pub struct Children {
    by_id: Mutex<HashMap<TaskId, Child>>,
    memory: Arc<Budget>,
}

#[derive(Default)]
struct Child {
    task: Weak<Live>,
    /// Ends when the child settles. The result is kept while memory allows, and else read back.
    result: Option<AbortOnDropHandle<Option<KeptResult>>>,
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
        let result = AbortOnDropHandle::new(tokio::spawn(async move {
            let record = watch.settled().await.ok()?;
            memory.try_lease_idle(record.size()).map(|lease| (record, lease))
        }));
        self.by_id.lock().insert(id, Child { task: Arc::downgrade(task), result: Some(result) });
    }

    /// Says whether some are not in this gateway's memory, and so are still to be cancelled.
    pub fn cancel_all(&self) -> bool {
        let mut has_missed = false;
        for (_, child) in self.by_id.lock().drain() {
            match child.task.upgrade() {
                Some(task) => drop(task.order(Order::Cancel)),
                None => has_missed = true,
            }
        }
        has_missed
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

    pub(super) async fn start(
        &self,
        agent: String,
        skill: Option<String>,
        parts: Vec<Part>,
    ) -> CallResult<TaskId> {
        let call = Call::new(CallKind::Agent, &agent, &(&skill, &parts)).showing(&joined_text(&parts));
        let id = self
            .once(call, async |open: &mut OpenCall| self.submit_child(open, agent, skill, parts).await)
            .await?;
        // One that an earlier run started was not adopted by this one.
        self.children.by_id.lock().entry(id).or_default();
        Ok(id)
    }

    /// A key that makes a repeat of this call find what the first one did. No header can hold it.
    fn submission(&self, open: &OpenCall, target: Target, parts: Vec<Part>) -> Submission {
        let effect = self.effect_id(open).filter(|_| self.stores_journal());
        let idempotency_key = effect.map(|effect| format!("\n{effect}"));
        Submission { returns_id_early: true, idempotency_key, ..Submission::new(target, parts) }
    }

    async fn submit_child(
        &self,
        open: &mut OpenCall,
        agent: String,
        skill: Option<String>,
        parts: Vec<Part>,
    ) -> CallResult<TaskId> {
        let parent = self.task.record();
        if self.agent.settings().allow.agents.is_empty() {
            return Err(self.denial(&agent));
        }
        self.check_limits(&parent, &parts).map_err(CallError::OverLimit)?;
        let allowances = Tokens::allowances_below(&self.agent, self.tracked());
        self.before_effect(open).await?;
        let child = NewTask {
            skill,
            allowances,
            context_id: Some(parent.summary.context().into_owned()),
            parent_id: Some(parent.summary.id.to_string()),
            depth: parent.work.depth + 1,
            principal: Some(parent.principal().into()),
            ..NewTask::message_to(agent.clone())
        };
        let submission = self.submission(open, Target::New(child), parts);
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

    pub(super) async fn reply_of_child(&self, named: &str, takes_questions: bool) -> CallResult<ChildReply> {
        let call = Call::new(CallKind::Agent, &format!("wait {named}"), &takes_questions);
        let reply = match self.begin(call).await {
            Begun::Replayed(reply) => reply,
            Begun::Open(mut open) => {
                self.record_start(&mut open);
                let child = self.until_settled(named).await;
                let usage = child.as_ref().ok().map(|child| child.work.usage.all());
                if usage.is_some_and(|usage| usage.total() > 0) {
                    // If this fails, a later look makes up for it.
                    let _ = self.tasks.tokens.refresh(self.tracked()).await;
                }
                let reply = match child {
                    Ok(child) => self.reply_of(&child, takes_questions).await,
                    Err(error) => Err(error),
                };
                self.finish(&mut open, &reply, usage);
                reply
            }
        };
        if let Some(id) = TaskId::parse(named).filter(|_| !matches!(reply, Ok(ChildReply::Asked(_)))) {
            self.children.by_id.lock().remove(&id);
        }
        reply
    }

    /// While the child is paused, the turn pauses too if it can.
    async fn until_settled(&self, named: &str) -> CallResult<Arc<Record>> {
        let unknown =
            || CallError::NotFound(format!("{} is not a child of this task, or has expired", quoted(named)));
        let id = TaskId::parse(named).ok_or_else(unknown)?;
        let result = self.children.by_id.lock().get_mut(&id).and_then(|child| child.result.take());
        if result.is_none() && !self.tasks.record(id).await?.is_some_and(|task| self.is_parent_of(&task)) {
            return Err(unknown());
        }
        let _waiting = Waiting::new(&self.tasks.scheduler, self.agent.name());
        let settled = async {
            if let Some(result) = result
                && let Ok(Some((record, _))) = result.await
            {
                return Ok(record);
            }
            self.tasks.until(id, |child| child.summary.state.is_settled()).await
        };
        let paused = async {
            tokio::time::sleep(FIRST_PAUSE_CHECK).await;
            self.tasks.until(id, Record::is_paused).await
        };
        let settled = tokio::select! {
            biased;
            settled = settled => settled,
            Ok(_) = paused, if self.can_pause() => self.pause(Interruption::Waits(Wait::Child(id))).await,
        };
        match settled {
            Err(Error::NoSuchTask) => Err(unknown()),
            // This turn is about to be halted too, and must not record that as the child's end.
            Err(Error::Stopping) => std::future::pending().await,
            settled => Ok(settled?),
        }
    }

    fn is_parent_of(&self, task: &Record) -> bool {
        task.work.child
            && task.summary.parent_id.as_deref() == Some(&self.task.record().summary.id.to_string())
    }

    async fn reply_of(&self, child: &Record, takes_questions: bool) -> CallResult<ChildReply> {
        let agent = &child.summary.agent;
        Err(CallError::Failed(match (child.summary.state, &child.summary.failure) {
            (State::Completed, _) => return Ok(ChildReply::Completed(child.reply().to_vec())),
            (_, Some(failure)) => format!("{agent} failed ({}): {}", failure.code, failure.text),
            (State::InputRequired, _) if takes_questions => {
                return Ok(ChildReply::Asked(child.reply().to_vec()));
            }
            (State::InputRequired, _) => {
                if let Some(task) = self.tasks.lookup(child.summary.id).await? {
                    task.order(Order::Cancel);
                }
                format!("{agent} asked for input: {}", joined_text(child.reply()))
            }
            _ => format!("{agent} was stopped before it had a result"),
        }))
    }

    pub(super) async fn send_answer(&self, named: &str, answer: Vec<Part>) -> CallResult<()> {
        let call =
            Call::new(CallKind::Agent, &format!("answer {named}"), &answer).showing(&joined_text(&answer));
        self.once(call, async |open: &mut OpenCall| {
            let id = TaskId::parse(named).filter(|id| self.children.by_id.lock().contains_key(id));
            let id =
                id.ok_or_else(|| CallError::NotFound(format!("{} is not a child that asks", quoted(named))))?;
            self.before_effect(open).await?;
            let submission = self.submission(open, Target::Answer(id), answer);
            self.tasks.admit(&self.caller_of_children(), submission, Some(&self.children)).await?;
            Ok(())
        })
        .await
    }
}
