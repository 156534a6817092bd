//! Runs one turn on the task's agent, whatever its kind.

use std::sync::Arc;

use super::waits::{guard, never_started};
use super::{Driver, Stop};
use crate::executor::{Agent, Needs, TurnError, agent_removed};
use crate::model::{Failure, Outcome, Part, Step};
use crate::tasks::Storing;
use crate::tasks::context::TurnContext;
use crate::turn::{Account, Claim, Lease, Turn};

/// A turn that is lost this many times is not given to its agent again.
const MAX_INTERRUPTIONS: usize = 8;

impl Driver {
    /// `None` if the task must queue again.
    pub(super) async fn next_turn(&mut self) -> Result<Option<Outcome>, Stop> {
        if self.ticket.is_held() {
            let agent = Box::pin(self.wait_for_agent()).await?;
            match agent.needs() {
                Needs::Slot(slot) => self.ticket.requeue(Some(slot), self.task.lock().size()),
                Needs::Nothing => return Box::pin(self.run_without_slot(agent)).await,
                Needs::OtherNode => return Err(Stop::Misplaced),
            }
        }
        let Self { tasks, task, ticket, limits, .. } = self;
        let wait = limits.queue_wait;
        let lease = guard(tasks, task, wait.0, || never_started(wait), ticket.slot()).await?;
        // The version that is current now, not the one that was when the task came.
        let Some(agent) = self.current_agent().filter(|agent| agent.slot().is_some()) else {
            // Its file went just as its turn came, so the task waits for the agent.
            return Ok(None);
        };
        let agent = self.own(Some(agent))?;
        self.run_on(agent, lease.ok_or_else(agent_removed)?, None).await
    }

    async fn wait_for_agent(&self) -> Result<Agent, Stop> {
        let name = self.task.record().summary.agent.clone();
        let agent = self.queued(self.tasks.services.directory.present(&name)).await?;
        Ok(self.own(agent)?)
    }

    fn current_agent(&self) -> Option<Agent> {
        self.tasks.services.directory.named(&self.task.record().summary.agent)
    }

    /// The agent that has the task's name, unless that has passed to another.
    fn own(&self, agent: Option<Agent>) -> Result<Agent, Failure> {
        agent.filter(|agent| agent.is_for(&self.task.lock().record)).ok_or_else(agent_removed)
    }

    async fn run_without_slot(&mut self, agent: Agent) -> Result<Option<Outcome>, Stop> {
        self.follow(agent.settings());
        let record = self.task.record();
        let claim = self.queued(agent.claim(&record)).await??;
        // The name may have changed hands while the task waited.
        self.own(self.current_agent())?;
        let lease = self.tasks.services.memory.lease(0, Some(&Account::of(&record)));
        self.run_on(agent, lease, claim).await
    }

    async fn run_on(
        &mut self,
        agent: Agent,
        lease: Lease,
        claim: Option<Claim>,
    ) -> Result<Option<Outcome>, Stop> {
        self.follow(agent.settings());
        let storing = if agent.has_unseen_effects() { Storing::Now } else { self.storing };
        self.commit(self.task.record().after(Step::Started), storing).await?;

        let context = TurnContext::new(self.tasks.clone(), self.task.clone(), agent, self.caller.clone());
        let context = Arc::new(context);
        let turn = Turn { record: self.task.record(), context: context.clone(), lease, claim };
        let ending = self.running(context.agent.run(turn)).await;
        context.children.cancel_all();
        match ending? {
            Ok(outcome) => return self.accept_outcome(outcome).map(Some),
            Err(TurnError::Failed(failure)) => return Err(failure.into()),
            Err(TurnError::NotDelivered) => {}
            Err(TurnError::Interrupted(failure)) => {
                self.interruptions += 1;
                if !self.idempotent || self.interruptions == MAX_INTERRUPTIONS {
                    return Err(failure.into());
                }
            }
        }
        Box::pin(self.commit(self.task.record().after(Step::Requeued), Storing::Now)).await?;
        self.task.update(|shared| shared.discard_turn());
        Ok(None)
    }

    fn accept_outcome(&mut self, outcome: Outcome) -> Result<Outcome, Stop> {
        self.interruptions = 0;
        let (Outcome::Completed(parts) | Outcome::InputRequired(parts)) = &outcome;
        self.task.lock().charge(parts.iter().map(Part::size).sum(), parts.len(), self.limits.output)?;
        Ok(outcome)
    }
}
