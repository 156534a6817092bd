//! Connections for reading, which in WAL mode never wait for the writer.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};
use tokio::sync::Semaphore;

use super::writer::Synced;
use crate::error::StoreError;
use crate::store::Result;

const AT_ONCE: usize = 4;

pub struct Readers {
    permits: Arc<Semaphore>,
    pool: Arc<Pool>,
    synced: Arc<Synced>,
}

struct Pool {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

impl Readers {
    pub fn new(path: &Path, synced: Arc<Synced>) -> Self {
        Self {
            permits: Arc::new(Semaphore::new(AT_ONCE)),
            pool: Arc::new(Pool { path: path.to_owned(), idle: Mutex::default() }),
            synced,
        }
    }

    /// Runs `query` on one snapshot of the database, and returns once that snapshot is on the disk.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let value = self.read_unsynced(query).await?;
        self.synced.catch_up().await?;
        Ok(value)
    }

    pub async fn read_unsynced<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.permits.clone().acquire_owned().await;
        let pool = self.pool.clone();
        let read = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            pool.read(query)
        });
        Ok(read.await.map_err(|error| StoreError::Unavailable(error.to_string()))??)
    }
}

impl Pool {
    fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> rusqlite::Result<T> {
        let idle = self.idle.lock().pop();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut db = idle.map_or_else(|| Connection::open_with_flags(&self.path, flags), Ok)?;
        let value = query(&*db.transaction()?)?;
        self.idle.lock().push(db);
        Ok(value)
    }
}
