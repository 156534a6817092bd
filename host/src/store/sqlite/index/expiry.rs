//! Finds the records that a sweep deletes.

use rusqlite::Connection;

use super::Index;
use crate::model::{State, TaskId};
use crate::store::retention::Trim;
use crate::store::sqlite::columns::{FINISHED, id_in, signed};
use crate::store::sqlite::from_json;
use crate::store::sqlite::retention::{amounts_by_caller, has_unfinished_parent};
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
    /// The finished tasks in it that have entries.
    pub with_entries: Vec<TaskId>,
}

impl Index {
    pub async fn expired(&self, first: u64, retention: Retention, now: u64) -> Result<Expired> {
        self.readers.read(move |db| find(db, signed(first), retention, signed(retention.cutoff(now)))).await
    }
}

fn find(db: &Connection, first: i64, retention: Retention, cutoff: i64) -> rusqlite::Result<Expired> {
    let sizes = format!("SELECT caller, size FROM tasks WHERE +position >= ? AND +{FINISHED}");
    let mut trim = Trim::new(retention, amounts_by_caller(db.prepare(&sizes)?.query([first])?)?);
    let mut expired = Expired::default();
    let mut oldest = db.prepare("SELECT * FROM tasks WHERE position >= ? ORDER BY position")?;
    let mut rows = oldest.query([first])?;
    while let Some(row) = rows.next()? {
        let position = row.get::<_, i64>("position")?.cast_unsigned();
        let is_finished = row.get::<_, State>("state")?.is_final();
        let has_expired = row.get::<_, i64>("updated_at")? <= cutoff;
        expired.is_cut = expired.finished.len() == MAX_EXPIRED;
        if expired.is_cut || (is_finished && trim.is_done() && !has_expired) {
            break;
        }
        let has_expired = has_expired && !has_unfinished_parent(db, row)?;
        let size = row.get::<_, i64>("size")? as usize;
        if !is_finished || !trim.takes(row.get_ref("caller")?.as_str()?, size, has_expired) {
            expired.kept.push((id_in(row)?, position));
            continue;
        }
        expired.end = position + 1;
        expired.finished.push(position);
        let pieces: Option<Vec<u64>> = from_json(row, row.as_ref().column_index("pieces")?)?;
        expired.pieces.extend(pieces.unwrap_or_default());
        if row.get("has_entries")? {
            expired.with_entries.push(id_in(row)?);
        }
    }
    expired.kept.retain(|(_, position)| *position < expired.end);
    Ok(expired)
}
