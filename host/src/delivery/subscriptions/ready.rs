//! The events whose turn it is. Each publisher's have permits of their own, so that slow events of
//! one hold up no other's.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::backlog::Due;

/// Topics under way at once: of one publisher, and of all.
const MAX_PER_PUBLISHER: usize = 32;
const MAX_UNDER_WAY: usize = 256;

#[derive(Default)]
pub struct Ready {
    publishers: HashMap<Arc<str>, Queue>,
    under_way: usize,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Due>,
    under_way: usize,
}

impl Ready {
    pub fn push(&mut self, due: Due) {
        self.publishers.entry(due.event.publisher.clone()).or_default().waiting.push_back(due);
    }

    /// The next of the publisher that has the fewest under way. It holds a permit until it is released.
    pub fn take(&mut self) -> Option<Due> {
        let may_start = |queue: &&mut Queue| !queue.waiting.is_empty() && queue.under_way < MAX_PER_PUBLISHER;
        let queue = self.publishers.values_mut().filter(may_start).min_by_key(|queue| queue.under_way);
        let queue = queue.filter(|_| self.under_way < MAX_UNDER_WAY)?;
        queue.under_way += 1;
        self.under_way += 1;
        queue.waiting.pop_front()
    }

    pub fn release(&mut self, due: &Due) {
        let Some(queue) = self.publishers.get_mut(&due.event.publisher) else { return };
        queue.under_way -= 1;
        self.under_way -= 1;
        if queue.under_way == 0 && queue.waiting.is_empty() {
            self.publishers.remove(&due.event.publisher);
        }
    }
}
