//! Sends the write-ahead log (WAL) to the disk on a thread of its own, so that the writer can go on to the
//! next commit. A write is acknowledged, and a read returns, only once all before it is there.
//!
//! Without `fsync` nothing waits for it. It still runs now and then, since a checkpoint must wait for
//! all of the WAL, and would otherwise hold up every write for a tenth of a second.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::watch;

use super::Job;
use crate::error::StoreError;
use crate::store::Result;

/// Well under the commits between two checkpoints, so that little is left for one to wait for.
const COMMITS_PER_FLUSH: u64 = 32;
const RETRY: Duration = Duration::from_secs(1);

/// How many commits are on the disk.
pub struct Synced {
    /// It stays 0 without `fsync`.
    begun: AtomicU64,
    done: watch::Sender<Progress>,
    database: PathBuf,
    /// Locked for each sync, since the kernel reports a failure to only one of two at once.
    wal: Mutex<File>,
}

struct Progress {
    /// The number of the last commit that is on the disk.
    number: u64,
    /// Why no later one is, after a failed sync.
    health: Result<()>,
}

pub struct Syncer {
    synced: Arc<Synced>,
    fsync: bool,
    commits: u64,
    running: Option<(Sender<Commit>, JoinHandle<()>)>,
}

struct Commit {
    number: u64,
    jobs: Vec<Box<dyn Job>>,
}

impl Synced {
    pub fn check(&self) -> Result<()> {
        self.done.borrow().health.clone()
    }

    /// Call it after a read, which may have seen a commit that a power cut could still undo.
    pub async fn catch_up(&self) -> Result<()> {
        let begun = self.begun.load(SeqCst);
        let is_over = |done: &Progress| done.number >= begun || done.health.is_err();
        // It can't fail while `self` has the sender.
        let _ = self.done.subscribe().wait_for(is_over).await;
        self.check()
    }

    /// Says whether the commits up to `number` are on the disk now.
    fn sync(&self, number: u64) -> bool {
        let wal = self.wal.lock();
        if self.check().is_err() {
            return false;
        }
        let outcome = wal.sync_data().map_err(|error| {
            tracing::error!("the database can't be synced to its disk: {error}");
            StoreError::Unavailable("its disk is full or failing".into())
        });
        let is_synced = outcome.is_ok();
        self.note(number, outcome);
        is_synced
    }

    /// After a failed sync the kernel forgets which pages it has yet to write, so a second sync proves
    /// nothing. A checkpoint writes them all again, into the database. Says whether that worked.
    fn recover(&self, number: u64) -> bool {
        let _wal = self.wal.lock();
        let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
        let is_held_up =
            Connection::open(&self.database).and_then(|db| db.query_row(checkpoint, [], |row| row.get(0)));
        let has_recovered = is_held_up == Ok(false);
        if has_recovered {
            self.note(number, Ok(()));
        }
        has_recovered
    }

    /// A later commit may have been synced first, by the writer itself.
    fn note(&self, number: u64, outcome: Result<()>) {
        self.done.send_modify(|done| {
            if outcome.is_ok() {
                done.number = done.number.max(number);
            }
            done.health = outcome;
        });
    }

    fn serve(&self, commits: &Receiver<Commit>) {
        while let Ok(mut all) = commits.recv() {
            commits.try_iter().for_each(|later| all.join(later));
            // The writes are in the database, so their callers can't be told that they failed.
            let mut is_synced = self.sync(all.number);
            while !is_synced {
                match commits.recv_timeout(RETRY) {
                    Ok(later) => all.join(later),
                    Err(RecvTimeoutError::Timeout) => is_synced = self.recover(all.number),
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
            all.acknowledge();
        }
    }
}

impl Commit {
    fn join(&mut self, later: Self) {
        self.number = later.number;
        self.jobs.extend(later.jobs);
    }

    fn acknowledge(self) {
        self.jobs.into_iter().for_each(|job| job.finish(Ok(())));
    }
}

impl Syncer {
    pub fn start(database: &Path, fsync: bool) -> std::io::Result<Self> {
        let database = database.canonicalize()?;
        let wal = File::open(database.with_extension("db-wal"))?;
        // A gateway that was killed may have left a commit that is not on the disk yet. If this fails,
        // so will the next.
        let _ = wal.sync_data();
        let done = watch::Sender::new(Progress { number: 0, health: Ok(()) });
        let synced = Arc::new(Synced { begun: AtomicU64::new(0), done, database, wal: Mutex::new(wal) });
        let (sender, commits) = channel();
        let own = synced.clone();
        let thread = thread::Builder::new().name("skep-syncer".into()).spawn(move || own.serve(&commits))?;
        Ok(Self { synced, fsync, commits: 0, running: Some((sender, thread)) })
    }

    pub fn synced(&self) -> &Arc<Synced> {
        &self.synced
    }

    /// Unless it fails, [`Self::finish_once_synced`] must follow.
    pub fn begin_commit(&mut self) -> Result<()> {
        self.synced.check()?;
        self.commits += 1;
        if self.fsync {
            self.synced.begun.store(self.commits, SeqCst);
        }
        Ok(())
    }

    /// For a write that `is_alone` the writer syncs by itself, which saves it the wait for another thread.
    pub(super) fn finish_once_synced(&mut self, jobs: Vec<Box<dyn Job>>, is_alone: bool) {
        let commit = Commit { number: self.commits, jobs };
        if !self.fsync {
            commit.acknowledge();
            if self.commits.is_multiple_of(COMMITS_PER_FLUSH) {
                self.send(Commit { number: self.commits, jobs: Vec::new() });
            }
        } else if is_alone && self.synced.sync(commit.number) {
            commit.acknowledge();
        } else {
            self.send(commit);
        }
    }

    fn send(&self, commit: Commit) {
        if let Some((sender, _)) = &self.running {
            // If the thread has panicked, the jobs are dropped, which fails them.
            let _ = sender.send(commit);
        }
    }
}

impl Drop for Syncer {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.running.take() {
            drop(sender);
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}
