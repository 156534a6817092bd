//! Counts of tasks, in all and for each caller.

use std::sync::Arc;

use foldhash::HashMap;

use super::Lineage;
use crate::model::is_within_share;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Load {
    pub running: usize,
    /// Running tasks that may have children.
    pub parents: usize,
    /// Tasks that wait for a slot, for their agent, for input or for the store.
    pub held: usize,
    pub held_bytes: usize,
}

/// Of one agent, or of the whole gateway.
#[derive(Default)]
pub struct Loads {
    pub all: Load,
    by_caller: HashMap<Arc<str>, Load>,
    /// Running tasks that wait for a child now.
    pub waiting: usize,
}

impl Loads {
    pub fn of(&self, caller: &str) -> Load {
        self.by_caller.get(caller).copied().unwrap_or_default()
    }

    pub fn hold(&mut self, caller: &Arc<str>, bytes: usize) {
        self.change(caller, |load| {
            load.held += 1;
            load.held_bytes += bytes;
        });
    }

    pub fn release(&mut self, caller: &Arc<str>, bytes: usize) {
        self.change(caller, |load| {
            load.held -= 1;
            load.held_bytes -= bytes;
        });
    }

    pub fn start(&mut self, caller: &Arc<str>, lineage: Lineage) {
        self.change(caller, |load| {
            load.running += 1;
            load.parents += usize::from(lineage.may_be_parent);
        });
    }

    pub fn stop(&mut self, caller: &Arc<str>, lineage: Lineage) {
        self.change(caller, |load| {
            load.running -= 1;
            load.parents -= usize::from(lineage.may_be_parent);
        });
    }

    fn change(&mut self, caller: &Arc<str>, change: impl Fn(&mut Load)) {
        change(&mut self.all);
        let own = self.by_caller.entry(caller.clone()).or_default();
        change(own);
        if *own == Load::default() {
            self.by_caller.remove(caller);
        }
    }

    /// The key of the limit whose share the caller's held tasks are past, if any.
    pub fn passed_by(&self, caller: &str, queued: usize, queued_size: usize) -> Option<&'static str> {
        if !self.fits(caller, |load| load.held, queued) {
            return Some("queued");
        }
        (!self.fits(caller, |load| load.held_bytes, queued_size)).then_some("queued_size")
    }

    fn fits(&self, caller: &str, amount: fn(&Load) -> usize, limit: usize) -> bool {
        if amount(&self.all) <= limit {
            return true;
        }
        let own_load = self.of(caller);
        let own = amount(&own_load);
        if own > limit {
            return false;
        }
        // Tasks that ran and then asked can take a caller past the limit. That is held against it alone.
        let others = self.by_caller.values().map(|load| amount(load).min(limit)).sum::<usize>() - own;
        // A caller's only task may take all the room that is left, and not just half.
        is_within_share(own, others, limit) || (own_load.held <= 1 && own + others <= 2 * limit)
    }
}
