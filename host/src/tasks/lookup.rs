//! Finds a task wherever it is: live, dormant, ended, or on another node.

use std::sync::Arc;

use tokio::sync::watch;

use super::table::Found;
use super::{Live, Order, Tasks, Watch};
use crate::error::{Error, Result, StoreError};
use crate::model::{Caller, Record, State, TaskId};

impl Tasks {
    /// How many unfinished tasks this gateway runs.
    pub fn count(&self) -> usize {
        self.table.len()
    }

    /// Whether this gateway runs the task, and that is not over yet.
    pub fn runs(&self, id: TaskId) -> bool {
        self.table.contains(id)
    }

    /// The stored tasks that this gateway runs, each with its state.
    pub fn stored_states(&self) -> Vec<(TaskId, State)> {
        let state = |found| match found {
            Found::Dormant { state, .. } => Some(state),
            Found::Live(task) => {
                let shared = task.lock();
                shared.stored.then_some(shared.record.summary.state)
            }
        };
        self.table.all().into_iter().filter_map(|(id, found)| Some((id, state(found)?))).collect()
    }

    /// The task, if this gateway runs it. One that is dormant is read back.
    pub async fn own(self: &Arc<Self>, id: TaskId) -> Result<Option<Arc<Live>>> {
        loop {
            let revision = match self.table.get(id) {
                None => return Ok(None),
                Some(Found::Live(task)) => return Ok(Some(task)),
                Some(Found::Dormant { revision, .. }) => revision,
            };
            match self.services.store.task(id).await? {
                Some(record) if record.revision == revision => self.wake(&record),
                Some(record) if record.revision < revision => {
                    return Err(StoreError::Unavailable("it gave an old revision of a task".into()).into());
                }
                // Another node has taken it over.
                _ => self.table.remove_dormant(id, revision),
            }
        }
    }

    /// A task leaves the table only after its end is stored, so this order misses none.
    pub async fn lookup(self: &Arc<Self>, id: TaskId) -> Result<Option<Arc<Live>>> {
        if let Some(task) = self.own(id).await? {
            return Ok(Some(task));
        }
        match self.large_results.get(id, self.services.store.task(id)).await? {
            Some(record) => self.stand_in(record).await.map(Some),
            None => Ok(None),
        }
    }

    /// The task that `caller` submitted under this idempotency key.
    pub(super) async fn by_key(self: &Arc<Self>, caller: &Arc<str>, key: &str) -> Result<Option<Arc<Live>>> {
        if let Some(task) = self.table.live_by_key(caller, key) {
            return Ok(Some(task));
        }
        match self.services.store.task_by_key(caller, key).await? {
            Some(record) if record.summary.state.is_final() => Ok(Some(Live::closed(record))),
            Some(record) => self.lookup(record.summary.id).await,
            None => Ok(None),
        }
    }

    /// Like [`Self::by_key`], for a reader that won't follow the task.
    pub(super) async fn record_by_key(&self, caller: &Arc<str>, key: &str) -> Result<Option<Arc<Record>>> {
        match self.table.live_by_key(caller, key) {
            Some(task) => Ok(Some(task.record())),
            None => Ok(self.services.store.task_by_key(caller, key).await?),
        }
    }

    /// For a stored task that this gateway doesn't run.
    async fn stand_in(&self, record: Arc<Record>) -> Result<Arc<Live>> {
        if record.summary.state.is_final() {
            return Ok(Live::closed(record));
        }
        self.services.coordinator.follow(record).await
    }

    /// Like [`Self::lookup`], for a reader that won't follow the task.
    pub async fn record(&self, id: TaskId) -> Result<Option<Arc<Record>>> {
        let coordinator = &self.services.coordinator;
        match self.table.live(id) {
            Some(task) => coordinator.current_record(id, Some(task.record())).await,
            None => self.large_results.get(id, coordinator.current_record(id, None)).await,
        }
    }

    /// Waits until the task's record `is_wanted`. The task may be dormant meanwhile.
    pub async fn until(
        self: &Arc<Self>,
        id: TaskId,
        is_wanted: impl Fn(&Record) -> bool,
    ) -> Result<Arc<Record>> {
        loop {
            let task = self.lookup(id).await?.ok_or(Error::NoSuchTask)?;
            let mut signal = {
                let mut shared = task.lock();
                if is_wanted(&shared.record) {
                    return Ok(shared.record.clone());
                } else if shared.closed {
                    return Err(Error::Stopping);
                }
                shared.change_signal.get_or_insert_with(|| watch::Sender::new(())).subscribe()
            };
            // Another node's task is followed only for as long as someone here holds it.
            let _followed = (!self.runs(id)).then_some(task);
            // It ends with an error, when the sender is dropped.
            let _ = signal.changed().await;
        }
    }

    /// A task that a caller may not read does not exist.
    pub async fn find(self: &Arc<Self>, caller: &Caller, id: TaskId) -> Result<Arc<Live>> {
        let task = self.lookup(id).await?;
        task.filter(|task| caller.may_read(&task.lock().record.summary)).ok_or(Error::NoSuchTask)
    }

    pub async fn find_to_change(self: &Arc<Self>, caller: &Caller, id: TaskId) -> Result<Arc<Live>> {
        let task = self.find(caller, id).await?;
        if !caller.may_change(&task.record().summary) {
            let text = "only the task's own caller or an admin may answer or cancel it";
            return Err(Error::Forbidden(text.into()));
        }
        Ok(task)
    }

    /// Makes sure that the task would survive a crash, so that its id may be given out.
    pub async fn ensure_stored(&self, watch: &Watch) -> Result<()> {
        watch.task().store_soon(&self.services.store);
        watch.task().until_stored().await
    }

    /// Returns once the agent has stopped and the end is stored.
    pub async fn cancel(&self, task: &Live) -> Result<Arc<Record>> {
        let coordinator = &self.services.coordinator;
        coordinator.check_connected()?;
        let is_first = !task.record().summary.state.is_final() && task.order(Order::Cancel);
        let end = task.until(|shared| match shared.record.summary.state {
            State::Cancelled if is_first => Some(Ok(shared.record.clone())),
            state if state.is_final() => Some(Err(Error::AlreadyEnded)),
            _ => (shared.closed || shared.last_error.is_some()).then(|| Err(shared.why_closed())),
        });
        tokio::select! {
            biased;
            end = end => end,
            () = coordinator.until_owner_is_overdue() => Err(Error::Busy("the task's node doesn't answer".into())),
        }
    }
}
