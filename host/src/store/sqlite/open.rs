//! Opens the database, and migrates it. One that can't be used is refused before any write.

use std::fmt::Display;
use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::columns::FINISHED;
use super::disk::Disk;

/// Entry N takes a database from version N to N + 1. A released entry never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
    include_str!("migrations/4.sql"),
    include_str!("migrations/5.sql"),
    include_str!("migrations/6.sql"),
    include_str!("migrations/7.sql"),
    include_str!("migrations/8.sql"),
    include_str!("migrations/9.sql"),
];

/// The first version that has events.
const WITH_EVENTS: usize = 3;
/// Offsets that were given after a backup was made must not be given again, or readers would pass
/// over the new events. They are told of a gap instead.
const SKIP_LOST_OFFSETS: &str = "UPDATE event_totals SET next = max(next, CAST(unixepoch('subsec') * 1000 AS INTEGER) * 1000) \
    WHERE next > 1";

/// "skep", in the file's header.
const APPLICATION_ID: i32 = 0x736b_6570;

/// A database up to this size is read whole at start. A larger one is only probed, so that starting
/// takes the same time however many tasks are stored.
const CHECKED_WHOLE: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{}: can't open the database: {problem}\n  {advice}", path.display())]
pub struct OpenError {
    path: PathBuf,
    problem: String,
    advice: &'static str,
    is_in_use: bool,
}

impl OpenError {
    pub fn is_in_use(&self) -> bool {
        self.is_in_use
    }

    fn new(path: &Path, problem: impl Display, advice: &'static str) -> Self {
        Self { path: path.to_owned(), problem: problem.to_string(), advice, is_in_use: false }
    }

    pub(super) fn unusable(path: &Path, error: impl Display) -> Self {
        Self::new(
            path,
            error,
            "Check that its folder is writable and has room, or choose another with --data.",
        )
    }

    fn damaged(path: &Path, how: impl Display) -> Self {
        let advice =
            "It was left untouched. Restore a backup, or move it and its -wal file away to start empty.";
        Self::new(path, format_args!("it is damaged: {how}"), advice)
    }

    pub(super) fn from_sqlite(path: &Path, error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
                Self::damaged(path, error)
            }
            Some(_) => Self::unusable(path, error),
        }
    }
}

/// Returns the connection for writing, and the lock that keeps other gateways out.
pub fn open(path: &Path, fsync: bool) -> Result<(Connection, File), OpenError> {
    let lock = lock(path)?;
    // Even to read takes a little room, for the index of the log.
    Disk::of(path).free_reserve_if_full();
    let version = examine(path)?;
    // SQLite gives its other files the mode of this one.
    if !path.exists() {
        create_private(path).map_err(|error| OpenError::unusable(path, error))?;
        if fsync {
            sync_folders_above(path);
        }
    }
    let connection = prepare(path, version, fsync).map_err(|error| OpenError::from_sqlite(path, error))?;
    Ok((connection, lock))
}

fn create_private(path: &Path) -> std::io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    File::options().create(true).append(true).mode(0o600).open(path)
}

/// A commit is of no use if a power cut loses the new folder that it is in.
fn sync_folders_above(path: &Path) {
    for folder in path.canonicalize().unwrap_or_default().ancestors().skip(1) {
        // One that can't be opened was not made just now.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
    }
}

pub(super) fn lock(path: &Path) -> Result<File, OpenError> {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let file =
        create_private(&real.with_extension("lock")).map_err(|error| OpenError::unusable(path, error))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            let advice = "Stop that one, or give this one its own folder with --data.";
            Err(OpenError { is_in_use: true, ..OpenError::new(path, "it is in use by another skep", advice) })
        }
        Err(TryLockError::Error(error)) => Err(OpenError::unusable(path, error)),
    }
}

/// Returns the schema's version, through a connection that can't change the file.
fn examine(path: &Path) -> Result<usize, OpenError> {
    let length = |path: &Path| path.metadata().map_or(0, |file| file.len());
    let size = length(path);
    let log_size = length(&path.with_extension("db-wal"));
    if size == 0 {
        return if log_size == 0 {
            Ok(0)
        } else {
            Err(OpenError::damaged(path, "only its -wal file is left"))
        };
    }
    let failed = |error| OpenError::from_sqlite(path, error);
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(failed)?;
    let header = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) \
                  FROM pragma_application_id, pragma_user_version";
    let header = db.query_row(header, [], |row| <(i32, i64, i64)>::try_from(row)).map_err(failed)?;
    let version = match header {
        // Its first migration was cut short.
        (0, 0, 0) => return Ok(0),
        (APPLICATION_ID, version, _) => usize::try_from(version).unwrap_or(usize::MAX),
        _ => {
            return Err(OpenError::new(
                path,
                "it belongs to another program",
                "Choose another folder with --data.",
            ));
        }
    };
    if version > MIGRATIONS.len() {
        let problem =
            format!("a newer skep wrote it (version {version}; this one knows up to {})", MIGRATIONS.len());
        return Err(OpenError::new(
            path,
            problem,
            "It was left untouched. Upgrade skep, or restore an older backup.",
        ));
    }
    match check(&db, size <= CHECKED_WHOLE).map_err(failed)? {
        Some(fault) => Err(OpenError::damaged(path, crate::model::text::printable(&fault))),
        None => Ok(version),
    }
}

/// Returns what is wrong, if anything.
fn check(db: &Connection, whole: bool) -> rusqlite::Result<Option<String>> {
    let ends = format!(
        "SELECT (SELECT min(seq) FROM tasks), (SELECT max(seq) FROM tasks), \
         (SELECT min(updated_at) FROM tasks WHERE {FINISHED}), (SELECT count(*) FROM cards) FROM totals"
    );
    db.query_row(&ends, [], |_| Ok(()))?;
    if !whole {
        return Ok(None);
    }
    let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    Ok((verdict != "ok").then_some(verdict))
}

fn prepare(path: &Path, version: usize, fsync: bool) -> rusqlite::Result<Connection> {
    let mut db = Connection::open(path)?;
    // A backup that `VACUUM INTO` made is not in WAL mode, and nothing else is.
    let mode: String = db.pragma_query_value(None, "journal_mode", |row| row.get(0))?;
    if version >= WITH_EVENTS && mode != "wal" {
        db.execute_batch(SKIP_LOST_OFFSETS)?;
    }
    if version == 0 {
        // It lets a sweep shrink the file, and can only be chosen for a new one.
        db.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    }
    db.pragma_update(None, "journal_mode", "WAL")?;
    // With this SQLite syncs only around a checkpoint. `writer/syncer.rs` syncs each commit.
    db.pragma_update(None, "synchronous", "NORMAL")?;
    db.pragma_update(None, "fullfsync", fsync)?;
    // Every write waits for a checkpoint, so each is kept to about 8 MiB, or some 20 ms.
    db.pragma_update(None, "wal_autocheckpoint", 2000)?;
    db.pragma_update(None, "journal_size_limit", 64 << 20)?;
    db.pragma_update(None, "temp_store", "MEMORY")?;
    db.set_prepared_statement_cache_capacity(64);
    migrate(&mut db, MIGRATIONS, version)?;
    Ok(db)
}

/// Each step is one transaction, so a crash leaves the database at one version or the next.
pub(super) fn migrate(db: &mut Connection, migrations: &[&str], from: usize) -> rusqlite::Result<()> {
    for (version, migration) in (1..).zip(migrations).skip(from) {
        let step = db.transaction()?;
        step.execute_batch(migration)?;
        step.pragma_update(None, "application_id", APPLICATION_ID)?;
        step.pragma_update(None, "user_version", version)?;
        step.commit()?;
    }
    Ok(())
}
