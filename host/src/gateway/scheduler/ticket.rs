//! A task's place in the scheduler's counts.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::{Grant, Kin, MemoryShare, Scheduler, State};
use crate::sandbox::{Account, Lease, Program};

/// Counts for as long as it lives.
pub struct Ticket {
    scheduler: Option<Arc<Scheduler>>,
    pub(super) account: Account,
    pub(super) kin: Kin,
    pub(super) place: Place,
    pub(super) share: MemoryShare,
}

pub(super) enum Place {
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
        let kin = Kin { depth, may_be_parent: false };
        Self {
            scheduler: Some(scheduler.clone()),
            account,
            kin,
            place: Place::Gone,
            share: MemoryShare::default(),
        }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.place, Place::Running(_))
    }

    pub fn is_held(&self) -> bool {
        matches!(self.place, Place::Held { .. })
    }

    /// Gives up any slot. With a `program` the task queues for another; without, it just waits.
    pub fn requeue(&mut self, program: Option<&Program>, bytes: usize) {
        self.leave_and(|scheduler, state, ticket| scheduler.enter(state, ticket, program, bytes));
    }

    /// Waits for the slot that the ticket has queued for.
    pub async fn slot(&mut self) -> Option<Lease> {
        if let Place::Queued { granted, .. } = &mut self.place {
            let grant = granted.await.ok();
            self.share = grant.as_ref().map(|grant| grant.share).unwrap_or_default();
            self.place = Place::Running(grant.map(|grant| grant.lease));
        }
        match &mut self.place {
            Place::Running(lease) => lease.take(),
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
