//! The one thread that writes. Whatever arrives while it commits shares the next commit, and another
//! thread waits for the disk meanwhile.

mod committer;
mod queue;
mod syncer;

use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::{Semaphore, oneshot};

pub use queue::report_idleness;
pub use syncer::Synced;

use self::committer::Committer;
use self::queue::Queue;
use self::syncer::Syncer;
use super::disk::Purpose;
use super::log::{Backlog, LogChanges};
use crate::error::StoreError;
use crate::store::Result;
use crate::store::retention::Growth;

/// The bytes of large writes that may be under way together. One that is larger still goes alone.
const LARGE_AT_ONCE: usize = 2 << 20;
const MIN_LARGE: usize = 32 << 10;

/// One transaction, and what it has done to the totals and the log.
pub struct Batch<'a> {
    pub db: &'a Connection,
    pub backlog: &'a Backlog,
    pub log: LogChanges,
    pub tasks: i64,
    pub finished: i64,
    pub finished_size: i64,
    /// The file has become smaller, which only a checkpoint shows to the disk.
    pub has_shrunk: bool,
}

impl<'a> Batch<'a> {
    pub fn new(db: &'a Connection, backlog: &'a Backlog) -> Self {
        Self {
            db,
            backlog,
            log: LogChanges::default(),
            tasks: 0,
            finished: 0,
            finished_size: 0,
            has_shrunk: false,
        }
    }
}

trait Job: Send {
    fn purpose(&self) -> Purpose;

    /// May be called again after a rollback.
    fn apply(&mut self, batch: &mut Batch<'_>) -> rusqlite::Result<()>;

    fn finish(self: Box<Self>, committed: Result<()>);
}

struct Write<F, T> {
    purpose: Purpose,
    change: F,
    value: Option<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<F: FnMut(&mut Batch<'_>) -> rusqlite::Result<T> + Send, T: Send> Job for Write<F, T> {
    fn purpose(&self) -> Purpose {
        self.purpose
    }

    fn apply(&mut self, batch: &mut Batch<'_>) -> rusqlite::Result<()> {
        self.value = Some((self.change)(batch)?);
        Ok(())
    }

    fn finish(self: Box<Self>, committed: Result<()>) {
        let Self { value, reply, .. } = *self;
        // The write stands whether or not anyone still waits for it.
        let _ = reply.send(committed.and_then(|()| value.ok_or_else(closed)));
    }
}

fn closed() -> StoreError {
    StoreError::Unavailable("it is closed".into())
}

/// What the writer keeps up to date about the store's tasks. A cluster node's index leaves it empty.
#[derive(Default)]
pub struct TaskState {
    pub backlog: Backlog,
    pub growth: Growth,
}

pub struct Writer {
    queue: Arc<Queue>,
    thread: Option<JoinHandle<()>>,
    health: Arc<Mutex<Result<()>>>,
    synced: Arc<Synced>,
    large_bytes: Semaphore,
}

impl Writer {
    /// With `fsync`, a write returns only once it is on the disk.
    pub fn start(
        connection: Connection,
        path: &Path,
        fsync: bool,
        tasks: Arc<TaskState>,
    ) -> std::io::Result<Self> {
        let mut committer = Committer::new(connection, path, tasks);
        let syncer = Syncer::start(path, fsync)?;
        Ok(Self {
            queue: committer.queue.clone(),
            health: committer.health.clone(),
            synced: syncer.synced().clone(),
            large_bytes: Semaphore::new(LARGE_AT_ONCE),
            thread: Some(
                thread::Builder::new().name("skep-sqlite".into()).spawn(move || committer.serve(syncer))?,
            ),
        })
    }

    /// Why new work can't be stored just now, if it can't.
    pub fn check(&self) -> Result<()> {
        self.synced.check()?;
        self.health.lock().clone()
    }

    pub fn synced(&self) -> &Arc<Synced> {
        &self.synced
    }

    /// Returns once `change` is committed.
    pub async fn write<T: Send + 'static>(
        &self,
        change: impl FnMut(&mut Batch<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write_for(Purpose::NewWork, change).await
    }

    pub async fn write_for<T: Send + 'static>(
        &self,
        purpose: Purpose,
        change: impl FnMut(&mut Batch<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, committed) = oneshot::channel();
        self.queue.push(Box::new(Write { purpose, change, value: None, reply }));
        committed.await.map_err(|_| closed())?
    }

    /// For a change that writes about `size` bytes. If that is much, it queues with other such.
    pub async fn write_sized<T: Send + 'static>(
        &self,
        purpose: Purpose,
        size: usize,
        change: impl FnMut(&mut Batch<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let _permits = match size >= MIN_LARGE {
            true => Some(self.large_bytes.acquire_many(size.min(LARGE_AT_ONCE) as u32).await),
            false => None,
        };
        self.write_for(purpose, change).await
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.queue.close();
        if let Some(thread) = self.thread.take() {
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}
