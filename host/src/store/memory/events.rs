//! Events in memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;

use super::MemoryStore;
use crate::model::topic::Filters;
use crate::model::{Holdings, Published, Scan, now_millis};
use crate::store::{EventStore, Result};

pub struct Log {
    events: BTreeMap<u64, Arc<Published>>,
    offsets: Holdings<u64>,
    origin: u64,
    next: u64,
}

impl Log {
    pub fn starting_now() -> Self {
        let origin = now_millis() * 1000;
        Self { events: BTreeMap::new(), offsets: Holdings::default(), origin, next: origin }
    }

    fn kept(&self) -> Range<u64> {
        self.events.keys().next().copied().unwrap_or(self.next)..self.next
    }

    /// Deletes the owner's oldest event if it comes before `end`, and says whether it did.
    fn delete_oldest(&mut self, owner: &Arc<str>, end: u64) -> bool {
        let offset = self.offsets.pop_if(owner, |offset| *offset < end);
        offset.and_then(|offset| self.events.remove(&offset)).is_some()
    }
}

#[async_trait]
impl EventStore for MemoryStore {
    async fn origin(&self) -> Result<u64> {
        Ok(self.events.lock().origin)
    }

    async fn event(&self, offset: u64) -> Result<Option<Arc<Published>>> {
        Ok(self.events.lock().events.get(&offset).cloned())
    }

    async fn append_events(&self, events: Vec<Arc<Published>>, max_size: usize) -> Result<Range<u64>> {
        let mut log = self.events.lock();
        let first_new = log.next;
        for published in events {
            log.offsets.push(&published.owner(), published.offset, published.event.size());
            log.next = published.offset + 1;
            log.events.insert(published.offset, published);
        }
        while log.offsets.sizes().total() > max_size {
            let largest = log.offsets.sizes().largest_first().next().cloned().unwrap_or_default();
            if !log.delete_oldest(&largest, first_new) {
                break;
            }
        }
        Ok(log.kept())
    }

    async fn expire_events(&self, time: u64) -> Result<Range<u64>> {
        let mut log = self.events.lock();
        while let Some(oldest) = log.events.values().next().filter(|oldest| oldest.time < time).cloned()
            && log.delete_oldest(&oldest.owner(), u64::MAX)
        {}
        Ok(log.kept())
    }

    async fn scan_events(&self, after: u64, filters: Filters) -> Result<Scan> {
        let log = self.events.lock();
        let mut scan = Scan::starting(after, log.kept().start);
        for (&offset, event) in log.events.range(scan.reached + 1..).take(Scan::MAX_SCANNED) {
            let wanted = filters.iter().any(|filter| filter.matches(&event.topic));
            if !scan.advance_to(offset) || !scan.take(offset, wanted.then(|| event.clone())) {
                break;
            }
        }
        Ok(scan)
    }
}
