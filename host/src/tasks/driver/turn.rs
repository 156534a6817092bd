//! Runs one turn on the task's agent, whatever its kind.

use std::pin::pin;

use super::waits::{guard, never_started};
use super::{Driver, Stop};
use crate::executor::{Agent, Needs, TurnError, agent_removed};
use crate::model::{Failure, Outcome, Part, Step};
use crate::tasks::Storing;
use crate::tasks::context::{Interruption, TurnContext, not_replayable};
use crate::tasks::lazy::LazyTask;
use crate::tasks::running::RunningTurn;
use crate::turn::{Account, Claim, Lease};

/// A turn that is lost this many times is not given to its agent again.
const MAX_INTERRUPTIONS: usize = 8;

impl Driver {
    /// `None` if the task must queue again.
    pub(super) async fn next_turn(&mut self) -> Result<Option<Outcome>, Stop> {
        if let Some(turn) = self.begun.get_mut().take() {
            return self.run_to_end(turn).await;
        }
        if self.ticket.is_held() {
            let agent = Box::pin(self.wait_for_agent()).await?;
            if self.needs_approval(&agent).await? {
                return Ok(None);
            }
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
        let lease = lease.ok_or_else(agent_removed)?;
        self.follow(agent.settings());
        if self.needs_approval(&agent).await? {
            return Ok(None);
        }
        self.run_on(agent, lease, None).await
    }

    async fn wait_for_agent(&self) -> Result<Agent, Stop> {
        let name = self.task.record().summary.agent.clone();
        let agent = self.queued(self.tasks.services.directory.present(&name)).await?;
        Ok(self.own(agent)?)
    }

    pub(super) fn current_agent(&self) -> Option<Agent> {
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
        // The agent or its approval rules may have been replaced while the task waited.
        let current = self.own(self.current_agent())?;
        if !agent.is_current() || self.needs_approval(&current).await? {
            return Ok(None);
        }
        let lease = self.tasks.services.memory.lease(0, Some(&Account::of(&record)));
        self.run_on(agent, lease, claim).await
    }

    /// Starts a turn of a task that needs no further approval.
    async fn run_on(
        &mut self,
        agent: Agent,
        lease: Lease,
        claim: Option<Claim>,
    ) -> Result<Option<Outcome>, Stop> {
        let (agent, turn_start) = self.version_for_turn(agent).await?;
        let storing = if agent.has_unseen_effects() { Storing::Now } else { self.storing };
        let mut started = self.task.record().after(Step::Started);
        started.work.turn = turn_start;
        self.commit(started, storing).await?;

        let context =
            TurnContext::new(self.tasks.clone(), LazyTask::of(&self.task), agent, self.caller.clone());
        self.run_to_end(RunningTurn::new(context, lease, claim)).await
    }

    /// Runs the turn until it ends or must stop.
    async fn run_to_end(&mut self, turn: RunningTurn) -> Result<Option<Outcome>, Stop> {
        let RunningTurn { context, run } = turn;
        // The block's end drops the turn, which stops the agent.
        let ending = {
            let run = pin!(async {
                tokio::select! {
                    biased;
                    ending = run => Some(ending),
                    () = context.until_interrupted() => None,
                }
            });
            self.running(run, || context.time_slept()).await
        };
        let ending = match (ending, context.take_interruption()) {
            (Ok(_), Some(Interruption::Asks(question))) => {
                self.charge_output(&question)?;
                return Box::pin(self.ask(question, Some(context.calls_made()))).await.map(|()| None);
            }
            (Ok(_), Some(Interruption::Waits(wait))) => {
                return Box::pin(self.pause(wait, context.calls_made())).await.map(|()| None);
            }
            (Ok(_), Some(Interruption::Failed(failure))) => Err(failure.into()),
            (Ok(Some(Ok(_))), None) if !context.is_caught_up() => {
                Err(not_replayable("it ended before it had made all its earlier calls").into())
            }
            (ending, _) => ending.map(|ending| ending.unwrap_or(Err(TurnError::NotDelivered))),
        };
        self.end_children(&context, &ending).await;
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
        self.charge_output(parts)?;
        Ok(outcome)
    }

    fn charge_output(&self, parts: &[Part]) -> Result<(), Failure> {
        self.task.lock().spent.add_parts(parts, self.limits.output)
    }

    /// Children end with their parent's turn, unless that goes on after a restart or on another node.
    async fn end_children<T>(&self, context: &TurnContext, ending: &Result<T, Stop>) {
        let is_cut_short = matches!(ending, Err(Stop::Halted | Stop::Unstored(_)));
        let goes_on =
            is_cut_short && self.tasks.services.store.is_durable() && self.task.record().is_resumable();
        if !goes_on && context.children.cancel_all() {
            Box::pin(self.cancel_earlier_children()).await;
        }
    }
}
