//! Tasks that a client cancels by the id of its request, not the task's.

use dashmap::DashMap;

use super::Gateway;
use super::live::Order;
use super::watch::Watch;
use crate::cluster::Notice;
use crate::model::{Digest, TaskId};

/// By a key that covers the caller. Two calls that name no session can share one.
#[derive(Default)]
pub struct Calls(DashMap<Digest, Vec<Watch>>);

impl Gateway {
    pub fn list_call(&self, key: Digest, watch: &Watch) {
        self.calls.0.entry(key).or_default().push(watch.clone());
    }

    pub fn unlist_call(&self, key: &Digest, id: TaskId) {
        self.calls.0.remove_if_mut(key, |_, watches| {
            watches.retain(|watch| watch.id() != id);
            watches.is_empty()
        });
    }

    /// Does nothing if the key could mean more than one call. Only one that `is_unique` can be
    /// known not to on other nodes.
    pub fn cancel_call(&self, key: Digest, is_unique: bool) {
        match (self.calls.0.get(&key).as_deref().map(Vec::as_slice), &self.peers) {
            (Some([only]), _) => {
                only.task.order(Order::Cancel);
            }
            (None, Some(peers)) if is_unique => peers.tell_soon(Notice::CancelCall { key: key.to_string() }),
            _ => {}
        }
    }
}
