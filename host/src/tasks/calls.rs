//! Tasks that a client cancels by the id of its request, not the task's.

use dashmap::DashMap;

use super::{Order, Tasks, Watch};
use crate::model::{Digest, TaskId};

/// By a key that covers the caller. Two calls that name no session can share one.
#[derive(Default)]
pub struct Calls(DashMap<Digest, Vec<Watch>>);

impl Tasks {
    pub fn list_call(&self, key: Digest, watch: &Watch) {
        self.calls.0.entry(key).or_default().push(watch.clone());
    }

    pub fn unlist_call(&self, key: &Digest, id: TaskId) {
        self.calls.0.remove_if_mut(key, |_, watches| {
            watches.retain(|watch| watch.id() != id);
            watches.is_empty()
        });
    }

    /// Does nothing if the key could mean more than one call. Only a key that `is_unique` is passed
    /// on to other nodes, since none can tell how many calls the others have.
    pub fn cancel_call(&self, key: Digest, is_unique: bool) {
        match self.calls.0.get(&key).as_deref().map(Vec::as_slice) {
            Some([only]) => {
                only.task().order(Order::Cancel);
            }
            None if is_unique => self.services.coordinator.cancel_call(key),
            _ => {}
        }
    }
}
