//! The places for posts that are under way. A caller may take half of those that the others leave.

use std::sync::Arc;

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::Shares;

pub struct Places {
    /// For a caller that is alone.
    limit: usize,
    taken: Mutex<Shares>,
    freed: Notify,
    /// Each caller's posts queue here, so that a freed place wakes only the first of them.
    lines: DashMap<Arc<str>, Arc<tokio::sync::Mutex<()>>>,
}

pub struct Place<'a> {
    places: &'a Places,
    caller: Arc<str>,
}

impl Places {
    pub fn new(limit: usize) -> Self {
        Self { limit, taken: Mutex::default(), freed: Notify::new(), lines: DashMap::new() }
    }

    pub async fn take(&self, caller: &Arc<str>) -> Place<'_> {
        let line = self.lines.entry(caller.clone()).or_default().clone();
        let _first = line.lock().await;
        loop {
            let freed = self.freed.notified();
            if let Some(place) = self.try_take(caller) {
                return place;
            }
            freed.await;
        }
    }

    fn try_take(&self, caller: &Arc<str>) -> Option<Place<'_>> {
        let mut taken = self.taken.lock();
        taken.has_room_for_one(caller, self.limit).then(|| {
            taken.add(caller, 1);
            Place { places: self, caller: caller.clone() }
        })
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let Self { places, caller } = self;
        places.taken.lock().remove(caller, 1);
        places.lines.remove_if(caller, |_, line| Arc::strong_count(line) == 1);
        places.freed.notify_waiters();
    }
}
