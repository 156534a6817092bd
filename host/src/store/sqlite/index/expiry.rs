//! Finds the records that a sweep deletes.

use rusqlite::Connection;

use super::{Index, id_in, signed};
use crate::model::TaskId;
use crate::store::retention::Trim;
use crate::store::sqlite::from_json;
use crate::store::sqlite::retention::amounts_by_caller;
use crate::store::{Result, Retention};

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
    /// The tasks in it that stay: unfinished ones, and those of callers who are within their share.
    pub kept: Vec<(TaskId, u64)>,
    pub pieces: Vec<u64>,
    /// Those after it, which would count if the records that beat them went.
    pub losers: Vec<u64>,
}

impl Index {
    pub async fn expired(&self, first: u64, retention: Retention, now: u64) -> Result<Expired> {
        self.readers.read(move |db| find(db, signed(first), retention, signed(retention.cutoff(now)))).await
    }
}

fn find(db: &Connection, first: i64, retention: Retention, cutoff: i64) -> rusqlite::Result<Expired> {
    let mut finished = db.prepare("SELECT caller, size FROM tasks WHERE position >= ? AND state >= 3")?;
    let mut trim = Trim::new(retention, amounts_by_caller(finished.query([first])?)?);
    let mut expired = Expired::default();
    let mut oldest = db.prepare(
        "SELECT position, state, updated_at, pieces, id, caller, size FROM tasks WHERE position >= ? ORDER BY position",
    )?;
    let mut rows = oldest.query([first])?;
    while let Some(row) = rows.next()? {
        let (position, state, time): (i64, i64, i64) = (row.get(0)?, row.get(1)?, row.get(2)?);
        let (is_finished, has_expired) = (state >= 3, time <= cutoff);
        expired.is_cut = expired.finished.len() == MAX_EXPIRED;
        if expired.is_cut || (is_finished && trim.is_done() && !has_expired) {
            break;
        }
        if is_finished && trim.takes(row.get_ref(5)?.as_str()?, row.get::<_, i64>(6)? as usize, has_expired) {
            expired.end = position as u64 + 1;
            expired.finished.push(position as u64);
            expired.pieces.extend(from_json::<Option<Vec<u64>>>(row, 3)?.unwrap_or_default());
        } else {
            expired.kept.push((id_in(row, 4)?, position as u64));
        }
    }
    expired.kept.retain(|(_, position)| *position < expired.end);
    let mut losers = db.prepare("SELECT position FROM losers WHERE position >= ?1 AND ?1 > 0")?;
    let losers = losers.query_map([signed(expired.end)], |row| row.get(0).map(i64::cast_unsigned))?;
    Ok(Expired { losers: losers.collect::<Result<_, _>>()?, ..expired })
}
