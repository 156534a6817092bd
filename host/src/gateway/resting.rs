//! Ordered streams that have gone idle. They leave memory, but can go on for a month.

use std::sync::Arc;

use super::Result;
use super::notes::Notes;
use super::streams::Note;
use crate::model::now_millis;
use crate::store::Store;

const WEEK_MILLIS: u64 = 7 * 86_400_000;
/// Besides the current one.
const WEEKS_KEPT: u64 = 5;
const SWEEP_BATCH: usize = 10_000;

/// Each is stored under `WEEK/STREAM`, so the oldest sort first.
pub struct Resting(Notes<Note>);

fn this_week() -> u64 {
    now_millis() / WEEK_MILLIS
}

fn key(week: u64, stream: &str) -> String {
    format!("{week:06}/{stream}")
}

impl Resting {
    pub fn new(store: &Arc<dyn Store>) -> Self {
        Self(Notes::new(store, "resting streams"))
    }

    pub async fn put(&self, stream: &str, note: &Note) -> Result<()> {
        self.0.put(&key(this_week(), stream), note).await
    }

    /// The stream as it last was, if `number` goes on with that.
    pub async fn continued_by(&self, stream: &str, number: u64) -> Result<Option<Note>> {
        if number == 1 {
            return Ok(None);
        }
        for weeks_ago in 0..=WEEKS_KEPT {
            if let Some(note) = self.0.get(&key(this_week() - weeks_ago, stream)).await? {
                return Ok(note.is_continued_by(number).then_some(note));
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
