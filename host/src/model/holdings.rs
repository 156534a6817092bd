//! Each caller's finished tasks or events, oldest first, and who holds the most.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;

use super::Shares;

pub struct Holdings<T> {
    /// Each with its size.
    by_caller: HashMap<Arc<str>, VecDeque<(T, usize)>>,
    counts: Shares,
    sizes: Shares,
}

impl<T> Default for Holdings<T> {
    fn default() -> Self {
        Self { by_caller: HashMap::default(), counts: Shares::default(), sizes: Shares::default() }
    }
}

impl<T> Holdings<T> {
    pub fn counts(&self) -> &Shares {
        &self.counts
    }

    pub fn sizes(&self) -> &Shares {
        &self.sizes
    }

    pub fn push(&mut self, caller: &Arc<str>, item: T, size: usize) {
        self.by_caller.entry(caller.clone()).or_default().push_back((item, size));
        self.counts.add(caller, 1);
        self.sizes.add(caller, size);
    }

    /// Removes the caller's oldest item, if `should_remove` returns true for it.
    pub fn pop_if(&mut self, caller: &Arc<str>, should_remove: impl FnOnce(&T) -> bool) -> Option<T> {
        let own = self.by_caller.get_mut(caller)?;
        let (item, size) = own.pop_front_if(|(item, _)| should_remove(item))?;
        if own.is_empty() {
            self.by_caller.remove(caller);
        }
        self.counts.remove(caller, 1);
        self.sizes.remove(caller, size);
        Some(item)
    }
}
