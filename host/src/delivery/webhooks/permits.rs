//! The permits for posts that are under way. A caller may take half of those that the others leave.

use std::sync::Arc;

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::Shares;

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
}

impl Permits {
    pub fn new(limit: usize) -> Self {
        Self { limit, taken: Mutex::default(), freed: Notify::new(), queues: DashMap::new() }
    }

    pub async fn take(&self, caller: &Arc<str>) -> Permit<'_> {
        let queue = self.queues.entry(caller.clone()).or_default().clone();
        let _first = queue.lock().await;
        loop {
            let freed = self.freed.notified();
            if let Some(permit) = self.try_take(caller) {
                return permit;
            }
            freed.await;
        }
    }

    fn try_take(&self, caller: &Arc<str>) -> Option<Permit<'_>> {
        let mut taken = self.taken.lock();
        taken.has_room_for_one(caller, self.limit).then(|| {
            taken.add(caller, 1);
            Permit { permits: self, caller: caller.clone() }
        })
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let Self { permits, caller } = self;
        permits.taken.lock().remove(caller, 1);
        permits.queues.remove_if(caller, |_, queue| Arc::strong_count(queue) == 1);
        permits.freed.notify_waiters();
    }
}
