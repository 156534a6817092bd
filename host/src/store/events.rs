//! The log of events, and a reader's steps through it.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;

use super::Result;
use crate::model::{Published, topic};

/// One log for all topics. Each call that deletes returns the span of the offsets that are still kept.
#[async_trait]
pub trait EventStore: Send + Sync {
    /// The log's first offset ever. A new log starts above every offset that an earlier one gave, so
    /// that a reader's place in that one can be told from a place in this.
    async fn origin(&self) -> Result<u64>;

    async fn event(&self, offset: u64) -> Result<Option<Arc<Published>>>;

    /// `events` have the next offsets. While the log is larger than `max_size`, the publisher that has
    /// the most in it loses its oldest.
    async fn append_events(&self, events: Vec<Arc<Published>>, max_size: usize) -> Result<Range<u64>>;

    /// Deletes the events that were published before `time`.
    async fn expire_events(&self, time: u64) -> Result<Range<u64>>;

    /// Looks through some of the events that follow `after`.
    async fn scan_events(&self, after: u64, filters: Filters) -> Result<Scan>;
}

pub type Filters = Arc<[topic::Filter]>;

/// One step of a reader through the log.
#[derive(Debug, Default)]
pub struct Scan {
    /// Offsets that the reader needed next, but that are no longer kept.
    pub gap: Option<Range<u64>>,
    pub events: Vec<Arc<Published>>,
    /// The last offset that was looked at.
    pub reached: u64,
    size: usize,
}

impl Scan {
    /// These bound the time that one step takes, and what a stalled reader holds.
    pub const MAX_LOOKED_AT: usize = 1024;
    const MAX_SIZE: usize = 128 << 10;

    pub fn starting(after: u64, first_kept: u64) -> Self {
        let gap = Some(after + 1..first_kept).filter(|gap| !gap.is_empty());
        Self { gap, reached: after.max(first_kept.saturating_sub(1)), ..Self::default() }
    }

    /// Goes on to `offset`, past any that were deleted. Says no if the step must end first, since a
    /// gap comes before a step's events.
    pub fn advance_to(&mut self, offset: u64) -> bool {
        let missing = self.reached + 1..offset;
        if missing.is_empty() {
            return true;
        }
        if !self.events.is_empty() {
            return false;
        }
        self.gap = Some(self.gap.as_ref().map_or(missing.start, |gap| gap.start)..offset);
        self.reached = offset - 1;
        true
    }

    /// Takes the next event of the log, or `None` for one that doesn't match. Says whether to go on.
    pub fn take(&mut self, offset: u64, event: Option<Arc<Published>>) -> bool {
        self.reached = offset;
        self.size += event.as_ref().map_or(0, |published| published.event.size());
        self.events.extend(event);
        self.size < Self::MAX_SIZE
    }

    /// Scans a log in memory, which has every event from the offset `first` on.
    pub fn over(log: &VecDeque<Arc<Published>>, first: u64, after: u64, filters: &Filters) -> Self {
        let mut scan = Self::starting(after, first);
        let unread = log.range(log.partition_point(|event| event.offset <= scan.reached)..);
        for event in unread.take(Self::MAX_LOOKED_AT) {
            let wanted = filters.iter().any(|filter| filter.matches(&event.topic));
            if !scan.take(event.offset, wanted.then(|| event.clone())) {
                break;
            }
        }
        scan
    }
}
