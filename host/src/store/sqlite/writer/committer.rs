//! The writer's thread: it commits what has gathered, and indexes the log in between.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::Connection;

use super::queue::Queue;
use super::syncer::Syncer;
use super::{Batch, Job, TaskState};
use crate::store::Result;
use crate::store::sqlite::disk::{Disk, Purpose};

/// While the gateway is busy, a commit waits for this many writes to share it, but for no longer than
/// this. Tasks that are answered together also cost less each, since they share the processor's caches.
const GATHER_COUNT: usize = 32;
const GATHER_TIME: Duration = Duration::from_millis(2);
/// The longest that a change stays in the log.
const INDEX_DELAY: Duration = Duration::from_millis(100);
/// How often a store that takes no writes is tried.
const PROBE: Duration = Duration::from_secs(1);

pub struct Committer {
    connection: Connection,
    disk: Disk,
    tasks: Arc<TaskState>,
    pub queue: Arc<Queue>,
    pub health: Arc<Mutex<Result<()>>>,
    /// Health must come back even if no write does, as when a load balancer has taken the gateway out.
    next_probe: Option<Instant>,
    next_indexing: Option<Instant>,
    alarm: Alarm,
}

impl Committer {
    pub fn new(connection: Connection, path: &Path, tasks: Arc<TaskState>) -> Self {
        let mut committer = Self {
            connection,
            disk: Disk::of(path),
            tasks,
            queue: Arc::default(),
            health: Arc::new(Mutex::new(Ok(()))),
            next_probe: None,
            next_indexing: None,
            alarm: Alarm::default(),
        };
        committer.probe();
        committer
    }

    pub fn serve(&mut self, mut syncer: Syncer) {
        let mut last_size = 0;
        loop {
            self.do_upkeep();
            self.queue.wait(self.next_probe.into_iter().chain(self.next_indexing).min());
            // A lone caller is never kept waiting.
            if last_size > 1 {
                self.queue.gather(GATHER_COUNT, Instant::now() + GATHER_TIME);
            }
            let Some(jobs) = self.queue.take() else { break };
            let is_alone = jobs.len() == 1 && last_size <= 1;
            last_size = jobs.len();
            if !jobs.is_empty() {
                self.commit_all(jobs, &mut syncer, is_alone);
            }
        }
        // What stays in the log is found there at the next start.
        let _ = self.index_log();
    }

    fn do_upkeep(&mut self) {
        let now = Instant::now();
        if self.next_probe.is_some_and(|due| due <= now) {
            self.probe();
        }
        if self.tasks.backlog.is_empty() {
            self.next_indexing = None;
            return;
        }
        let due = *self.next_indexing.get_or_insert(now + INDEX_DELAY);
        let has_just_failed = due > now + INDEX_DELAY;
        if due <= now || (self.tasks.backlog.is_full() && !has_just_failed) {
            // Nobody waits for this commit to reach the disk, since the `log` table is there already.
            let indexed = self.index_log();
            self.note(&indexed);
            self.next_indexing = indexed.is_err().then(|| Instant::now() + PROBE);
        }
    }

    fn commit_all(&mut self, mut jobs: Vec<Box<dyn Job>>, syncer: &mut Syncer, is_alone: bool) {
        if let Err(error) = syncer.begin_commit() {
            return jobs.into_iter().for_each(|job| job.finish(Err(error.clone())));
        }
        let together = self.commit(&mut jobs);
        if together.is_ok() {
            return syncer.finish_once_synced(jobs, is_alone);
        }
        // One write that can't be made, such as a large one on a full disk, must not fail the others.
        let are_several = jobs.len() > 1;
        let mut committed = Vec::new();
        for mut job in jobs {
            let alone =
                if are_several { self.commit(std::slice::from_mut(&mut job)) } else { together.clone() };
            self.note(&alone);
            match alone {
                Ok(()) => committed.push(job),
                Err(error) => job.finish(Err(error)),
            }
        }
        syncer.finish_once_synced(committed, false);
    }

    fn note(&mut self, committed: &Result<()>) {
        if committed.is_err() && self.next_probe.is_none() {
            self.probe();
        }
        self.alarm.note(committed);
    }

    fn probe(&mut self) {
        let health = self.with_room(|this| this.disk.probe(&mut this.connection));
        if health.is_ok() {
            self.disk.restore_reserve();
        }
        self.next_probe = health.is_err().then(|| Instant::now() + PROBE);
        *self.health.lock() = health;
    }

    fn commit(&mut self, jobs: &mut [Box<dyn Job>]) -> Result<()> {
        let purpose = jobs.iter().map(|job| job.purpose()).max().unwrap_or(Purpose::Upkeep);
        self.with_room(|this| {
            this.transact(purpose, |batch| jobs.iter_mut().try_for_each(|job| job.apply(batch)))
        })
    }

    fn index_log(&mut self) -> Result<()> {
        self.with_room(|this| this.transact(Purpose::Upkeep, |batch| batch.index_log()))
    }

    /// What fails is tried once more with an empty write-ahead log. What it wrote there in vain is not
    /// left either.
    fn with_room(&mut self, mut write: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut attempt = || write(self).inspect_err(|_| self.disk.make_room(&self.connection));
        attempt().or_else(|_| attempt())
    }

    fn transact(
        &self,
        purpose: Purpose,
        change: impl FnOnce(&mut Batch<'_>) -> rusqlite::Result<()>,
    ) -> Result<()> {
        let db = &self.connection;
        // rusqlite's own transactions would compile these statements for each commit.
        db.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
        let mut batch = Batch::new(db, &self.tasks.backlog);
        let committed = change(&mut batch).map_err(Into::into).and_then(|()| self.finish(&batch, purpose));
        if committed.is_err() {
            // It fails if SQLite has rolled back by itself.
            let _ = db.execute_batch("ROLLBACK");
            return committed;
        }
        self.tasks.backlog.follow(batch.log);
        self.tasks.growth.add(usize::try_from(batch.finished_size).unwrap_or(0));
        if batch.has_shrunk {
            self.disk.make_room(db);
        }
        Ok(())
    }

    fn finish(&self, batch: &Batch<'_>, purpose: Purpose) -> Result<()> {
        batch.write_log()?;
        let totals = [batch.tasks, batch.finished, batch.finished_size];
        if totals != [0; 3] {
            let update = "UPDATE totals SET tasks = tasks + ?, finished = finished + ?, size = size + ?";
            batch.db.prepare_cached(update)?.execute(totals)?;
        }
        self.disk.check_room(batch.db, purpose)?;
        batch.db.prepare_cached("COMMIT")?.execute([])?;
        Ok(())
    }
}

/// After a panic, writes must fail rather than wait for ever.
impl Drop for Committer {
    fn drop(&mut self) {
        self.queue.close();
        while self.queue.take().is_some() {}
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
