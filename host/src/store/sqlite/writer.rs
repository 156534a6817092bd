//! The one thread that writes. Whatever arrives while it commits shares the next commit.

use std::path::Path;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use super::flusher::Flusher;
use crate::store::{Result, StoreError};

const MAX_BATCH: usize = 512;

/// Under load, how long a commit waits for more writes to share it.
const GATHER: Duration = Duration::from_micros(300);
/// A commit of this many writes is a sign of load. A few callers are never kept waiting.
const BUSY: usize = 6;

/// One transaction, and what it has done to the totals.
pub struct Batch<'a> {
    pub db: &'a Connection,
    pub tasks: i64,
    pub finished: i64,
}

trait Job: Send {
    /// May be called again after a rollback.
    fn apply(&mut self, batch: &mut Batch<'_>) -> rusqlite::Result<()>;

    fn finish(self: Box<Self>, committed: Result<()>);
}

struct Write<F, T> {
    change: F,
    value: Option<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<F: FnMut(&mut Batch<'_>) -> rusqlite::Result<T> + Send, T: Send> Job for Write<F, T> {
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
}

type Jobs = Sender<Box<dyn Job>>;

impl Writer {
    pub fn start(connection: Connection, path: &Path) -> std::io::Result<Self> {
        let flusher = Flusher::start(path)?;
        let (jobs, queue) = channel();
        let thread = thread::Builder::new()
            .name("skep-sqlite".into())
            .spawn(move || serve(connection, &queue, flusher))?;
        Ok(Self { running: Some((jobs, thread)) })
    }

    /// Returns once `change` is committed.
    pub async fn write<T: Send + 'static>(
        &self,
        change: impl FnMut(&mut Batch<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, committed) = oneshot::channel();
        let (jobs, _) = self.running.as_ref().ok_or_else(closed)?;
        jobs.send(Box::new(Write { change, value: None, reply })).map_err(|_| closed())?;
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

fn serve(mut connection: Connection, queue: &Receiver<Box<dyn Job>>, mut flusher: Flusher) {
    let (mut last_size, mut alarm) = (0, Alarm::default());
    while let Ok(first) = queue.recv() {
        if last_size >= BUSY {
            thread::sleep(GATHER);
        }
        let mut jobs: Vec<_> = [first].into_iter().chain(queue.try_iter()).take(MAX_BATCH).collect();
        last_size = jobs.len();
        let together = commit(&mut connection, &mut jobs);
        flusher.note_commit();
        for mut job in jobs {
            // One write that can't be made, such as a large one on a full disk, must not fail the others.
            let alone = together.is_err() && last_size > 1;
            let committed = if alone {
                commit(&mut connection, std::slice::from_mut(&mut job))
            } else {
                together.clone()
            };
            alarm.note(&committed);
            job.finish(committed);
        }
    }
}

fn commit(connection: &mut Connection, jobs: &mut [Box<dyn Job>]) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut batch = Batch { db: &transaction, tasks: 0, finished: 0 };
    jobs.iter_mut().try_for_each(|job| job.apply(&mut batch))?;
    if (batch.tasks, batch.finished) != (0, 0) {
        let update = "UPDATE totals SET tasks = tasks + ?, finished = finished + ?";
        transaction.prepare_cached(update)?.execute([batch.tasks, batch.finished])?;
    }
    Ok(transaction.commit()?)
}

/// Logs a failing store now and then, rather than at every write.
#[derive(Default)]
struct Alarm(Option<std::time::Instant>);

impl Alarm {
    fn note(&mut self, committed: &Result<()>) {
        if let Err(error) = committed
            && self.0.is_none_or(|raised| raised.elapsed() > Duration::from_secs(10))
        {
            self.0 = Some(std::time::Instant::now());
            tracing::error!("{error}");
        }
    }
}
