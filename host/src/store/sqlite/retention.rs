//! Deletes the finished tasks that are no longer kept, and gives their room back to the disk.

use std::collections::HashMap;

use rusqlite::Connection;

use super::SqliteStore;
use super::columns::{FINISHED, key_of};
use super::disk::{Purpose, pragma};
use super::writer::Batch;
use crate::model::TaskId;
use crate::store::retention::{Amount, Trim};
use crate::store::{Result, Retention};

/// Tasks that are chosen in one read.
const MAX_CHOSEN: usize = 100_000;
/// The most that one commit deletes or moves, so that a sweep never keeps a write waiting long.
const BATCH: Amount = Amount { count: 500, size: 16 << 20 };
const PAGES_PER_BATCH: i64 = 128;

/// What a task counts for: its text, and about what its other columns and its indexes take.
pub const SIZE: &str = "200 + octet_length(work) + coalesce(octet_length(failure), 0) \
                    + (SELECT coalesce(sum(octet_length(body)), 0) FROM entries WHERE task = seq) \
                    + (SELECT coalesce(sum(length(bytes)), 0) FROM pieces \
                       WHERE task = seq AND text NOT IN (SELECT text FROM loose_texts))";

/// As `SIZE`, less the entries and the pieces.
pub fn size_of_head(head: &str, failure: Option<&str>) -> usize {
    200 + head.len() + failure.map_or(0, str::len)
}

struct Chosen {
    seq: i64,
    size: usize,
}

fn count(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<usize> {
    row.get(column).map(|count: i64| count as usize)
}

/// Adds up rows that each give a task's caller and its size.
pub fn amounts_by_caller(mut rows: rusqlite::Rows<'_>) -> rusqlite::Result<HashMap<String, Amount>> {
    let mut amounts: HashMap<String, Amount> = HashMap::new();
    while let Some(row) = rows.next()? {
        let own = amounts.entry(row.get(0)?).or_default();
        own.count += 1;
        own.size += count(row, 1)?;
    }
    Ok(amounts)
}

/// Such a task doesn't expire, since its parent may have yet to ask for its result.
pub fn has_unfinished_parent(db: &Connection, task: &rusqlite::Row<'_>) -> rusqlite::Result<bool> {
    let Some(parent) = task.get_ref("parent_id")?.as_str_or_null()?.and_then(TaskId::parse) else {
        return Ok(false);
    };
    let query = format!("SELECT 1 FROM tasks WHERE seq = ? AND salt = ? AND NOT {FINISHED}");
    db.prepare_cached(&query)?.exists(key_of(parent))
}

fn choose(db: &Connection, retention: Retention, cutoff: i64) -> rusqlite::Result<Vec<Chosen>> {
    let all = db.query_row("SELECT finished, size FROM totals", [], |row| {
        Ok(Amount { count: count(row, 0)?, size: count(row, 1)? })
    })?;
    // To learn who holds what takes a pass over every task, so that is done only past a cap.
    let by_caller = match retention.covers(all) {
        true => HashMap::new(),
        false => {
            let each = format!("SELECT caller, {SIZE} FROM tasks NOT INDEXED WHERE {FINISHED}");
            amounts_by_caller(db.prepare(&each)?.query([])?)?
        }
    };
    let mut trim = Trim::new(retention, by_caller);
    let mut chosen = Vec::new();
    let mut oldest_first = db.prepare(&format!(
        "SELECT seq, caller, {SIZE}, updated_at, parent_id FROM tasks INDEXED BY tasks_by_end \
         WHERE {FINISHED} ORDER BY updated_at"
    ))?;
    let mut rows = oldest_first.query([])?;
    while let Some(row) = rows.next()? {
        let (size, has_expired) = (count(row, 2)?, row.get::<_, i64>(3)? <= cutoff);
        if chosen.len() == MAX_CHOSEN || (trim.is_done() && !has_expired) {
            break;
        }
        let has_expired = has_expired && !has_unfinished_parent(db, row)?;
        if trim.takes(row.get_ref(1)?.as_str()?, size, has_expired) {
            chosen.push(Chosen { seq: row.get(0)?, size });
        }
    }
    Ok(chosen)
}

fn delete(batch: &mut Batch<'_>, tasks: &[Chosen]) -> rusqlite::Result<()> {
    let mut delete = batch.db.prepare_cached("DELETE FROM tasks WHERE seq = ?")?;
    let mut dependents = [
        batch.db.prepare_cached("DELETE FROM entries WHERE task = ?")?,
        batch.db.prepare_cached("DELETE FROM pieces WHERE task = ?")?,
        batch.db.prepare_cached("DELETE FROM webhooks WHERE task = ?")?,
        batch.db.prepare_cached("DELETE FROM outbox WHERE task = ?")?,
        batch.db.prepare_cached("DELETE FROM receipts WHERE task = ?")?,
    ];
    for task in tasks {
        let deleted = delete.execute([task.seq])? as i64;
        for delete_own_rows in &mut dependents {
            delete_own_rows.execute([task.seq])?;
        }
        batch.tasks -= deleted;
        batch.finished -= deleted;
        batch.finished_size -= deleted * task.size as i64;
    }
    Ok(())
}

fn is_mostly_empty(db: &Connection) -> rusqlite::Result<bool> {
    let free = pragma(db, "PRAGMA freelist_count")?;
    let all = pragma(db, "PRAGMA page_count")?;
    // A file that was made without this setting can only use its free pages again.
    let can_shrink = pragma(db, "PRAGMA auto_vacuum")? != 0;
    Ok(can_shrink && free > PAGES_PER_BATCH && free > all / 2)
}

/// Says whether any free page is left.
fn shrink_some(batch: &mut Batch<'_>) -> rusqlite::Result<bool> {
    // The pragma frees one page for each row that is read.
    batch.db.pragma(None, "incremental_vacuum", PAGES_PER_BATCH, |_| Ok(()))?;
    let is_done = pragma(batch.db, "PRAGMA freelist_count")? == 0;
    batch.has_shrunk |= is_done;
    Ok(!is_done)
}

impl SqliteStore {
    pub(super) async fn sweep_tasks(&self, now: u64) -> Result<()> {
        let retention = self.retention;
        let cutoff = self.retention.cutoff(now).cast_signed();
        loop {
            let chosen = self.readers.read(move |db| choose(db, retention, cutoff)).await?;
            let is_all = chosen.len() < MAX_CHOSEN;
            self.delete_tasks(chosen).await?;
            if is_all {
                break;
            }
        }
        if self.readers.read(is_mostly_empty).await? {
            while self.writer.write_for(Purpose::Upkeep, shrink_some).await? {}
        }
        Ok(())
    }

    async fn delete_tasks(&self, chosen: Vec<Chosen>) -> Result<()> {
        let mut chosen = chosen.into_iter().peekable();
        while chosen.peek().is_some() {
            let mut tasks = Vec::new();
            let mut size = 0;
            while let Some(task) = chosen.next_if(|_| tasks.len() < BATCH.count && size < BATCH.size) {
                size += task.size;
                tasks.push(task);
            }
            self.writer.write_for(Purpose::Upkeep, move |batch| delete(batch, &tasks)).await?;
        }
        Ok(())
    }
}
