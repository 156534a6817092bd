//! Tasks that wait for a person's approval before they start.

use std::sync::Arc;

use super::Tasks;
use crate::error::{Error, Result};
use crate::executor::Agent;
use crate::model::{Approval, Author, Caller, Decision, Message, Record, State, TaskId, now_millis};
use crate::store::Metadata;

const MAX_REASON: usize = 2000;
/// The most that one list gives, oldest first.
const MAX_LISTED: usize = 1000;
/// A task is listed just before it is first stored, so a listing this young stays without one. In milliseconds.
const LISTING_GRACE: u64 = 600_000;

/// Whether the task must be approved before this agent starts on it.
pub(super) fn is_needed(agent: &Agent, task: &Record) -> bool {
    let is_settled = task.summary.state != State::Submitted
        || matches!(task.work.approval.as_deref(), Some(Approval::Decided(_)));
    !is_settled && agent.settings().approval_rules(agent.card(), task).next().is_some()
}

impl Tasks {
    /// The ids of the tasks that may be waiting, each with when it was listed. The task's record decides.
    fn approval_index(&self) -> Metadata<'_, u64> {
        Metadata::new(&*self.services.store, "approvals")
    }

    /// Call it before the record is stored.
    pub(super) async fn request_approval(&self, record: &mut Record) -> Result<()> {
        let now = now_millis();
        self.approval_index().put(&record.summary.id.to_string(), &now).await?;
        record.work.approval = Some(Approval::Pending(now).into());
        Ok(())
    }

    /// Every rule that covers the task must name the caller, and nobody but an admin approves their own.
    fn may_decide(&self, caller: &Caller, task: &Record) -> bool {
        if caller.is_admin() {
            return true;
        }
        let Some(agent) = self.services.directory.named(&task.summary.agent) else { return false };
        let mut rules = agent.settings().approval_rules(agent.card(), task).peekable();
        // An event's task runs for whoever published that.
        let is_own = caller.id == task.summary.caller || caller.id == task.principal().id;
        !is_own && rules.peek().is_some() && rules.all(|rule| rule.by.iter().any(|it| it.matches(&caller.id)))
    }

    /// The tasks that wait for a decision that the caller may make.
    pub async fn pending_approvals(&self, caller: &Caller) -> Result<Vec<Arc<Record>>> {
        self.services.directory.ready().await;
        let mut pending = Vec::new();
        for key in self.approval_index().keys("", usize::MAX).await? {
            let Some(id) = TaskId::parse(&key) else { continue };
            let task = self.record(id).await?;
            pending.extend(task.filter(|task| task.awaits_approval() && self.may_decide(caller, task)));
            if pending.len() == MAX_LISTED {
                break;
            }
        }
        Ok(pending)
    }

    /// Gives the task once the decision is stored.
    pub async fn decide(
        self: &Arc<Self>,
        caller: &Caller,
        id: TaskId,
        approves: bool,
        reason: Option<String>,
    ) -> Result<Arc<Record>> {
        if reason.as_ref().is_some_and(|reason| reason.len() > MAX_REASON) {
            return Err(Error::Invalid(format!("reason may be {MAX_REASON} bytes at most")));
        }
        self.services.directory.ready().await;
        let task = self.lookup(id).await?.ok_or(Error::NoSuchTask)?;
        let record = task.record();
        if !self.may_decide(caller, &record) {
            let text = "a task is approved by an admin, or by someone other than its caller whom `by` under \
                        [[approvals]] names";
            return Err(if caller.may_read(&record.summary) {
                Error::Forbidden(text.into())
            } else {
                Error::NoSuchTask
            });
        }
        let decision = Some(Decision { approves, by: caller.id.clone(), reason }.into());
        let message = Message { decision, ..Message::new(Author::User, Vec::new()) };
        let watch = match task.hand_answer(&record, message.into()).await {
            Err(Error::NotWaiting(_)) => return Err(Error::NotPending),
            decided => decided?,
        };
        // If this fails, the sweep does it.
        let _ = self.approval_index().delete(&id.to_string()).await;
        Ok(watch.opening().clone())
    }

    /// Drops the listings of tasks that have ended undecided, or were never accepted.
    pub(super) async fn sweep_approvals(&self) -> Result<()> {
        let index = self.approval_index();
        for key in index.keys("", usize::MAX).await? {
            let Some(id) = TaskId::parse(&key).filter(|id| !self.runs(*id)) else { continue };
            let is_stale = match self.services.store.task(id).await? {
                Some(task) => task.summary.state != State::Submitted,
                None => index.get(&key).await?.is_some_and(|listed| listed + LISTING_GRACE < now_millis()),
            };
            if is_stale {
                index.delete(&key).await?;
            }
        }
        Ok(())
    }
}
