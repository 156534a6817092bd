//! Tasks: their heads in the `tasks` table, their `entries`, and the changes that are still in the log.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Row};

use super::change::Change;
use super::columns::{SUMMARY, SUMMARY_COUNT, UNFINISHED, key_of, summary};
use super::disk::Purpose;
use super::list::{self, Table};
use super::log::{Logged, MAX_LOGGED};
use super::pieces::{self, PIECE};
use super::{SqliteStore, state};
use crate::model::{Changed, Entry, Page, Record, StateEffect, TaskId, TaskQuery, TaskWrite, Work};
use crate::store::{MIN_SHARED, Result, TaskStore};

fn select_heads(source: &str) -> String {
    format!("SELECT {SUMMARY}, revision, work FROM tasks {source}")
}

/// From a row of [`select_heads`], and its entries.
fn record(db: &Connection, row: &Row<'_>) -> rusqlite::Result<Arc<Record>> {
    let summary = summary(row)?;
    let mut work: Work = pieces::read(db, summary.id, row, SUMMARY_COUNT + 1)?;
    if work.entries > 0 {
        let mut query = db.prepare_cached("SELECT body FROM entries WHERE task = ? ORDER BY number")?;
        let mut entries = query.query([key_of(summary.id)[0]])?;
        for _ in 0..work.entries {
            let entry = entries.next()?.ok_or(rusqlite::Error::InvalidQuery)?;
            pieces::read::<Entry>(db, summary.id, entry, 0)?.apply_to(&mut work);
        }
    }
    Ok(Arc::new(Record { summary, revision: row.get(SUMMARY_COUNT)?, work }))
}

/// The task as the tables have it.
pub fn read(db: &Connection, id: TaskId) -> rusqlite::Result<Option<Arc<Record>>> {
    let mut query = db.prepare_cached(&select_heads("WHERE seq = ? AND salt = ?"))?;
    query.query_row(key_of(id), |row| record(db, row)).optional()
}

/// A large record may not, since it would stay in memory for as long as its change is in the log.
fn may_be_logged(write: &TaskWrite) -> bool {
    !write.adds_to_outbox() && write.record.size() < MIN_SHARED
}

impl SqliteStore {
    /// Writes to the tables rather than to the log. Says whether the change was new.
    async fn put_in_tables(
        &self,
        mut change: Change,
        adds_to_outbox: bool,
        purpose: Purpose,
    ) -> Result<bool> {
        let id = change.summary.id;
        for text in change.texts_mut().filter(|text| text.get().len() > PIECE) {
            self.put_pieces(id, text, purpose).await?;
        }
        let written = self.writer.write_sized(purpose, change.size(), move |batch| {
            batch.bring_up_to_date(id)?;
            let is_new = change.apply(batch)?;
            if adds_to_outbox && is_new == Ok(true) {
                batch
                    .db
                    .prepare_cached("INSERT OR IGNORE INTO outbox VALUES (?)")?
                    .execute([key_of(id)[0]])?;
            }
            Ok(is_new)
        });
        written.await?
    }
}

#[async_trait]
impl TaskStore for SqliteStore {
    async fn put_task(&self, write: TaskWrite) -> Result<()> {
        let purpose = if write.record.revision == 1 { Purpose::NewWork } else { Purpose::Upkeep };
        let change = Change::of(&write)?;
        let size = change.size();
        if size <= MAX_LOGGED && may_be_logged(&write) {
            let logged = Logged::new(change, write.record);
            return self.writer.write_for(purpose, move |batch| batch.append(&logged)).await?;
        }
        let id = change.summary.id;
        let is_new = Box::pin(self.put_in_tables(change, write.adds_to_outbox(), purpose)).await;
        if size > PIECE && is_new != Ok(true) {
            // If this fails too, they go at the next start.
            let _ = self
                .writer
                .write_for(Purpose::Upkeep, move |batch| pieces::delete_loose(batch.db, Some(id)))
                .await;
        }
        is_new.map(drop)
    }

    async fn put_task_with_effect(&self, write: TaskWrite, effect: Arc<StateEffect>) -> Option<Changed> {
        // Large writes must queue, and may need pieces.
        let value_size = effect.change.value.as_ref().map_or(0, Vec::len);
        if write.added_size() + value_size > MAX_LOGGED || write.adds_to_outbox() {
            return None;
        }
        let change = Change::of(&write).ok().filter(|change| change.size() <= MAX_LOGGED)?;
        let goes_to_log = may_be_logged(&write);
        let logged = Logged::new(change, write.record);
        let written = self.writer.write(move |batch| {
            let is_stored = if goes_to_log {
                batch.append(&logged)?.is_ok()
            } else {
                batch.bring_up_to_date(logged.summary().id)?;
                logged.change.apply(batch)?.is_ok()
            };
            is_stored.then(|| state::apply_new(batch.db, &effect)).transpose()
        });
        written.await.ok()?
    }

    async fn task(&self, id: TaskId) -> Result<Option<Arc<Record>>> {
        match self.tasks.backlog.task(id) {
            Some(logged) => self.writer.synced().catch_up().await.and(logged.record().map(Some)),
            None => self.readers.read(move |db| read(db, id)).await,
        }
    }

    async fn task_by_key(&self, caller: &Arc<str>, key: &str) -> Result<Option<Arc<Record>>> {
        let wanted = (caller.clone(), key.to_owned());
        let mut found = self.tasks.backlog.task_by_key(&wanted).map(|logged| logged.record()).transpose()?;
        if found.is_none() {
            let query = select_heads("INDEXED BY tasks_by_key WHERE caller = ? AND idempotency_key = ?");
            let read = move |db: &Connection| {
                db.prepare_cached(&query)?.query_row(wanted, |row| record(db, row)).optional()
            };
            found = self.readers.read_unsynced(read).await?;
        }
        // Most keys are new, and for those there is nothing that a power cut could undo.
        if found.is_some() {
            self.writer.synced().catch_up().await?;
        }
        Ok(found)
    }

    async fn list_tasks(&self, query: TaskQuery) -> Result<Page> {
        let table = Table::Store { logged: self.tasks.backlog.tasks() };
        self.readers.read(move |db| list::page(db, &table, &query)).await
    }

    async fn unfinished_tasks(&self) -> Result<Vec<Arc<Record>>> {
        let logged = self.tasks.backlog.tasks();
        let query = select_heads(&format!("INDEXED BY tasks_by_state WHERE {UNFINISHED}"));
        let read = move |db: &Connection| db.prepare(&query)?.query_map([], |row| record(db, row))?.collect();
        let mut tasks: Vec<_> = self.readers.read(read).await?;
        let outdated: HashSet<_> = logged.iter().map(|task| task.summary().id).collect();
        tasks.retain(|task| !outdated.contains(&task.summary.id));
        for unfinished in logged.iter().filter(|task| !task.summary().state.is_final()) {
            tasks.push(unfinished.record()?);
        }
        tasks.sort_by_key(|task| task.summary.id);
        Ok(tasks)
    }

    async fn count_tasks(&self) -> Result<usize> {
        let query = "SELECT tasks + (SELECT coalesce(sum(new_tasks), 0) FROM log) FROM totals";
        let count = self.readers.read(|db| db.prepare_cached(query)?.query_row([], |row| row.get(0)));
        count.await.map(|count: i64| count as usize)
    }

    async fn sweep(&self, now: u64) -> Result<()> {
        if !self.tasks.backlog.is_empty() {
            // On a full disk this may fail, and then deleting matters all the more.
            let _ = self.writer.write_for(Purpose::Upkeep, |batch| batch.index_log()).await;
        }
        self.sweep_tasks(now).await?;
        self.sweep_state(now).await
    }

    async fn until_grown(&self) {
        self.tasks.growth.wait().await;
    }
}
