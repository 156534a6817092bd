//! Events in memory.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;

use super::MemoryStore;
use crate::model::Published;
use crate::store::{EventStore, Filters, Result, Scan};

#[derive(Default)]
pub struct Log {
    events: VecDeque<Arc<Published>>,
    deleted: u64,
    size: usize,
}

impl Log {
    fn delete_while(&mut self, stale: impl Fn(&Published, usize) -> bool) -> Range<u64> {
        while let Some(oldest) = self.events.pop_front_if(|oldest| stale(oldest, self.size)) {
            self.size -= oldest.event.size();
            self.deleted += 1;
        }
        self.deleted + 1..self.deleted + 1 + self.events.len() as u64
    }
}

#[async_trait]
impl EventStore for MemoryStore {
    async fn append_events(&self, events: Vec<Arc<Published>>, max_size: usize) -> Result<Range<u64>> {
        let (mut log, new) = (self.events.lock(), events.first().map_or(u64::MAX, |first| first.offset));
        log.size += events.iter().map(|published| published.event.size()).sum::<usize>();
        log.events.extend(events);
        Ok(log.delete_while(|oldest, size| size > max_size && oldest.offset < new))
    }

    async fn expire_events(&self, time: u64) -> Result<Range<u64>> {
        Ok(self.events.lock().delete_while(|oldest, _| oldest.time < time))
    }

    async fn scan_events(&self, after: u64, filters: Filters) -> Result<Scan> {
        let log = self.events.lock();
        Ok(Scan::over(&log.events, log.deleted + 1, after, &filters))
    }
}
