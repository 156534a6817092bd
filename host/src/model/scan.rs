//! One step of a reader through the log of events.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::Published;
use super::topic::Filters;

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
    pub const MAX_SCANNED: usize = 1024;
    const MAX_SIZE: usize = 128 << 10;

    pub fn starting(after: u64, first_kept: u64) -> Self {
        let gap = Some(after + 1..first_kept).filter(|gap| !gap.is_empty());
        Self { gap, reached: after.max(first_kept.saturating_sub(1)), ..Self::default() }
    }

    /// Skips the deleted offsets before `offset`, and records them as a gap. Returns false if the scan
    /// already has events and so must end here, since a gap is reported before a scan's events.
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

    /// Takes the next event of the log, or `None` for one that doesn't match. Returns false once full.
    pub fn take(&mut self, offset: u64, event: Option<Arc<Published>>) -> bool {
        self.reached = offset;
        self.size += event.as_ref().map_or(0, |published| published.event.size());
        self.events.extend(event);
        self.size < Self::MAX_SIZE
    }

    /// Of its events together.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Scans a log in memory, which has every event from the offset `first` on.
    pub fn over(log: &VecDeque<Arc<Published>>, first: u64, after: u64, filters: &Filters) -> Self {
        let mut scan = Self::starting(after, first);
        let unread = log.range(log.partition_point(|event| event.offset <= scan.reached)..);
        for event in unread.take(Self::MAX_SCANNED) {
            let wanted = filters.iter().any(|filter| filter.matches(&event.topic));
            if !scan.take(event.offset, wanted.then(|| event.clone())) {
                break;
            }
        }
        scan
    }
}
