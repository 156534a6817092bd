//! Keeps the database from filling its disk so far that it can no longer delete.
//!
//! A commit goes to the write-ahead log, and a checkpoint later copies it into the file. If the file
//! can't grow for that, the log is never emptied, and every write fails from then on. So a commit is
//! refused unless the disk has room for all that the file has yet to take.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use crate::error::StoreError;
use crate::store::Result;

/// What new work leaves free, on a disk that is at least 16 times as large.
const MAX_MARGIN: u64 = 8 << 20;

/// What a write is for, which decides how much of the disk it may take.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// Deleting, or taking an accepted task towards its end. Both lead to more room.
    Upkeep,
    NewWork,
}

pub fn disk_is_full() -> StoreError {
    StoreError::Unavailable("its disk is full".into())
}

pub struct Disk {
    database: PathBuf,
    /// A file that only takes room, to be given up when another program has filled the disk.
    reserve: PathBuf,
    /// SQLite would compile the pragma anew each time.
    page_size: OnceCell<i64>,
}

struct Room {
    free: u64,
    margin: u64,
}

impl Disk {
    pub fn of(database: &Path) -> Self {
        Self {
            database: database.into(),
            reserve: database.with_extension("reserve"),
            page_size: OnceCell::new(),
        }
    }

    fn room(&self) -> std::io::Result<Room> {
        let disk = rustix::fs::statvfs(&self.database)?;
        // Some file systems have no size to report.
        if disk.f_blocks == 0 {
            return Ok(Room { free: u64::MAX, margin: MAX_MARGIN });
        }
        let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
        Ok(Room { free: bytes(disk.f_bavail), margin: MAX_MARGIN.min(bytes(disk.f_blocks) / 16) })
    }

    /// The size of the reserve, and of the write that shows whether there is room again.
    fn reserve_size(&self) -> u64 {
        self.room().map_or(MAX_MARGIN, |room| room.margin) / 8
    }

    /// Call it last in a transaction, which is to be rolled back if it fails.
    pub fn check_room(&self, db: &Connection, purpose: Purpose) -> Result<()> {
        let unknown = |error| StoreError::Unavailable(format!("its disk can't be measured: {error}"));
        let page_size = match self.page_size.get() {
            Some(known) => *known,
            None => pragma(db, "PRAGMA page_size").inspect(|size| _ = self.page_size.set(*size))?,
        };
        let wanted = (pragma(db, "PRAGMA page_count")? * page_size).cast_unsigned();
        let growth = wanted.saturating_sub(self.database.metadata().map_err(unknown)?.len());
        if growth == 0 {
            return Ok(());
        }
        let Room { free, margin } = self.room().map_err(unknown)?;
        let margin = if purpose == Purpose::NewWork { margin } else { margin / 4 };
        if free >= growth + margin { Ok(()) } else { Err(disk_is_full()) }
    }

    /// Tries a write of some size, and takes it back.
    pub fn probe(&self, db: &mut Connection) -> Result<()> {
        let trial = db.transaction()?;
        trial.execute("CREATE TABLE probe AS SELECT zeroblob(?)", [self.reserve_size().cast_signed()])?;
        trial.cache_flush()?;
        self.check_room(&trial, Purpose::NewWork)
    }

    /// Gives the write-ahead log's room back to the disk.
    pub fn make_room(&self, db: &Connection) {
        if self.is_full()
            && let Ok(reserve) = std::fs::File::options().write(true).open(&self.reserve)
        {
            // The rest is for a restart, in case the other program takes this room too.
            let _ = reserve.set_len(self.reserve_size() / 2);
        }
        // Whether it worked shows at the next write.
        let _ = db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
    }

    fn is_full(&self) -> bool {
        self.room().is_ok_and(|room| room.free < room.margin / 8)
    }

    pub fn free_reserve_if_full(&self) {
        if self.is_full() {
            // It may have been given up already.
            let _ = std::fs::remove_file(&self.reserve);
        }
    }

    pub fn restore_reserve(&self) {
        let is_whole = self.reserve.metadata().is_ok_and(|file| file.len() >= self.reserve_size());
        if !is_whole && self.room().is_ok_and(|room| room.free > room.margin) {
            // The store works without it.
            let _ = std::fs::write(&self.reserve, vec![0; self.reserve_size() as usize]);
        }
    }
}

pub fn pragma(db: &Connection, query: &str) -> rusqlite::Result<i64> {
    db.prepare_cached(query)?.query_row([], |row| row.get(0))
}
