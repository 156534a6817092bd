//! Ordered streams that have gone idle. The sweep no longer looks at them, but each can go on for a month.

use super::Stream;
use crate::error::Result;
use crate::model::now_millis;
use crate::store::{Metadata, StateStore};

const WEEK_MILLIS: u64 = 7 * 86_400_000;
/// Besides the current one.
const WEEKS_KEPT: u64 = 5;
const SWEEP_BATCH: usize = 10_000;

/// Each is stored under `WEEK/STREAM`, so the oldest sort first.
pub struct IdleStreams<'a>(Metadata<'a, Stream>);

fn this_week() -> u64 {
    now_millis() / WEEK_MILLIS
}

fn key(week: u64, stream: &str) -> String {
    format!("{week:06}/{stream}")
}

impl<'a> IdleStreams<'a> {
    pub fn new(store: &'a dyn StateStore) -> Self {
        Self(Metadata::new(store, "resting streams"))
    }

    pub async fn put(&self, name: &str, stream: &Stream) -> Result<()> {
        Ok(self.0.put(&key(this_week(), name), stream).await?)
    }

    /// The stream as it last was, if `number` goes on with that.
    pub async fn continued_by(&self, name: &str, number: u64) -> Result<Option<Stream>> {
        if number == 1 {
            return Ok(None);
        }
        for weeks_ago in 0..=WEEKS_KEPT {
            if let Some(stream) = self.0.get(&key(this_week() - weeks_ago, name)).await? {
                return Ok(stream.is_continued_by(number).then_some(stream));
            }
        }
        Ok(None)
    }

    pub async fn sweep(&self) -> Result<()> {
        let first_kept = key(this_week() - WEEKS_KEPT, "");
        for expired in self.0.keys("", SWEEP_BATCH).await?.iter().take_while(|key| **key < first_kept) {
            self.0.delete(expired).await?;
        }
        Ok(())
    }
}
