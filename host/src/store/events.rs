//! The log of events.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;

use super::Result;
use crate::model::topic::Filters;
use crate::model::{Published, Scan};

/// One log for all topics. Each call that deletes returns the span of the offsets that are still kept.
#[async_trait]
pub trait EventStore: Send + Sync {
    /// The log's first offset ever. A new log starts above every offset that an earlier one gave, so
    /// that a reader's offset in that one can be told from an offset in this.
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
