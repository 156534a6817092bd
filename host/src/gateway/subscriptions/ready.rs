//! The events whose turn it is. Each publisher's have places of their own, so that slow events of
//! one hold up no other's.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::backlog::Due;

/// Topics under way at once: of one publisher, and of all.
const PLACES_EACH: usize = 32;
const PLACES: usize = 256;

#[derive(Default)]
pub struct Ready {
    publishers: HashMap<Arc<str>, Line>,
    under_way: usize,
}

#[derive(Default)]
struct Line {
    waiting: VecDeque<Due>,
    under_way: usize,
}

impl Ready {
    pub fn push(&mut self, due: Due) {
        self.publishers.entry(due.event.publisher.clone()).or_default().waiting.push_back(due);
    }

    /// The next of the publisher that has the fewest under way. It holds a place until it is released.
    pub fn take(&mut self) -> Option<Due> {
        let may_start = |line: &&mut Line| !line.waiting.is_empty() && line.under_way < PLACES_EACH;
        let line = self.publishers.values_mut().filter(may_start).min_by_key(|line| line.under_way);
        let line = line.filter(|_| self.under_way < PLACES)?;
        line.under_way += 1;
        self.under_way += 1;
        line.waiting.pop_front()
    }

    pub fn release(&mut self, due: &Due) {
        let Some(line) = self.publishers.get_mut(&due.event.publisher) else { return };
        line.under_way -= 1;
        self.under_way -= 1;
        if line.under_way == 0 && line.waiting.is_empty() {
            self.publishers.remove(&due.event.publisher);
        }
    }
}
