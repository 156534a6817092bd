//! Keeps a part of a sized stream free for the writes that end tasks, which lead to more room.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::unavailable;
use crate::store::Result;

/// New work leaves one part in this many free.
const KEPT_FREE: u64 = 4;

pub struct Room {
    /// Absent for a stream with no limit.
    capacity: Option<u64>,
    /// As NATS last said, and what this node has sent since.
    used: AtomicU64,
}

impl Room {
    pub fn of(max_bytes: i64) -> Self {
        Self { capacity: u64::try_from(max_bytes).ok().filter(|bytes| *bytes > 0), used: AtomicU64::new(0) }
    }

    pub fn measured(&self, bytes: u64) {
        self.used.store(bytes, Relaxed);
    }

    pub fn take(&self, bytes: usize) {
        self.used.fetch_add(bytes as u64, Relaxed);
    }

    /// Whether new work may be stored.
    pub fn check(&self) -> Result<()> {
        match self.capacity {
            Some(capacity) if self.used.load(Relaxed) > capacity - capacity / KEPT_FREE => {
                Err(unavailable("its stream of tasks is full, until tasks end and expire"))
            }
            _ => Ok(()),
        }
    }
}
