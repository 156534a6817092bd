//! A task's part in the scheduler's counts.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::{Grant, Lineage, MemoryShare, Scheduler, State};
use crate::executor::Slot;
use crate::turn::{Account, Lease};

/// Counts for as long as it lives.
pub struct Ticket {
    scheduler: Option<Arc<Scheduler>>,
    pub(super) account: Account,
    pub(super) lineage: Lineage,
    pub(super) stage: Stage,
    pub(super) share: MemoryShare,
}

pub(super) enum Stage {
    Held {
        bytes: usize,
    },
    /// Running instead, once its number has left the lane.
    Queued {
        bytes: usize,
        number: u64,
        granted: oneshot::Receiver<Grant>,
    },
    Running(Option<Lease>),
    Gone,
}

impl Ticket {
    pub(super) fn new(scheduler: &Arc<Scheduler>, account: Account, depth: usize) -> Self {
        let lineage = Lineage { depth, may_be_parent: false };
        Self {
            scheduler: Some(scheduler.clone()),
            account,
            lineage,
            stage: Stage::Gone,
            share: MemoryShare::default(),
        }
    }

    /// Moves it out, and leaves one that counts for nothing.
    pub fn take(&mut self) -> Self {
        Self {
            scheduler: self.scheduler.take(),
            account: self.account.clone(),
            lineage: self.lineage,
            stage: std::mem::replace(&mut self.stage, Stage::Gone),
            share: std::mem::take(&mut self.share),
        }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Running(_))
    }

    pub fn is_held(&self) -> bool {
        matches!(self.stage, Stage::Held { .. })
    }

    /// Gives up any slot. With a `slot` the task queues for another; without, it just waits.
    pub fn requeue(&mut self, slot: Option<Slot>, bytes: usize) {
        self.leave_and(|scheduler, state, ticket| scheduler.enter(state, ticket, slot, bytes));
    }

    /// Waits for the slot that the ticket has queued for.
    pub async fn slot(&mut self) -> Option<Lease> {
        if let Stage::Queued { granted, .. } = &mut self.stage {
            let grant = granted.await.ok();
            self.share = grant.as_ref().map(|grant| grant.share).unwrap_or_default();
            self.stage = Stage::Running(grant.map(|grant| grant.lease));
        }
        self.lease()
    }

    /// The memory that came with its slot, if it has one now. It is given once.
    pub fn lease(&mut self) -> Option<Lease> {
        match &mut self.stage {
            Stage::Running(lease) => lease.take(),
            _ => None,
        }
    }

    fn leave_and(&mut self, then: impl FnOnce(&Scheduler, &mut State, &mut Self)) {
        // Taken rather than cloned, which would contend with every other task.
        let Some(scheduler) = self.scheduler.take() else { return };
        let mut state = scheduler.state.lock();
        scheduler.leave(&mut state, self);
        then(&scheduler, &mut state, self);
        scheduler.dispatch(&mut state);
        drop(state);
        self.scheduler = Some(scheduler);
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.leave_and(|_, state, ticket| {
            let agent = &ticket.account.agent;
            if state.lanes.get(agent).is_some_and(|lane| lane.loads.all.running + lane.loads.all.held == 0) {
                state.lanes.remove(agent);
            }
        });
    }
}

/// Marks one of an agent's running tasks as waiting for a child, while it lives.
pub struct Waiting<'a> {
    scheduler: &'a Scheduler,
    agent: &'a str,
}

impl<'a> Waiting<'a> {
    pub fn new(scheduler: &'a Scheduler, agent: &'a str) -> Self {
        let waiting = Self { scheduler, agent };
        waiting.count(1);
        waiting
    }

    fn count(&self, change: isize) {
        let state = &mut *self.scheduler.state.lock();
        let own = state.lanes.get_mut(self.agent).map(|lane| &mut lane.loads);
        for load in own.into_iter().chain([&mut state.total]) {
            load.waiting = load.waiting.saturating_add_signed(change);
        }
        self.scheduler.dispatch(state);
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.count(-1);
    }
}
