//! Where tasks, deliveries, remote cards, agents' state and events are kept. Each write is atomic for
//! one record, and safe to repeat.

mod deliveries;
mod events;
mod memory;
mod metadata;
pub mod nats;
mod retention;
mod shared;
mod sqlite;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

pub use deliveries::{DeliveryStore, Offset, Progress, StoredWebhook, WebhookKey};
pub use events::EventStore;
pub use metadata::Metadata;
pub use shared::{MIN_SHARED, SharedReads};

use self::memory::MemoryStore;
pub use self::retention::Retention;
use self::sqlite::SqliteStore;
pub use self::sqlite::{OpenError, report_idleness};
use crate::config::Tasks;
use crate::error::StoreError;
use crate::model::{
    Change, Changed, Page, Record, Registration, State, StateEffect, TaskId, TaskQuery, TaskWrite,
};

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// The pause between tries at a store that is unavailable.
pub const STORE_RETRY: Duration = Duration::from_secs(1);

pub fn in_memory(settings: &Tasks) -> Arc<dyn LocalStore> {
    Arc::new(MemoryStore::new(Retention::in_memory(settings)))
}

/// Opens or creates the database in `file`.
pub fn on_disk(file: &Path, settings: &Tasks, fsync: bool) -> Result<Arc<dyn LocalStore>, OpenError> {
    Ok(Arc::new(SqliteStore::open(file, Retention::durable(settings), fsync)?))
}

pub trait Store: TaskStore + DeliveryStore + CardStore + StateStore {
    /// Whether what is stored outlives the process.
    fn is_durable(&self) -> bool;

    /// How many bytes of agents' earlier files it can hold beside all else.
    fn room_for_versions(&self) -> usize {
        if self.is_durable() { 2 << 30 } else { 64 << 20 }
    }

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
    /// Stores the record if its revision is the next one. A repeat of the last write changes nothing.
    /// A response that becomes due is in the outbox by the time that the record is stored.
    async fn put_task(&self, write: TaskWrite) -> Result<()>;

    /// Stores the record and makes a new change to state, in one commit. A store that can't do that, now or
    /// ever, does neither and gives `None`.
    async fn put_task_with_effect(&self, _: TaskWrite, _: Arc<StateEffect>) -> Option<Changed> {
        None
    }

    async fn task(&self, id: TaskId) -> Result<Option<Arc<Record>>>;

    /// The task that `caller` submitted under this idempotency key.
    async fn task_by_key(&self, caller: &Arc<str>, key: &str) -> Result<Option<Arc<Record>>>;

    async fn list_tasks(&self, query: TaskQuery) -> Result<Page>;

    /// Oldest first.
    async fn unfinished_tasks(&self) -> Result<Vec<Arc<Record>>>;

    async fn count_tasks(&self) -> Result<usize>;

    /// Deletes the finished tasks that [`Retention`] no longer covers at `now`, and the keys that have expired.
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

    /// Like [`Self::change_value`], and remembers the effect for as long as its task is unfinished. With
    /// `is_repeat`, it changes nothing if that effect has been made.
    async fn change_value_once(&self, effect: StateEffect, _is_repeat: bool) -> Result<Changed> {
        self.change_value(&effect.agent, effect.change, effect.quota).await
    }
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
