//! Finding, following and cancelling tasks. A task that a caller may not read does not exist.

use std::sync::Arc;

use super::live::{Live, Order};
use super::peers::TAKEOVER_WAIT;
use super::{Error, Gateway, Result, Watch};
use crate::model::{Caller, Record, State, TaskId};
use crate::store::{Filter, Page, Search};

pub struct Query {
    /// Empty means any.
    pub states: Vec<State>,
    pub agent: Option<String>,
    pub offset: usize,
    pub limit: usize,
}

impl Query {
    /// From the filters as REST names them.
    pub fn new(
        state: Option<String>,
        agent: Option<String>,
        limit: Option<usize>,
        offset: Option<usize>,
    ) -> Result<Self> {
        let states =
            state.map(|state| crate::wire::parse_states(&state)).transpose().map_err(Error::Invalid)?;
        let (limit, offset) =
            (limit.unwrap_or(100).clamp(1, 1000), offset.unwrap_or(0).min(i32::MAX as usize));
        Ok(Self { states: states.unwrap_or_default(), agent, offset, limit })
    }
}

impl Gateway {
    pub async fn task(&self, caller: &Caller, id: TaskId) -> Result<Arc<Record>> {
        self.record(id).await?.filter(|record| caller.may_read(&record.summary)).ok_or(Error::NoSuchTask)
    }

    /// The watch ends if the caller loses the right to read the task.
    pub async fn watch(&self, caller: &Caller, id: TaskId) -> Result<Watch> {
        Ok(Watch::new(&self.find(caller, id).await?).guarded_by(self.permissions.guard(caller)))
    }

    /// The task once it settles, or as it is after `sync_wait` or at a stop. Either way it is stored.
    pub async fn wait_briefly(self: &Arc<Self>, watch: &Watch) -> Result<Arc<Record>> {
        match tokio::time::timeout(self.timing.sync_wait.0, watch.settled()).await {
            Ok(Err(Error::Stopping)) | Err(_) => self.ensure_stored(watch).await.map(|()| watch.current()),
            Ok(settled) => settled,
        }
    }

    /// Returns once the guest has stopped and the end is stored.
    pub async fn cancel(&self, caller: &Caller, id: TaskId) -> Result<Arc<Record>> {
        let task = self.find_to_change(caller, id).await?;
        self.check_store()?;
        let first = !task.record().summary.state.is_final() && task.order(Order::Cancel);
        let end = task.until(|shared| match shared.record.summary.state {
            State::Cancelled if first => Some(Ok(shared.record.clone())),
            state if state.is_final() => Some(Err(Error::AlreadyEnded)),
            _ => (shared.closed || shared.trouble.is_some()).then(|| Err(shared.why_closed())),
        });
        match self.peers {
            None => end.await,
            Some(_) => tokio::time::timeout(TAKEOVER_WAIT, end)
                .await
                .map_err(|_| Error::Busy("the task's node doesn't answer".into()))?,
        }
    }

    pub async fn list(&self, caller: &Arc<Caller>, query: Query) -> Result<Page> {
        let Query { states, agent, offset, limit } = query;
        let agent = agent.map(|agent| self.name_of(&agent));
        Ok(self.store.list_tasks(Filter { reader: caller.clone(), states, agent, offset, limit }).await?)
    }

    /// Among the tasks that the caller may read.
    pub async fn search(&self, caller: &Arc<Caller>, search: Search) -> Result<Page> {
        let agent = search.agent.as_deref().map(|agent| self.name_of(agent));
        Ok(self.store.search_tasks(Search { reader: Some(caller.clone()), agent, ..search }).await?)
    }

    /// How many tasks the caller may read.
    pub async fn count_tasks(&self, caller: &Arc<Caller>) -> Result<usize> {
        if caller.is_admin() {
            return Ok(self.store.count_tasks().await?);
        }
        Ok(self.list(caller, Query { states: Vec::new(), agent: None, offset: 0, limit: 0 }).await?.total)
    }

    /// A task leaves the live table only after its end is stored, so this order misses none.
    pub(super) async fn lookup(&self, id: TaskId) -> Result<Option<Arc<Live>>> {
        if let Some(task) = self.live.get(&id) {
            return Ok(Some(task.clone()));
        }
        match self.store.task(id).await? {
            Some(record) => self.standing_for(record).await.map(Some),
            None => Ok(None),
        }
    }

    /// For a stored task that is not live here.
    pub(super) async fn standing_for(&self, record: Arc<Record>) -> Result<Arc<Live>> {
        if let Some(peers) = self.peers.as_ref().filter(|_| !record.summary.state.is_final()) {
            return Box::pin(peers.mirror(record)).await;
        }
        let task = Live::new(record);
        // It has no driver here, so nothing may wait for it to change.
        task.close();
        Ok(task)
    }

    /// In a cluster the store has the last word, since another node may have taken the task.
    pub(super) async fn record(&self, id: TaskId) -> Result<Option<Arc<Record>>> {
        let live = self.live.get(&id).map(|task| task.record());
        if self.peers.is_none() && live.is_some() {
            return Ok(live);
        }
        Ok(self.store.task(id).await?.or(live))
    }

    pub(super) async fn find(&self, caller: &Caller, id: TaskId) -> Result<Arc<Live>> {
        self.lookup(id)
            .await?
            .filter(|task| caller.may_read(&task.lock().record.summary))
            .ok_or(Error::NoSuchTask)
    }

    pub(super) async fn find_to_change(&self, caller: &Caller, id: TaskId) -> Result<Arc<Live>> {
        let task = self.find(caller, id).await?;
        if !caller.may_change(&task.record().summary) {
            return Err(Error::Forbidden(
                "only the task's own caller or an admin may answer or cancel it".into(),
            ));
        }
        Ok(task)
    }
}
