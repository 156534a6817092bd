//! One write of a task, as the `tasks` and `entries` tables take it. The log stores this form.

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::columns::{UNFINISHED, code, key_of, signed};
use super::retention::{SIZE, size_of_head};
use super::writer::Batch;
use super::{pieces, to_json, unencodable};
use crate::error::StoreError;
use crate::model::{Summary, TaskWrite};
use crate::store::{Result, follows};

#[derive(Serialize, Deserialize)]
pub struct Change {
    pub summary: Summary,
    pub revision: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub head: Box<RawValue>,
    /// With its number, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<(u32, Box<RawValue>)>,
}

impl Change {
    /// Its caller encodes it, to keep the one writer free for writing.
    pub fn of(write: &TaskWrite) -> rusqlite::Result<Self> {
        let record = &write.record;
        let entry = write.entry().as_ref().map(to_raw_value).transpose().map_err(unencodable)?;
        Ok(Self {
            summary: record.summary.clone(),
            revision: record.revision,
            key: record.idempotency_key().map(String::from),
            head: to_raw_value(&write.head()).map_err(unencodable)?,
            entry: entry.map(|entry| (record.work.entries, entry)),
        })
    }

    /// The head, and the entry if there is one.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut Box<RawValue>> {
        [&mut self.head].into_iter().chain(self.entry.as_mut().map(|(_, entry)| entry))
    }

    pub fn size(&self) -> usize {
        let failure = self.summary.failure.as_ref().map(|failure| &*failure.text);
        size_of_head(self.head.get(), failure) + self.entry.as_ref().map_or(0, |(_, entry)| entry.get().len())
    }

    /// Says whether it was new, rather than a repeat. A conflict leaves the rest of the batch alone.
    pub fn apply(&self, batch: &mut Batch<'_>) -> rusqlite::Result<Result<bool>> {
        let db = batch.db;
        let [seq, salt] = key_of(self.summary.id);
        let failure = self.summary.failure.as_ref().map(to_json).transpose()?;
        let failure = failure.as_deref();
        let changed = match self.revision {
            1 => self.insert_head(db, failure)?,
            _ => self.update_head(db, failure)?,
        };
        if changed == 0 {
            let query = "SELECT revision, state FROM tasks WHERE seq = ? AND salt = ?";
            let current = db.prepare_cached(query)?.query_row([seq, salt], |row| row.try_into());
            return Ok(match follows(current.optional()?, self.revision) {
                Ok(false) => Ok(false),
                _ => Err(StoreError::Conflict),
            });
        }
        batch.tasks += i64::from(self.revision == 1);
        let is_in_pieces = pieces::claim(db, &self.head)?;
        if let Some((number, entry)) = &self.entry {
            db.prepare_cached("INSERT INTO entries VALUES (?, ?, ?)")?.execute((seq, number, entry.get()))?;
            pieces::claim(db, entry)?;
        }
        if self.summary.state.is_final() {
            batch.finished += 1;
            batch.finished_size += if is_in_pieces || self.entry.is_some() {
                let query = format!("SELECT {SIZE} FROM tasks WHERE seq = ?");
                db.prepare_cached(&query)?.query_row([seq], |row| row.get(0))?
            } else {
                size_of_head(self.head.get(), failure) as i64
            };
        }
        Ok(Ok(true))
    }

    fn insert_head(&self, db: &Connection, failure: Option<&str>) -> rusqlite::Result<usize> {
        let insert = "INSERT OR IGNORE INTO tasks (seq, salt, revision, state, agent, caller, created_at, \
                      updated_at, context_id, parent_id, idempotency_key, failure, work, routed_from) \
                      VALUES (?, ?, 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let task = &self.summary;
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
            self.key,
            failure,
            self.head.get(),
            task.routed_from
        ])
    }

    fn update_head(&self, db: &Connection, failure: Option<&str>) -> rusqlite::Result<usize> {
        let update = format!(
            "UPDATE tasks SET revision = ?3, state = ?4, updated_at = ?5, failure = ?6, work = ?7 \
             WHERE seq = ?1 AND salt = ?2 AND revision = ?3 - 1 AND {UNFINISHED}"
        );
        let Summary { id, state, updated_at, .. } = self.summary;
        let [seq, salt] = key_of(id);
        let values =
            params![seq, salt, self.revision, code(state), signed(updated_at), failure, self.head.get()];
        db.prepare_cached(&update)?.execute(values)
    }
}
