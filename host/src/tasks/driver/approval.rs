//! The wait for a person's approval, before a task's first turn.

use tokio::time::Instant;

use super::{Driver, Stop};
use crate::error::{Error, StoreError};
use crate::executor::Agent;
use crate::model::{Approval, Decision, ErrorCode, Failure, Record, Step, now_millis};
use crate::tasks::{Answering, Storing, Watch, approvals};

impl Driver {
    /// Says whether the task must wait for approval after all, since its agent's settings have changed.
    pub(super) async fn needs_approval(&mut self, agent: &Agent) -> Result<bool, Stop> {
        let record = self.task.record();
        if !approvals::is_needed(agent, &record) {
            return Ok(false);
        }
        let mut pending = Record::clone(&record);
        Box::pin(self.tasks.request_approval(&mut pending)).await.map_err(|error| {
            Failure::new(
                ErrorCode::Interrupted,
                format!("it needs approval, which can't be asked for: {error}"),
            )
        })?;
        Box::pin(self.commit(pending, Storing::Now)).await?;
        Ok(true)
    }

    pub(super) async fn take_decision(&mut self) -> Result<(), Stop> {
        self.ticket.requeue(None, self.task.lock().size());
        self.task.store_soon(&self.tasks.services.store);
        loop {
            let Some(&Approval::Pending(since)) = self.task.record().work.approval.as_deref() else {
                return Ok(());
            };
            let (message, reply) = self.wait_for_person("approval", since).await?;
            self.since = Instant::now();
            let Some(decision) = message.decision else { continue };
            let approves = decision.approves;
            let stored = self.task.try_commit(&*self.tasks.services.store, self.decided(*decision)).await;
            self.task.lock().answer = Answering::None;
            // The decision stands even if its sender has hung up.
            let _ = reply.send(stored.clone().map(|()| Watch::new(&self.task)).map_err(Error::Store));
            match stored {
                Ok(()) if approves => return Ok(()),
                Ok(()) => {
                    self.announce_settled(self.task.record().work.sequence.clone()).await;
                    return Err(Stop::Ended);
                }
                Err(StoreError::Conflict) => return Err(StoreError::Conflict.into()),
                Err(StoreError::Unavailable(_)) => {}
            }
        }
    }

    fn decided(&self, decision: Decision) -> Record {
        let mut next = if decision.approves {
            let mut approved = Record::clone(&self.task.record());
            approved.summary.updated_at = now_millis().max(approved.summary.updated_at);
            approved
        } else {
            let reason = decision.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            self.ended(Some(Failure::new(ErrorCode::Rejected, format!("{} denied it{reason}", decision.by))))
        };
        next.add_step(if decision.approves { Step::Approved } else { Step::Denied });
        next.work.approval = Some(Approval::Decided(decision).into());
        next
    }
}
