//! Which finished tasks are kept. Past a cap, the callers who hold the most lose their oldest.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::Notify;

use crate::config::{Size, Tasks};
use crate::model::fair_level;

/// Between two sweeps, the tasks can pass `max_size` by about one part in this many.
const OVERSHOOT: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub ttl: Duration,
    pub max_finished: usize,
    pub max_size: usize,
}

impl Retention {
    pub fn in_memory(settings: &Tasks) -> Self {
        Self::new(settings, Duration::from_secs(300), 100_000, Size::mib(512))
    }

    pub fn durable(settings: &Tasks) -> Self {
        Self::new(settings, Duration::from_secs(24 * 3600), 1_000_000, Size::mib(1024))
    }

    /// As `settings` say, with a store's own defaults where they are silent.
    fn new(settings: &Tasks, ttl: Duration, max_finished: u32, max_size: Size) -> Self {
        Self {
            ttl: settings.ttl.map_or(ttl, |ttl| ttl.0),
            max_finished: settings.max_finished.unwrap_or(max_finished) as usize,
            max_size: settings.max_size.unwrap_or(max_size).0,
        }
    }

    /// Tasks that ended at this time or before have expired.
    pub(super) fn cutoff(&self, now: u64) -> u64 {
        now.saturating_sub(self.ttl.as_millis() as u64)
    }

    pub(super) fn covers(&self, all: Amount) -> bool {
        all.count <= self.max_finished && all.size <= self.max_size
    }
}

/// Of finished tasks.
#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub count: usize,
    pub size: usize,
}

/// Chooses the tasks that go past a cap, from those that it is shown oldest first.
pub struct Trim {
    retention: Retention,
    by_caller: HashMap<String, Amount>,
    all: Amount,
    /// A caller that holds no more than this loses nothing.
    level: Amount,
}

impl Trim {
    pub fn new(retention: Retention, by_caller: HashMap<String, Amount>) -> Self {
        let (counts, sizes): (Vec<_>, Vec<_>) = by_caller.values().map(|own| (own.count, own.size)).unzip();
        let all = Amount { count: counts.iter().sum(), size: sizes.iter().sum() };
        let level = Amount {
            count: fair_level(counts, retention.max_finished),
            size: fair_level(sizes, retention.max_size),
        };
        Self { retention, by_caller, all, level }
    }

    pub fn is_done(&self) -> bool {
        self.retention.covers(self.all)
    }

    /// Says whether this task goes, as one that `has_expired` always does.
    pub fn takes(&mut self, caller: &str, size: usize, has_expired: bool) -> bool {
        let Some(own) = self.by_caller.get_mut(caller) else { return has_expired };
        let Retention { max_finished, max_size, .. } = self.retention;
        let has_too_many = self.all.count > max_finished && own.count > self.level.count;
        // A caller's latest result is the one that it is about to read, so it may stay though it is large.
        let allowed = if own.count == 1 { 2 * max_size } else { max_size };
        let has_too_much = self.all.size > allowed && own.size > self.level.size;
        let goes = has_expired || has_too_many || has_too_much;
        if goes {
            for amount in [own, &mut self.all] {
                amount.count -= 1;
                amount.size -= size;
            }
        }
        goes
    }
}

/// Calls for a sweep when much has been stored since the last call, so that the cap holds in a burst.
#[derive(Default)]
pub struct Growth {
    step: usize,
    bytes: AtomicUsize,
    grown: Notify,
}

impl Growth {
    pub fn new(retention: Retention) -> Self {
        Self { step: retention.max_size / OVERSHOOT, bytes: AtomicUsize::new(0), grown: Notify::new() }
    }

    pub fn add(&self, bytes: usize) {
        if self.bytes.fetch_add(bytes, Relaxed) + bytes > self.step {
            self.bytes.store(0, Relaxed);
            self.grown.notify_one();
        }
    }

    pub async fn wait(&self) {
        self.grown.notified().await;
    }
}
