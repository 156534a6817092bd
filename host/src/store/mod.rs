//! Where tasks, remote cards, agents' state and events are kept. Each write is atomic for one record and safe to repeat.

mod events;
mod memory;
pub mod nats;
mod retention;
mod sqlite;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;

pub use events::{EventStore, Filters, Scan};

use self::memory::MemoryStore;
pub use self::retention::Retention;
pub use self::sqlite::OpenError;
use self::sqlite::SqliteStore;
use crate::config::Tasks;
use crate::model::{Caller, Change, Changed, Record, Registration, State, Summary, TaskId};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StoreError {
    /// The write did not follow the stored revision, or the task had already ended.
    #[error("the task was changed by another writer")]
    Conflict,
    /// The same call may work later. With NATS, the change may have been made all the same.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
}

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

pub fn in_memory(settings: &Tasks) -> Arc<dyn LocalStore> {
    Arc::new(MemoryStore::new(Retention::in_memory(settings)))
}

/// Opens or creates the database in `file`.
pub fn on_disk(file: &Path, settings: &Tasks, fsync: bool) -> Result<Arc<dyn LocalStore>, OpenError> {
    Ok(Arc::new(SqliteStore::open(file, Retention::durable(settings), fsync)?))
}

pub trait Store: TaskStore + CardStore + StateStore {
    /// Whether what is stored outlives the process.
    fn is_durable(&self) -> bool;

    /// Why it takes no writes just now, if it doesn't.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

/// The store of a single gateway, which holds its events too.
pub trait LocalStore: Store + EventStore {}

impl<T: Store + EventStore> LocalStore for T {}

#[async_trait]
pub trait TaskStore: Send + Sync {
    /// Stores `record` if its revision is the next one. A repeat of the last write changes nothing.
    async fn put_task(&self, record: Arc<Record>) -> Result<()>;

    async fn task(&self, id: TaskId) -> Result<Option<Arc<Record>>>;

    /// The task that `caller` submitted under this idempotency key.
    async fn task_by_key(&self, caller: &Arc<str>, key: &str) -> Result<Option<Arc<Record>>>;

    /// Newest first.
    async fn list_tasks(&self, filter: Filter) -> Result<Page>;

    /// The latest to change first.
    async fn search_tasks(&self, search: Search) -> Result<Page>;

    /// Oldest first.
    async fn unfinished_tasks(&self) -> Result<Vec<Arc<Record>>>;

    async fn count_tasks(&self) -> Result<usize>;

    /// Deletes the finished tasks that [`Retention`] no longer covers at `now`.
    async fn sweep(&self, now: u64) -> Result<()>;

    /// Waits until so much has been stored that a sweep should come early.
    async fn until_grown(&self) {
        std::future::pending().await
    }
}

#[async_trait]
pub trait CardStore: Send + Sync {
    async fn put_card(&self, card: Arc<Registration>) -> Result<()>;

    async fn delete_card(&self, name: &str) -> Result<()>;

    async fn cards(&self) -> Result<Vec<Arc<Registration>>>;
}

/// Each agent's own keys and values.
#[async_trait]
pub trait StateStore: Send + Sync {
    async fn value(&self, agent: &Arc<str>, key: String) -> Result<Option<Vec<u8>>>;

    /// The first `limit`, in byte order.
    async fn keys(&self, agent: &Arc<str>, prefix: String, limit: usize) -> Result<Vec<String>>;

    /// Compares, checks the quota and writes, as one step.
    async fn change_value(&self, agent: &Arc<str>, change: Change, quota: usize) -> Result<Changed>;
}

#[derive(Clone, Debug)]
pub struct Filter {
    /// Only tasks that this caller may read.
    pub reader: Arc<Caller>,
    /// Empty means any.
    pub states: Vec<State>,
    pub agent: Option<String>,
    pub offset: usize,
    pub limit: usize,
}

impl Filter {
    fn count_limit(&self) -> usize {
        self.offset.saturating_add(self.limit).max(MAX_COUNTED).saturating_add(1)
    }
}

/// Each field that is given narrows it.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// Only tasks that this caller may read.
    pub reader: Option<Arc<Caller>>,
    /// Tasks that this agent ran, or that a route sent on from this name.
    pub agent: Option<String>,
    pub context: Option<String>,
    pub parent: Option<String>,
    pub state: Option<State>,
    pub changed_since: u64,
    /// The time and id of the last task of the page before. The total doesn't depend on it.
    pub after: Option<(u64, TaskId)>,
    pub limit: usize,
}

impl Search {
    /// The reader's id, if it may read nobody else's tasks.
    fn sole_caller(&self) -> Option<&str> {
        self.reader.as_ref().filter(|reader| !reader.is_admin() && !reader.deploy).map(|reader| &*reader.id)
    }
}

/// Counting stops past this, so that a page costs the same however many tasks are stored.
const MAX_COUNTED: usize = 10_000;

#[derive(Debug, Default)]
pub struct Page {
    pub tasks: Vec<Summary>,
    /// Exact up to 10,000 and up to the end of this page; past both, a lower bound.
    pub total: usize,
}

/// Whether a write of `revision` changes a task that is stored as `current`.
fn follows(current: Option<(u32, State)>, revision: u32) -> Result<bool> {
    match current {
        None if revision == 1 => Ok(true),
        Some((stored, _)) if stored == revision => Ok(false),
        Some((stored, state)) if stored + 1 == revision && !state.is_final() => Ok(true),
        _ => Err(StoreError::Conflict),
    }
}
