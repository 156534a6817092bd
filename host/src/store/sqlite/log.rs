//! The `log` table. A commit appends all its changes to tasks as one row, which has no index. They are
//! moved into the indexed tables later, hundreds at a time, and until then reads find them in memory.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension};

use super::change::Change;
use super::columns::{id_in, key_of};
use super::writer::Batch;
use super::{from_json, tasks, to_json, undecodable};
use crate::error::StoreError;
use crate::model::{Record, State, Summary, TaskId};
use crate::store::{Result, follows};

/// A larger change goes straight to the tables, since to write it twice costs more than the log saves.
pub const MAX_LOGGED: usize = 32 << 10;
/// The log is indexed once it holds this much. More would keep the writer from commits for too long.
pub const FULL: usize = 128 << 10;
/// Past this, a commit that adds to the log indexes it first, and so fails while that does.
const OVERFULL: usize = 4 * FULL;

/// A change in the log.
pub struct Logged {
    pub change: Change,
    /// The task as the change leaves it, if it has entries. Any other is all in its head, and its record
    /// is freed at once, while the next task can have that memory from the processor's cache.
    whole: Option<Arc<Record>>,
}

impl Logged {
    pub fn new(change: Change, record: Arc<Record>) -> Arc<Self> {
        Arc::new(Self { whole: change.entry.is_some().then_some(record), change })
    }

    pub fn summary(&self) -> &Summary {
        &self.change.summary
    }

    pub fn record(&self) -> Result<Arc<Record>> {
        if let Some(record) = &self.whole {
            return Ok(record.clone());
        }
        let Change { summary, revision, head, .. } = &self.change;
        let work = serde_json::from_str(head.get()).map_err(|error| undecodable(0, error))?;
        Ok(Arc::new(Record { summary: summary.clone(), revision: *revision, work }))
    }
}

/// What the `log` table holds. Only the writer changes it, and only after a commit.
#[derive(Default)]
pub struct Backlog(Mutex<Unindexed>);

#[derive(Default)]
struct Unindexed {
    changes: Vec<Arc<Logged>>,
    size: usize,
    /// Each task's last index in `changes`, by its `seq`.
    latest: HashMap<i64, usize>,
    /// The same, by its caller and its idempotency key.
    keys: HashMap<(Arc<str>, String), usize>,
}

/// What one transaction has done to the log.
#[derive(Default)]
pub struct LogChanges {
    /// Whether it has emptied the log. `appended` comes after that.
    has_indexed: bool,
    appended: Vec<Arc<Logged>>,
    /// The highest `seq` in `tasks`, once that has been looked up.
    last_seq: Option<i64>,
}

fn seq_of(id: TaskId) -> i64 {
    key_of(id)[0]
}

impl Backlog {
    /// What a crash left in the log. It writes nothing, so that a gateway can start on a full disk.
    pub fn read(db: &mut Connection) -> rusqlite::Result<Self> {
        let backlog = Self::default();
        let rolled_back = db.transaction()?;
        let mut rows = rolled_back.prepare("SELECT changes FROM log ORDER BY number")?;
        let commits: Vec<Vec<Change>> =
            rows.query_map([], |row| from_json(row, 0))?.collect::<Result<_, _>>()?;
        let changes = Vec::from_iter(commits.into_iter().flatten());
        let mut trial = Batch::new(&rolled_back, &backlog);
        for change in &changes {
            change.apply(&mut trial)?.map_err(|_| rusqlite::Error::InvalidQuery)?;
        }
        let mut records = HashMap::default();
        let mut appended = Vec::new();
        for change in changes {
            let id = change.summary.id;
            let record = match records.get(&id) {
                Some(record) => Arc::clone(record),
                None => tasks::read(&rolled_back, id)?.ok_or(rusqlite::Error::InvalidQuery)?,
            };
            records.insert(id, record.clone());
            appended.push(Logged::new(change, record));
        }
        backlog.follow(LogChanges { appended, ..LogChanges::default() });
        Ok(backlog)
    }

    /// Call it once the transaction is committed.
    pub fn follow(&self, done: LogChanges) {
        let mut own = self.0.lock();
        let mut indexed = Vec::new();
        if done.has_indexed {
            indexed = std::mem::take(&mut own.changes);
            own.size = 0;
            own.latest.clear();
            own.keys.clear();
        }
        for logged in done.appended {
            let index = own.changes.len();
            let task = logged.summary();
            own.size += logged.change.size();
            own.latest.insert(seq_of(task.id), index);
            if let Some(key) = &logged.change.key {
                own.keys.insert((task.caller.clone(), key.clone()), index);
            }
            own.changes.push(logged);
        }
        // Readers needn't wait while those are freed.
        drop(own);
        drop(indexed);
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().changes.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.0.lock().size >= FULL
    }

    /// Look here before the tables, since a change leaves here only once it is there.
    pub fn task(&self, id: TaskId) -> Option<Arc<Logged>> {
        self.with_seq(seq_of(id)).filter(|logged| logged.summary().id == id)
    }

    pub fn task_by_key(&self, caller_and_key: &(Arc<str>, String)) -> Option<Arc<Logged>> {
        let own = self.0.lock();
        own.keys.get(caller_and_key).map(|index| own.changes[*index].clone())
    }

    /// The latest change of each task.
    pub fn tasks(&self) -> Vec<Arc<Logged>> {
        let own = self.0.lock();
        own.latest.values().map(|index| own.changes[*index].clone()).collect()
    }

    fn with_seq(&self, seq: i64) -> Option<Arc<Logged>> {
        let own = self.0.lock();
        own.latest.get(&seq).map(|index| own.changes[*index].clone())
    }
}

impl Batch<'_> {
    /// Adds a change to the log, unless it is a repeat. A conflict leaves the rest of the batch alone.
    pub fn append(&mut self, logged: &Arc<Logged>) -> rusqlite::Result<Result<()>> {
        if !self.log.has_indexed && self.backlog.0.lock().size > OVERFULL {
            self.index_log()?;
        }
        let id = logged.change.summary.id;
        let current = match self.stored_as(seq_of(id))? {
            Some((other, ..)) if other != id => return Ok(Err(StoreError::Conflict)),
            current => current.map(|(_, revision, state)| (revision, state)),
        };
        let is_new = follows(current, logged.change.revision);
        if is_new == Ok(true) {
            self.log.appended.push(logged.clone());
        }
        Ok(is_new.map(drop))
    }

    /// Call it before any statement that needs the task's row in `tasks`, or that adds that row.
    pub fn bring_up_to_date(&mut self, task: TaskId) -> rusqlite::Result<()> {
        self.log.last_seq = None;
        match self.logged_as(seq_of(task)) {
            Some(_) => self.index_log(),
            None => Ok(()),
        }
    }

    /// Moves all that the log holds into the tables.
    pub fn index_log(&mut self) -> rusqlite::Result<()> {
        let mut changes = Vec::new();
        if !self.log.has_indexed {
            changes.clone_from(&self.backlog.0.lock().changes);
        }
        if !changes.is_empty() {
            // First, so that the tables can have its pages.
            self.db.prepare_cached("DELETE FROM log")?.execute([])?;
        }
        changes.append(&mut self.log.appended);
        self.log = LogChanges { has_indexed: true, ..LogChanges::default() };
        for logged in changes {
            // It was checked when it was appended.
            logged.change.apply(self)?.map_err(|_| rusqlite::Error::InvalidQuery)?;
        }
        Ok(())
    }

    /// Call it last in the transaction.
    pub fn write_log(&self) -> rusqlite::Result<()> {
        let changes = Vec::from_iter(self.log.appended.iter().map(|logged| &logged.change));
        if !changes.is_empty() {
            let new_tasks = changes.iter().filter(|change| change.revision == 1).count() as i64;
            let mut insert = self.db.prepare_cached("INSERT INTO log VALUES (NULL, ?, ?)")?;
            insert.execute((new_tasks, to_json(&changes)?))?;
        }
        Ok(())
    }

    fn logged_as(&self, seq: i64) -> Option<Arc<Logged>> {
        let is_its = |logged: &&Arc<Logged>| seq_of(logged.change.summary.id) == seq;
        match self.log.appended.iter().rfind(is_its) {
            Some(logged) => Some(logged.clone()),
            None if self.log.has_indexed => None,
            None => self.backlog.with_seq(seq),
        }
    }

    /// The id, the revision and the state of the task that has this `seq`.
    fn stored_as(&mut self, seq: i64) -> rusqlite::Result<Option<(TaskId, u32, State)>> {
        if let Some(logged) = self.logged_as(seq) {
            return Ok(Some((logged.summary().id, logged.change.revision, logged.summary().state)));
        }
        // A new task comes after all that are in the table, which spares it a search.
        if self.log.last_seq.is_none() {
            let mut query = self.db.prepare_cached("SELECT coalesce(max(seq), 0) FROM tasks")?;
            self.log.last_seq = Some(query.query_row([], |row| row.get(0))?);
        }
        if Some(seq) > self.log.last_seq {
            return Ok(None);
        }
        let mut query =
            self.db.prepare_cached("SELECT seq, salt, revision, state FROM tasks WHERE seq = ?")?;
        query.query_row([seq], |row| Ok((id_in(row)?, row.get(2)?, row.get(3)?))).optional()
    }
}

#[cfg(test)]
impl LogChanges {
    pub fn appended(&self) -> usize {
        self.appended.len()
    }
}
