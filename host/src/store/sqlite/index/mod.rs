//! A node's index of its cluster's tasks, for lists, searches and sweeps. NATS has the tasks
//! themselves, so an index that can't be used is made again.

mod expiry;
mod queries;

use std::path::Path;
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::disk::Purpose;
use super::open::lock;
use super::readers::Readers;
use super::tasks::code;
use super::writer::Writer;
use super::{OpenError, from_json, to_json};
use crate::model::text::shorten;
use crate::model::{NodeId, Record, State, Summary, TaskId};
use crate::store::Result;

/// How many gateways may share a data folder.
const MAX_INDEXES: usize = 64;
const DELETE_BATCH: usize = 2000;

/// A change to this makes each node read its index anew.
const SCHEMA: &str = "
CREATE TABLE source (identity TEXT NOT NULL, position INTEGER NOT NULL);
CREATE TABLE tasks (
    position INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, state INTEGER NOT NULL, agent TEXT NOT NULL,
    caller TEXT NOT NULL, updated_at INTEGER NOT NULL, context_id TEXT, parent_id TEXT, key TEXT,
    owner TEXT, pieces TEXT, summary TEXT NOT NULL, version INTEGER NOT NULL, routed_from TEXT,
    size INTEGER NOT NULL
);
-- Records that came second for their version.
CREATE TABLE losers (position INTEGER PRIMARY KEY);
CREATE INDEX by_caller ON tasks (caller, id);
CREATE INDEX by_agent ON tasks (agent, id);
CREATE INDEX by_route ON tasks (routed_from) WHERE routed_from IS NOT NULL;
CREATE INDEX by_state ON tasks (state, id) WHERE state != 3;
CREATE INDEX by_change ON tasks (updated_at, id);
CREATE INDEX by_context ON tasks (context_id) WHERE context_id IS NOT NULL;
CREATE INDEX by_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX by_key ON tasks (key, caller) WHERE key IS NOT NULL;";

/// What is indexed of a record.
#[derive(Serialize, Deserialize)]
pub struct Label {
    summary: Summary,
    key: Option<String>,
    owner: Option<NodeId>,
    #[serde(default)]
    size: usize,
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
    pub version: u64,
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
        let (mut summary, key) = (record.summary.clone(), record.idempotency_key().map(Into::into));
        // A label must fit in NATS's 64 KiB of headers, even if each byte has to be escaped.
        summary.failure.iter_mut().for_each(|failure| failure.text = shorten(&failure.text, 4 << 10).into());
        Self { summary, key, owner: record.work.owner, size: record.size() }
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

fn bytes(id: TaskId) -> Vec<u8> {
    id.halves().into_iter().flat_map(u64::to_be_bytes).collect()
}

fn id_in(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<TaskId> {
    let id = u128::from_be_bytes(row.get(column)?);
    Ok(TaskId::from_halves([(id >> 64) as u64, id as u64]))
}

fn signed(number: u64) -> i64 {
    number.min(i64::MAX as u64) as i64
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
        let writer = Writer::start(db, &path).map_err(|error| OpenError::unusable(&path, error))?;
        Ok((Self { readers: Readers::new(&path), writer, _lock: lock }, position))
    }

    pub async fn add(&self, rows: Arc<[Row]>, reached: u64) -> Result<()> {
        let write = self.writer.write(move |batch| {
            let mut replace = batch
                .db
                .prepare_cached("REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
            let mut beats = batch.db.prepare_cached("SELECT 1 FROM tasks WHERE id = ? AND version >= ?")?;
            for Row { position, version, pieces, label: Label { summary, key, owner, size } } in &*rows {
                if beats.exists((bytes(summary.id), signed(*version)))? {
                    batch.db.execute("REPLACE INTO losers VALUES (?)", [signed(*position)])?;
                    continue;
                }
                let Summary { id, agent, caller, context_id, parent_id, state, updated_at, .. } = summary;
                let owner = owner.as_ref().filter(|_| !state.is_final()).map(to_json).transpose()?;
                let pieces = Some(pieces).filter(|pieces| !pieces.is_empty()).map(to_json).transpose()?;
                let (position, id, state, time) =
                    (signed(*position), bytes(*id), code(*state), signed(*updated_at));
                replace.execute(params![
                    position,
                    id,
                    state,
                    agent,
                    caller,
                    time,
                    context_id,
                    parent_id,
                    key,
                    owner,
                    pieces,
                    to_json(summary)?,
                    signed(*version),
                    summary.routed_from,
                    *size as i64
                ])?;
            }
            batch.db.prepare_cached("UPDATE source SET position = ?")?.execute([signed(reached)]).map(drop)
        });
        write.await
    }

    pub async fn delete_before(&self, first: u64) -> Result<()> {
        let delete =
            "DELETE FROM tasks WHERE position IN (SELECT position FROM tasks WHERE position < ? LIMIT ?)";
        let values = [signed(first), DELETE_BATCH as i64];
        while self
            .writer
            .write_for(Purpose::Upkeep, move |batch| batch.db.prepare_cached(delete)?.execute(values))
            .await?
            == DELETE_BATCH
        {}
        self.writer
            .write(move |batch| {
                batch.db.execute("DELETE FROM losers WHERE position < ?", [signed(first)]).map(drop)
            })
            .await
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
        let query =
            "SELECT summary FROM tasks INDEXED BY by_key WHERE key = ? AND caller = ? ORDER BY position DESC";
        let read = move |db: &Connection| {
            db.prepare_cached(query)?.query_row((key, caller), |row| from_json::<Summary>(row, 0)).optional()
        };
        Ok(self.readers.read(read).await?.map(|task| task.id))
    }

    /// Here and below, rows before `first` are of tasks that have been deleted.
    pub async fn unfinished(&self, first: u64) -> Result<Vec<Unfinished>> {
        let query = "SELECT id, agent, owner, state FROM tasks INDEXED BY by_state \
                     WHERE state != 3 AND state < 3 AND position >= ? ORDER BY id";
        let read = self.readers.read(move |db| {
            let task = |row: &rusqlite::Row<'_>| {
                let (id, owner) = (id_in(row, 0)?, from_json(row, 2)?);
                Ok(Unfinished { id, agent: row.get(1)?, owner, state: row.get(3)? })
            };
            db.prepare_cached(query)?.query_map([signed(first)], task)?.collect()
        });
        read.await
    }
}
