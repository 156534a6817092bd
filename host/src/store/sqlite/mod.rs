//! The default store: one SQLite file in WAL mode, with one writer and a few readers.

mod cards;
mod columns;
mod deliveries;
mod disk;
mod events;
mod flusher;
pub(super) mod index;
mod list;
mod open;
mod readers;
mod retention;
mod state;
mod tasks;
#[cfg(test)]
mod tests;
mod writer;

use std::fs::File;
use std::path::Path;

use rusqlite::ErrorCode;

pub use open::OpenError;

use self::readers::Readers;
use self::writer::Writer;
use super::retention::Growth;
use super::{Retention, Store};
use crate::error::StoreError;

/// The fields close in this order, so the writer folds the log into the file before the lock goes.
pub struct SqliteStore {
    retention: Retention,
    growth: Growth,
    readers: Readers,
    writer: Writer,
    _lock: File,
}

impl SqliteStore {
    /// With `fsync`, each commit waits for the disk.
    pub fn open(path: &Path, retention: Retention, fsync: bool) -> Result<Self, OpenError> {
        let (connection, lock) = open::open(path, fsync)?;
        let writer = Writer::start(connection, path).map_err(|error| OpenError::unusable(path, error))?;
        Ok(Self {
            retention,
            growth: Growth::new(retention),
            readers: Readers::new(path),
            writer,
            _lock: lock,
        })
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
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

/// Reads a column of JSON. SQL's null is JSON's.
fn from_json<T: serde::de::DeserializeOwned>(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str_or_null()?.unwrap_or("null")).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
    })
}
