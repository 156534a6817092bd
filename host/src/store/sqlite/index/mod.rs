//! A node's index of its cluster's tasks, for lists and sweeps. NATS has the tasks
//! themselves, so an index that can't be used is made again.

mod expiry;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::columns::{SUMMARY, UNFINISHED, code, id_in, key_of, signed};
use super::disk::Purpose;
use super::list::{self, Table};
use super::open::lock;
use super::readers::Readers;
use super::writer::Writer;
use super::{OpenError, from_json, to_json};
use crate::model::text::shorten;
use crate::model::{NodeId, Page, Record, State, Summary, TaskId, TaskQuery};
use crate::store::Result;

/// How many gateways may share a data folder.
const MAX_INDEXES: usize = 64;
const DELETE_BATCH: usize = 2000;

/// The first columns and the indexes are the store's own, so that one set of queries lists both. A
/// change to this makes each node read its index anew.
const SCHEMA: &str = "
CREATE TABLE source (identity TEXT NOT NULL, position INTEGER NOT NULL);
CREATE TABLE tasks (
    seq INTEGER NOT NULL, salt INTEGER NOT NULL, state INTEGER NOT NULL, agent TEXT NOT NULL,
    caller TEXT NOT NULL, created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL, context_id TEXT,
    parent_id TEXT, failure TEXT, routed_from TEXT, idempotency_key TEXT,
    position INTEGER NOT NULL UNIQUE, owner TEXT, pieces TEXT, size INTEGER NOT NULL,
    has_entries INTEGER NOT NULL,
    PRIMARY KEY (seq, salt)
) WITHOUT ROWID;
CREATE INDEX tasks_by_agent ON tasks (agent);
CREATE INDEX tasks_by_caller ON tasks (caller);
CREATE INDEX tasks_by_state ON tasks (state) WHERE state != 3;
CREATE INDEX tasks_by_end ON tasks (updated_at) WHERE state >= 3;
CREATE INDEX tasks_by_key ON tasks (caller, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX tasks_by_context ON tasks (context_id) WHERE context_id IS NOT NULL;
CREATE INDEX tasks_by_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX tasks_by_route ON tasks (routed_from) WHERE routed_from IS NOT NULL;";

/// What is indexed of a record.
#[derive(Serialize, Deserialize)]
pub struct Label {
    summary: Summary,
    key: Option<String>,
    owner: Option<NodeId>,
    #[serde(default)]
    size: usize,
    #[serde(default)]
    has_entries: bool,
}

pub struct Unfinished {
    pub id: TaskId,
    pub agent: String,
    pub owner: Option<NodeId>,
    pub state: State,
}

/// A record in the stream.
pub struct Row {
    pub position: u64,
    pub pieces: Vec<u64>,
    pub label: Label,
}

pub struct Index {
    readers: Readers,
    writer: Writer,
    _lock: std::fs::File,
}

impl Label {
    pub fn of(record: &Record) -> Self {
        let mut summary = record.summary.clone();
        let key = record.idempotency_key().map(Into::into);
        // A label must fit in NATS's 64 KiB of headers, even if each byte has to be escaped.
        summary.failure.iter_mut().for_each(|failure| failure.text = shorten(&failure.text, 4 << 10).into());
        Self {
            summary,
            key,
            owner: record.work.owner,
            size: record.size(),
            has_entries: record.work.entries > 0,
        }
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

impl Row {
    /// Takes the place of the task's earlier row.
    fn insert(&self, db: &Connection) -> rusqlite::Result<()> {
        let Label { summary: task, key, owner, size, has_entries } = &self.label;
        let [seq, salt] = key_of(task.id);
        let replace = format!(
            "REPLACE INTO tasks ({SUMMARY}, idempotency_key, position, owner, pieces, size, has_entries) \
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        );
        db.prepare_cached(&replace)?.execute(params![
            seq,
            salt,
            code(task.state),
            task.agent,
            task.caller,
            signed(task.created_at),
            signed(task.updated_at),
            task.context_id,
            task.parent_id,
            task.failure.as_ref().map(to_json).transpose()?,
            task.routed_from,
            key,
            signed(self.position),
            owner.as_ref().filter(|_| !task.state.is_final()).map(to_json).transpose()?,
            Some(&self.pieces).filter(|pieces| !pieces.is_empty()).map(to_json).transpose()?,
            *size as i64,
            has_entries
        ])?;
        Ok(())
    }
}

/// Gives the position that it has reached, if it is an index of this stream.
fn resume(path: &Path, identity: &str, last: u64) -> rusqlite::Result<(Connection, u64)> {
    let db = Connection::open(path)?;
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 8000",
    )?;
    let identity = format!("{identity}{SCHEMA}");
    if !db.table_exists(None, "source")? {
        db.execute_batch(SCHEMA)?;
        db.execute("INSERT INTO source VALUES (?, 0)", [&identity])?;
    }
    let query = "SELECT position FROM source WHERE identity = ? AND position <= ?";
    let position: i64 = db.query_row(query, params![identity, signed(last)], |row| row.get(0))?;
    Ok((db, position as u64))
}

impl Index {
    /// For the stream that has this identity and ends at `last`. Also gives how far it has come.
    pub fn open(data: &Path, identity: &str, last: u64) -> Result<(Self, u64), OpenError> {
        let mut number = 1;
        let (path, lock) = loop {
            let path = data.join(format!("index-{number}.db"));
            match lock(&path) {
                Err(error) if error.is_in_use() && number < MAX_INDEXES => number += 1,
                locked => break (path, locked?),
            }
        };
        let anew = |_| {
            for extension in ["db", "db-wal", "db-shm"] {
                // If one can't be removed, the next step says why.
                let _ = std::fs::remove_file(path.with_extension(extension));
            }
            resume(&path, identity, last)
        };
        let (db, position) =
            resume(&path, identity, last).or_else(anew).map_err(|error| OpenError::unusable(&path, error))?;
        let writer = Writer::start(db, &path, false, Arc::default())
            .map_err(|error| OpenError::unusable(&path, error))?;
        Ok((Self { readers: Readers::new(&path, writer.synced().clone()), writer, _lock: lock }, position))
    }

    pub async fn add(&self, rows: Arc<[Row]>, reached: u64) -> Result<()> {
        let write = self.writer.write(move |batch| {
            rows.iter().try_for_each(|row| row.insert(batch.db))?;
            batch.db.prepare_cached("UPDATE source SET position = ?")?.execute([signed(reached)]).map(drop)
        });
        write.await
    }

    pub async fn delete_before(&self, first: u64) -> Result<()> {
        let delete =
            "DELETE FROM tasks WHERE position IN (SELECT position FROM tasks WHERE position < ? LIMIT ?)";
        let values = [signed(first), DELETE_BATCH as i64];
        loop {
            let write = self
                .writer
                .write_for(Purpose::Upkeep, move |batch| batch.db.prepare_cached(delete)?.execute(values));
            if write.await? < DELETE_BATCH {
                return Ok(());
            }
        }
    }

    pub async fn count(&self, first: u64) -> Result<usize> {
        // Counting a whole table is far quicker than counting a range.
        let query = "SELECT (SELECT count(*) FROM tasks) - (SELECT count(*) FROM tasks WHERE position < ?)";
        self.readers
            .read(move |db| db.query_row(query, [signed(first)], |row| row.get(0)))
            .await
            .map(|count: i64| count as usize)
    }

    pub async fn by_key(&self, caller: Arc<str>, key: String) -> Result<Option<TaskId>> {
        let query = "SELECT seq, salt FROM tasks INDEXED BY tasks_by_key \
                     WHERE caller = ? AND idempotency_key = ? ORDER BY +position DESC";
        self.readers
            .read(move |db| db.prepare_cached(query)?.query_row((caller, key), id_in).optional())
            .await
    }

    /// Here and below, rows before `first` are of tasks that have been deleted.
    pub async fn list(&self, first: u64, query: TaskQuery) -> Result<Page> {
        self.readers.read(move |db| list::page(db, &Table::Index { first }, &query)).await
    }

    /// Those of `tasks` that are stored.
    pub async fn existing(&self, first: u64, tasks: HashSet<TaskId>) -> Result<HashSet<TaskId>> {
        let read = self.readers.read(move |db| {
            let mut query =
                db.prepare_cached("SELECT 1 FROM tasks WHERE seq = ? AND salt = ? AND +position >= ?")?;
            let mut existing = HashSet::new();
            for id in tasks {
                let [seq, salt] = key_of(id);
                if query.exists([seq, salt, signed(first)])? {
                    existing.insert(id);
                }
            }
            Ok(existing)
        });
        read.await
    }

    /// Oldest first.
    pub async fn unfinished(&self, first: u64) -> Result<Vec<Unfinished>> {
        let query = format!(
            "SELECT seq, salt, agent, owner, state FROM tasks INDEXED BY tasks_by_state \
             WHERE {UNFINISHED} AND +position >= ? ORDER BY seq, salt"
        );
        let task = |row: &rusqlite::Row<'_>| {
            Ok(Unfinished {
                id: id_in(row)?,
                agent: row.get(2)?,
                owner: from_json(row, 3)?,
                state: row.get(4)?,
            })
        };
        self.readers
            .read(move |db| db.prepare_cached(&query)?.query_map([signed(first)], task)?.collect())
            .await
    }
}
