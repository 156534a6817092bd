//! The kinds of receiver that events are delivered to, one to a file. Order, offsets, retries and dead
//! letters are the same for all, and are in `subscriptions/`.

mod agent;
mod broker;
mod http;

use std::sync::Arc;

use async_trait::async_trait;

use super::Shared;
use super::retry::Refusal;
use crate::model::topic::Filters;
use crate::model::{Caller, Published};

/// Gives the sinks of one kind that the settings and the agents call for now.
type Kind = fn(&Shared) -> Vec<Arc<dyn Sink>>;

const KINDS: &[Kind] = &[agent::all, broker::all, http::all];

pub(super) fn all(shared: &Shared) -> impl Iterator<Item = Arc<dyn Sink>> {
    KINDS.iter().flat_map(|kind| kind(shared))
}

#[async_trait]
pub trait Sink: Send + Sync {
    /// Its dead letters go to `skep.dead.NAME`.
    fn name(&self) -> &str;

    /// Its offset is stored under this. That outlasts it, so that one which comes back catches up.
    fn key(&self) -> String {
        format!("sink:{}", self.name())
    }

    fn filters(&self) -> Filters;

    /// Any text that changes when its settings do. It is then replaced, and goes on from its offset.
    fn version(&self) -> String;

    /// Whether the caller may see its dead letters, and send them again.
    fn is_managed_by(&self, caller: &Caller) -> bool {
        caller.is_admin()
    }

    /// Whether what it is sent can lead to more events, and so to a loop.
    fn may_loop(&self) -> bool {
        false
    }

    /// Told how many of its events wait, whenever that may have changed.
    fn note_backlog(&self, _events: usize) {}

    /// One try. `failures` counts the tries of this event that have failed.
    async fn send(&self, event: &Published, failures: usize) -> Result<(), Refusal>;
}
