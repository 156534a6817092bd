//! The default store: one SQLite file in WAL mode, with one writer and a few readers.

mod cards;
mod change;
mod columns;
mod deliveries;
mod disk;
mod events;
pub(super) mod index;
mod list;
mod log;
mod open;
mod pieces;
mod readers;
mod retention;
mod state;
mod tasks;
#[cfg(test)]
mod tests;
mod writer;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use rusqlite::ErrorCode;

pub use open::OpenError;
pub use writer::report_idleness;

use self::log::Backlog;
use self::readers::Readers;
use self::writer::{TaskState, Writer};
use super::retention::Growth;
use super::{Retention, SharedReads, Store};
use crate::error::StoreError;
use crate::model::Published;

/// The fields close in this order, so the writer folds the write-ahead log into the file before the lock goes.
pub struct SqliteStore {
    retention: Retention,
    tasks: Arc<TaskState>,
    large_events: SharedReads<u64, Published>,
    readers: Readers,
    writer: Writer,
    _lock: File,
}

impl SqliteStore {
    /// With `fsync`, each commit waits for the disk.
    pub fn open(path: &Path, retention: Retention, fsync: bool) -> Result<Self, OpenError> {
        let (mut connection, lock) = open::open(path, fsync)?;
        let backlog = Backlog::read(&mut connection).map_err(|error| OpenError::from_sqlite(path, error))?;
        // They only take room, so a failure here needn't stop the gateway.
        let _ = pieces::delete_loose(&connection, None);
        let tasks = Arc::new(TaskState { backlog, growth: Growth::new(retention) });
        let writer = Writer::start(connection, path, fsync, tasks.clone());
        let writer = writer.map_err(|error| OpenError::unusable(path, error))?;
        let readers = Readers::new(path, writer.synced().clone());
        Ok(Self { retention, tasks, large_events: SharedReads::default(), readers, writer, _lock: lock })
    }
}

impl Store for SqliteStore {
    fn is_durable(&self) -> bool {
        true
    }

    fn check(&self) -> super::Result<()> {
        self.writer.check()
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Unavailable(match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => return disk::disk_is_full(),
            Some(ErrorCode::SystemIoFailure) => "its disk is full or failing".into(),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => {
                format!("it is damaged: {error}")
            }
            Some(_) => error.to_string(),
        })
    }
}

fn to_json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(unencodable)
}

fn unencodable(error: serde_json::Error) -> rusqlite::Error {
    rusqlite::Error::ToSqlConversionFailure(error.into())
}

fn undecodable(column: usize, error: serde_json::Error) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
}

/// Reads a column of JSON. SQL's null is JSON's.
fn from_json<T: serde::de::DeserializeOwned>(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str_or_null()?.unwrap_or("null"))
        .map_err(|error| undecodable(column, error))
}
