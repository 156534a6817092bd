//! One agent's tasks that run, and those that wait to.

use std::cmp::Reverse;
use std::sync::Arc;

use tokio::sync::oneshot;

use super::load::Loads;
use super::{Grant, Lineage};
use crate::executor::Slot;
use crate::model::FairQueue;
use crate::turn::Account;

#[derive(Default)]
pub struct Lane {
    pub slot: Slot,
    pub loads: Loads,
    /// Apart from the rest, since they can start when no other task can.
    pub children: Waiters,
    pub roots: Waiters,
}

/// The deepest first, since others wait for them; then by order of arrival.
pub type Rank = (Reverse<usize>, u64);
pub type Waiters = FairQueue<Rank, Waiter>;

pub struct Waiter {
    pub account: Account,
    pub lineage: Lineage,
    pub bytes: usize,
    pub grant: oneshot::Sender<Grant>,
}

impl Lane {
    pub fn waiters(&self) -> usize {
        self.children.len() + self.roots.len()
    }

    pub fn queue_for(&mut self, lineage: Lineage) -> &mut Waiters {
        if lineage.depth > 0 { &mut self.children } else { &mut self.roots }
    }

    /// Whether a new task would pass one of its own caller's that should go first.
    pub fn has_waiter_before(&self, caller: &Arc<str>, lineage: Lineage) -> bool {
        let first = self.children.first_of(caller).or_else(|| self.roots.first_of(caller));
        first.is_some_and(|((Reverse(depth), _), _)| depth >= lineage.depth)
    }

    /// What is left of its `concurrency`. A parent that waits lends its permit to children.
    pub fn free_permits(&self, is_child: bool) -> usize {
        let lent = if is_child { self.loads.waiting } else { 0 };
        self.slot.concurrency.saturating_sub(self.loads.all.running.saturating_sub(lent))
    }
}
