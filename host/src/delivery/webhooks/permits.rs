//! The permits for posts that are under way, or for their bytes. A caller may take half of those that
//! the others leave.

use std::sync::Arc;

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::{Shares, is_within_share};

pub struct Permits {
    /// For a caller that is alone.
    limit: usize,
    taken: Mutex<Shares>,
    freed: Notify,
    /// Each caller's posts queue here, so that a freed permit wakes only the first of them.
    queues: DashMap<Arc<str>, Arc<tokio::sync::Mutex<()>>>,
}

pub struct Permit<'a> {
    permits: &'a Permits,
    caller: Arc<str>,
    count: usize,
}

impl Permits {
    pub fn new(limit: usize) -> Self {
        Self { limit, taken: Mutex::default(), freed: Notify::new(), queues: DashMap::new() }
    }

    /// No more than half of the limit is asked for, so that a newcomer always finds room.
    pub async fn take(&self, caller: &Arc<str>, count: usize) -> Permit<'_> {
        let count = count.min(self.limit / 2);
        let queue = self.queues.entry(caller.clone()).or_default().clone();
        let _first = queue.lock().await;
        loop {
            let freed = self.freed.notified();
            if let Some(permit) = self.try_take(caller, count) {
                return permit;
            }
            freed.await;
        }
    }

    fn try_take(&self, caller: &Arc<str>, count: usize) -> Option<Permit<'_>> {
        let mut taken = self.taken.lock();
        let own = taken.of(caller);
        is_within_share(own + count, taken.total() - own, self.limit).then(|| {
            taken.add(caller, count);
            Permit { permits: self, caller: caller.clone(), count }
        })
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let Self { permits, caller, count } = self;
        permits.taken.lock().remove(caller, *count);
        permits.queues.remove_if(caller, |_, queue| Arc::strong_count(queue) == 1);
        permits.freed.notify_waiters();
    }
}
