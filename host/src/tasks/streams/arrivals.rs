//! Signals that a numbered task has arrived on this gateway.

use std::hash::{BuildHasher, RandomState};

use tokio::sync::Notify;

const SIGNALS: usize = 1024;

/// Numbers share a fixed set of signals, so nothing has to be cleaned up. A task that is woken by
/// another's signal only looks once more.
pub struct Arrivals {
    signals: Vec<Notify>,
    hasher: RandomState,
}

impl Default for Arrivals {
    fn default() -> Self {
        Self { signals: (0..SIGNALS).map(|_| Notify::new()).collect(), hasher: RandomState::new() }
    }
}

impl Arrivals {
    pub fn of(&self, stream: &str, number: u64) -> &Notify {
        &self.signals[self.hasher.hash_one((stream, number)) as usize % SIGNALS]
    }
}
