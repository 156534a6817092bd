//! How large each stream may grow.

use async_nats::jetstream::stream::{Config, DiscardPolicy};

use super::Link;
use crate::config::Size;
use crate::store::Retention;

/// Until the sweep, a task that queued has this many records in the stream.
const RECORDS_PER_TASK: usize = 3;
const STATE: usize = 1 << 30;
const KEYS: usize = 128 << 20;

pub struct Sizes {
    pub retention: Retention,
    pub events: usize,
    /// For an account that wants a size for every stream: the part of the usual sizes that it has room for.
    scale: Option<f64>,
}

impl Sizes {
    /// As asked for, or smaller if the account needs that. Every node comes to the same answer.
    pub async fn fitting(link: &Link, retention: Retention, events: Size) -> anyhow::Result<Self> {
        let mut sizes = Self { retention, events: events.0, scale: None };
        let Some((room, largest)) = link.required_limits().await? else { return Ok(sizes) };
        let records = RECORDS_PER_TASK * retention.max_size;
        let wanted = [records, records, STATE, KEYS, events.0];
        // A quarter is left for whatever else uses the account.
        let to_fit_together = 0.75 * room / wanted.iter().sum::<usize>() as f64;
        let to_fit_alone = largest / wanted.into_iter().max().unwrap_or(STATE) as f64;
        sizes.scale = Some(to_fit_together.min(to_fit_alone).min(1.0));
        sizes.retention.max_size = sizes.scaled(retention.max_size);
        sizes.events = sizes.scaled(events.0);
        if sizes.events < events.0 {
            let tasks = Size(sizes.retention.max_size);
            let events = Size(sizes.events);
            tracing::warn!(
                "to fit in the NATS account, skep keeps {tasks} of finished tasks and {events} of events"
            );
        }
        Ok(sizes)
    }

    /// The bytes that waiting tasks may hold, of the `wanted`, so that they can't fill their stream.
    pub fn queued_size(&self, wanted: Size) -> Size {
        self.scale.map_or(wanted, |_| Size(wanted.0.min(self.retention.max_size / 2)))
    }

    /// The bytes that agents' earlier files may hold. They share a stream with large tasks.
    pub(super) fn versions(&self) -> usize {
        self.scale.map_or(STATE, |_| self.retention.max_size / 4)
    }

    fn scaled(&self, bytes: usize) -> usize {
        self.scale.map_or(bytes, |scale| (bytes as f64 * scale) as usize)
    }

    /// A full stream refuses writes, since its oldest messages may be of tasks that are still running.
    fn limited_to(&self, bytes: usize) -> Config {
        match self.scale {
            Some(_) => Config { max_bytes: bytes as i64, discard: DiscardPolicy::New, ..Config::default() },
            None => Config::default(),
        }
    }

    pub(super) fn records(&self) -> Config {
        self.limited_to(RECORDS_PER_TASK * self.retention.max_size)
    }

    pub(super) fn state(&self) -> Config {
        self.limited_to(self.scaled(STATE))
    }

    pub(super) fn keys(&self) -> Config {
        self.limited_to(self.scaled(KEYS))
    }
}
