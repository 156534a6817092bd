//! The one thread that writes. Whatever arrives while it commits shares the next commit.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use super::disk::{Disk, Purpose};
use super::flusher::Flusher;
use crate::error::StoreError;
use crate::store::Result;

const MAX_BATCH: usize = 512;

/// Under load, how long a commit waits for more writes to share it.
const GATHER: Duration = Duration::from_micros(300);
/// A commit of this many writes is a sign of load. A few callers are never kept waiting.
const BUSY: usize = 6;
/// How often a store that takes no writes is tried.
const PROBE: Duration = Duration::from_secs(1);

/// One transaction, and what it has done to the totals.
pub struct Batch<'a> {
    pub db: &'a Connection,
    pub tasks: i64,
    pub finished: i64,
    pub finished_size: i64,
    /// The file has become smaller, which only a checkpoint shows to the disk.
    pub has_shrunk: bool,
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

/// The queue needs no bound of its own: each live task and each request has one write in it at most.
pub struct Writer {
    running: Option<(Jobs, JoinHandle<()>)>,
    health: Arc<Mutex<Result<()>>>,
}

type Jobs = Sender<Box<dyn Job>>;

impl Writer {
    pub fn start(connection: Connection, path: &Path) -> std::io::Result<Self> {
        let flusher = Flusher::start(path)?;
        let disk = Disk::of(path);
        let (health, (jobs, queue)) = (Arc::new(Mutex::new(Ok(()))), channel());
        let mut committer = Committer { connection, disk, health: health.clone(), probed: Instant::now() };
        committer.probe();
        let thread = thread::Builder::new()
            .name("skep-sqlite".into())
            .spawn(move || committer.serve(&queue, flusher))?;
        Ok(Self { running: Some((jobs, thread)), health })
    }

    /// Why new work can't be stored just now, if it can't.
    pub fn check(&self) -> Result<()> {
        self.health.lock().clone()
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
        let (jobs, _) = self.running.as_ref().ok_or_else(closed)?;
        jobs.send(Box::new(Write { purpose, change, value: None, reply })).map_err(|_| closed())?;
        committed.await.map_err(|_| closed())?
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.running.take() {
            drop(jobs);
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}

struct Committer {
    connection: Connection,
    disk: Disk,
    health: Arc<Mutex<Result<()>>>,
    probed: Instant,
}

impl Committer {
    fn serve(&mut self, queue: &Receiver<Box<dyn Job>>, mut flusher: Flusher) {
        let mut last_size = 0;
        let mut alarm = Alarm::default();
        while let Some(first) = self.next_job(queue) {
            if last_size >= BUSY {
                thread::sleep(GATHER);
            }
            let mut jobs: Vec<_> = [first].into_iter().chain(queue.try_iter()).take(MAX_BATCH).collect();
            last_size = jobs.len();
            let together = self.commit(&mut jobs);
            flusher.note_commit();
            for mut job in jobs {
                // One write that can't be made, such as a large one on a full disk, must not fail the others.
                let alone = together.is_err() && last_size > 1;
                let committed =
                    if alone { self.commit(std::slice::from_mut(&mut job)) } else { together.clone() };
                if committed.is_err() && self.is_healthy() {
                    self.probe();
                }
                alarm.note(&committed);
                job.finish(committed);
            }
        }
    }

    /// Health must come back even if no write does, as when a load balancer has taken the gateway out.
    fn next_job(&mut self, queue: &Receiver<Box<dyn Job>>) -> Option<Box<dyn Job>> {
        while !self.is_healthy() {
            if self.probed.elapsed() >= PROBE {
                self.probe();
            }
            match queue.recv_timeout(PROBE) {
                Err(RecvTimeoutError::Timeout) => {}
                job => return job.ok(),
            }
        }
        queue.recv().ok()
    }

    fn is_healthy(&self) -> bool {
        self.health.lock().is_ok()
    }

    fn probe(&mut self) {
        let health = self.with_room(|this| this.disk.probe(&mut this.connection));
        if health.is_ok() {
            self.disk.restore_reserve();
        }
        (*self.health.lock(), self.probed) = (health, Instant::now());
    }

    fn commit(&mut self, jobs: &mut [Box<dyn Job>]) -> Result<()> {
        self.with_room(|this| this.commit_once(jobs))
    }

    /// What fails is tried once more with an empty log. What it wrote there in vain is not left either.
    fn with_room(&mut self, mut write: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut attempt = || write(self).inspect_err(|_| self.disk.make_room(&self.connection));
        attempt().or_else(|_| attempt())
    }

    fn commit_once(&mut self, jobs: &mut [Box<dyn Job>]) -> Result<()> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut batch =
            Batch { db: &transaction, tasks: 0, finished: 0, finished_size: 0, has_shrunk: false };
        jobs.iter_mut().try_for_each(|job| job.apply(&mut batch))?;
        let Batch { tasks, finished, finished_size, has_shrunk, .. } = batch;
        if (tasks, finished, finished_size) != (0, 0, 0) {
            let update = "UPDATE totals SET tasks = tasks + ?, finished = finished + ?, size = size + ?";
            transaction.prepare_cached(update)?.execute([tasks, finished, finished_size])?;
        }
        let purpose = jobs.iter().map(|job| job.purpose()).max();
        self.disk.check_room(&transaction, purpose.unwrap_or(Purpose::Upkeep))?;
        transaction.commit()?;
        if has_shrunk {
            self.disk.make_room(&self.connection);
        }
        Ok(())
    }
}

/// Logs a failing store now and then, rather than at every write.
#[derive(Default)]
struct Alarm(Option<Instant>);

impl Alarm {
    fn note(&mut self, committed: &Result<()>) {
        if let Err(error) = committed
            && self.0.is_none_or(|raised| raised.elapsed() > Duration::from_secs(10))
        {
            self.0 = Some(Instant::now());
            tracing::error!("{error}");
        }
    }
}
