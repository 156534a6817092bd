//! Finds the records that a sweep deletes.

use rusqlite::Connection;

use super::{Index, id_in, signed};
use crate::model::TaskId;
use crate::store::Result;
use crate::store::sqlite::from_json;

/// Tasks in one step of a sweep.
const MAX_EXPIRED: usize = 100_000;

/// The start of the stream, up to the last task that is no longer kept.
#[derive(Default)]
pub struct Expired {
    pub end: u64,
    /// Whether more have expired after it.
    pub is_cut: bool,
    /// The positions of tasks' current records in it, in order.
    pub finished: Vec<u64>,
    pub unfinished: Vec<(TaskId, u64)>,
    pub pieces: Vec<u64>,
    /// Those after it, which would count if the records that beat them went.
    pub losers: Vec<u64>,
}

impl Index {
    pub async fn expired(&self, first: u64, cutoff: u64, max_finished: usize) -> Result<Expired> {
        self.readers.read(move |db| find(db, signed(first), signed(cutoff), max_finished)).await
    }
}

fn find(db: &Connection, first: i64, cutoff: i64, max_finished: usize) -> rusqlite::Result<Expired> {
    let count = "SELECT count(*) FROM tasks WHERE position >= ? AND state >= 3";
    let finished: i64 = db.query_row(count, [first], |row| row.get(0))?;
    let (mut excess, mut expired) = (finished - max_finished as i64, Expired::default());
    let mut oldest = db.prepare(
        "SELECT position, state, updated_at, pieces, id FROM tasks WHERE position >= ? ORDER BY position",
    )?;
    let mut rows = oldest.query([first])?;
    while let Some(row) = rows.next()? {
        let (position, state, time): (i64, i64, i64) = (row.get(0)?, row.get(1)?, row.get(2)?);
        if state < 3 {
            expired.unfinished.push((id_in(row, 4)?, position as u64));
        } else if expired.finished.len() == MAX_EXPIRED {
            expired.is_cut = true;
            break;
        } else if excess > 0 || time <= cutoff {
            (excess, expired.end) = (excess - 1, position as u64 + 1);
            expired.finished.push(position as u64);
            expired.pieces.extend(from_json::<Option<Vec<u64>>>(row, 3)?.unwrap_or_default());
        } else {
            break;
        }
    }
    expired.unfinished.retain(|(_, position)| *position < expired.end);
    let mut losers = db.prepare("SELECT position FROM losers WHERE position >= ?1 AND ?1 > 0")?;
    let losers = losers.query_map([signed(expired.end)], |row| row.get(0).map(i64::cast_unsigned))?;
    Ok(Expired { losers: losers.collect::<Result<_, _>>()?, ..expired })
}
