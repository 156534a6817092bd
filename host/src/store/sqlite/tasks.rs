//! The `tasks` table, which holds each task's head, and the `entries` table.

use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::columns::{SUMMARY, SUMMARY_COUNT, UNFINISHED, code, key_of, signed, summary};
use super::disk::Purpose;
use super::list::{self, Table};
use super::retention::size_of_head;
use super::writer::Batch;
use super::{SqliteStore, from_json, to_json};
use crate::error::StoreError;
use crate::model::{Entry, Page, Record, Summary, TaskId, TaskQuery, TaskWrite, Work};
use crate::store::{Result, TaskStore, follows};

/// A write as its columns hold it. It is encoded by its caller, to keep the one writer free for writing.
struct Encoded {
    record: Arc<Record>,
    failure: Option<String>,
    head: String,
    entry: Option<String>,
    adds_to_outbox: bool,
}

/// What a write did. A conflict leaves the rest of its batch alone.
enum Written {
    /// With the task's size in the store, if it has ended.
    New(Option<usize>),
    Repeated,
    Conflict,
}

impl Encoded {
    fn new(write: TaskWrite) -> rusqlite::Result<Self> {
        Ok(Self {
            failure: write.record.summary.failure.as_ref().map(to_json).transpose()?,
            head: to_json(&write.head())?,
            entry: write.entry().as_ref().map(to_json).transpose()?,
            adds_to_outbox: write.adds_to_outbox(),
            record: write.record,
        })
    }

    fn apply(&self, batch: &mut Batch<'_>) -> rusqlite::Result<Written> {
        let Record { summary, revision, work } = &*self.record;
        let [seq, salt] = key_of(summary.id);
        let changed = if *revision == 1 { self.insert_head(batch.db)? } else { self.update_head(batch.db)? };
        if changed == 0 {
            let query = "SELECT revision, state FROM tasks WHERE seq = ? AND salt = ?";
            let current = batch.db.prepare_cached(query)?.query_row([seq, salt], |row| row.try_into());
            let is_repeat = follows(current.optional()?, *revision) == Ok(false);
            return Ok(if is_repeat { Written::Repeated } else { Written::Conflict });
        }
        batch.tasks += i64::from(*revision == 1);
        if let Some(entry) = &self.entry {
            let insert = "INSERT INTO entries VALUES (?, ?, ?)";
            batch.db.prepare_cached(insert)?.execute((seq, work.entries, entry))?;
        }
        if self.adds_to_outbox {
            batch.db.prepare_cached("INSERT OR IGNORE INTO outbox VALUES (?)")?.execute([seq])?;
        }
        if !summary.state.is_final() {
            return Ok(Written::New(None));
        }
        let mut size = size_of_head(&self.head, self.failure.as_deref());
        if work.entries > 0 {
            let query = "SELECT sum(octet_length(body)) FROM entries WHERE task = ?";
            size += batch.db.prepare_cached(query)?.query_row([seq], |row| row.get::<_, i64>(0))? as usize;
        }
        batch.finished += 1;
        batch.finished_size += size as i64;
        Ok(Written::New(Some(size)))
    }

    fn insert_head(&self, db: &Connection) -> rusqlite::Result<usize> {
        let insert = "INSERT OR IGNORE INTO tasks (seq, salt, revision, state, agent, caller, created_at, \
                      updated_at, context_id, parent_id, idempotency_key, failure, work, routed_from) \
                      VALUES (?, ?, 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let task = &self.record.summary;
        let [seq, salt] = key_of(task.id);
        db.prepare_cached(insert)?.execute(params![
            seq,
            salt,
            code(task.state),
            task.agent,
            task.caller,
            signed(task.created_at),
            signed(task.updated_at),
            task.context_id,
            task.parent_id,
            self.record.idempotency_key(),
            self.failure,
            self.head,
            task.routed_from
        ])
    }

    fn update_head(&self, db: &Connection) -> rusqlite::Result<usize> {
        let update = format!(
            "UPDATE tasks SET revision = ?3, state = ?4, updated_at = ?5, failure = ?6, work = ?7 \
             WHERE seq = ?1 AND salt = ?2 AND revision = ?3 - 1 AND {UNFINISHED}"
        );
        let Summary { id, state, updated_at, .. } = self.record.summary;
        let [seq, salt] = key_of(id);
        let values = params![
            seq,
            salt,
            self.record.revision,
            code(state),
            signed(updated_at),
            self.failure,
            self.head
        ];
        db.prepare_cached(&update)?.execute(values)
    }
}

fn select_heads(source: &str) -> String {
    format!("SELECT {SUMMARY}, revision, work FROM tasks {source}")
}

/// From a row of [`select_heads`], and its entries.
fn record(db: &Connection, row: &Row<'_>) -> rusqlite::Result<Arc<Record>> {
    let summary = summary(row)?;
    let mut work: Work = from_json(row, SUMMARY_COUNT + 1)?;
    if work.entries > 0 {
        let mut query = db.prepare_cached("SELECT body FROM entries WHERE task = ? ORDER BY number")?;
        let mut entries = query.query([key_of(summary.id)[0]])?;
        for _ in 0..work.entries {
            let entry = entries.next()?.ok_or(rusqlite::Error::InvalidQuery)?;
            from_json::<Entry>(entry, 0)?.apply_to(&mut work);
        }
    }
    Ok(Arc::new(Record { summary, revision: row.get(SUMMARY_COUNT)?, work }))
}

#[async_trait]
impl TaskStore for SqliteStore {
    async fn put_task(&self, write: TaskWrite) -> Result<()> {
        let purpose = if write.record.revision == 1 { Purpose::NewWork } else { Purpose::Upkeep };
        let encoded = Encoded::new(write)?;
        match self.writer.write_for(purpose, move |batch| encoded.apply(batch)).await? {
            Written::New(Some(size)) => self.growth.add(size),
            Written::New(None) | Written::Repeated => {}
            Written::Conflict => return Err(StoreError::Conflict),
        }
        Ok(())
    }

    async fn task(&self, id: TaskId) -> Result<Option<Arc<Record>>> {
        let query = select_heads("WHERE seq = ? AND salt = ?");
        let read = move |db: &Connection| {
            db.prepare_cached(&query)?.query_row(key_of(id), |row| record(db, row)).optional()
        };
        self.readers.read(read).await
    }

    async fn task_by_key(&self, caller: &Arc<str>, key: &str) -> Result<Option<Arc<Record>>> {
        let query = select_heads("INDEXED BY tasks_by_key WHERE caller = ? AND idempotency_key = ?");
        let wanted = (caller.clone(), key.to_owned());
        let read = move |db: &Connection| {
            db.prepare_cached(&query)?.query_row(wanted, |row| record(db, row)).optional()
        };
        self.readers.read(read).await
    }

    async fn list_tasks(&self, query: TaskQuery) -> Result<Page> {
        self.readers.read(move |db| list::page(db, &Table::Store, &query)).await
    }

    async fn unfinished_tasks(&self) -> Result<Vec<Arc<Record>>> {
        let query = select_heads(&format!("INDEXED BY tasks_by_state WHERE {UNFINISHED}"));
        let read = move |db: &Connection| db.prepare(&query)?.query_map([], |row| record(db, row))?.collect();
        let mut tasks: Vec<_> = self.readers.read(read).await?;
        tasks.sort_by_key(|task| task.summary.id);
        Ok(tasks)
    }

    async fn count_tasks(&self) -> Result<usize> {
        let count = self
            .readers
            .read(|db| db.prepare_cached("SELECT tasks FROM totals")?.query_row([], |row| row.get(0)));
        count.await.map(|count: i64| count as usize)
    }

    async fn sweep(&self, now: u64) -> Result<()> {
        self.sweep_tasks(now).await?;
        self.sweep_state(now).await
    }

    async fn until_grown(&self) {
        self.growth.wait().await;
    }
}
