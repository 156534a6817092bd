//! Submitting, finding, following and cancelling tasks. A task that a caller may not read does not exist.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Gateway;
use crate::config::Span;
use crate::error::{Error, Result};
use crate::large::lane;
use crate::model::text::{given, quoted};
use crate::model::{Caller, Cursor, Digest, Page, Record, State, Summary, TaskId, TaskOrder, TaskQuery};
use crate::tasks::{Submission, Watch};
use crate::wire::parse_states;

const DEFAULT_PAGE: usize = 100;
const MAX_PAGE: usize = 1000;

/// A list's filters, as REST and JSON-RPC name them.
#[derive(Default)]
pub struct ListOptions {
    pub id: Option<String>,
    pub state: Option<String>,
    pub agent: Option<String>,
    pub order: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<usize>,
    pub offset: Option<usize>,
}

impl ListOptions {
    pub fn into_query(self) -> Result<TaskQuery> {
        let states =
            given(self.state).map(|state| parse_states(&state)).transpose().map_err(Error::Invalid)?;
        let mut query = TaskQuery {
            states: states.unwrap_or_default(),
            ids: given(self.id).map(|prefix| parse_id_prefix(&prefix)).transpose()?,
            agent: given(self.agent),
            order: parse_order(given(self.order))?,
            limit: self.limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE),
            offset: self.offset.unwrap_or(0).min(i32::MAX as usize),
            ..TaskQuery::default()
        };
        if query.order == TaskOrder::Changed {
            if query.states.is_empty() {
                query.states = State::ALL.into_iter().filter(|state| state.is_final()).collect();
            } else if !query.states.iter().all(|state| state.is_final()) {
                let text = "a task in that state has not ended; leave out `state`, or `order=ended`";
                return Err(Error::Invalid(text.into()));
            }
        }
        query.after = given(self.cursor).map(|text| parse_cursor(&text, query.order)).transpose()?;
        Ok(query)
    }
}

fn parse_id_prefix(prefix: &str) -> Result<RangeInclusive<TaskId>> {
    TaskId::starting_with(prefix)
        .ok_or_else(|| Error::Invalid("id: give the start of a task's id, with 8 digits or more".into()))
}

fn parse_order(order: Option<String>) -> Result<TaskOrder> {
    match order.as_deref().map(str::to_lowercase).as_deref() {
        None | Some("started") => Ok(TaskOrder::Started),
        Some("ended") => Ok(TaskOrder::Changed),
        Some(other) => {
            Err(Error::Invalid(format!("order: {} is unknown; give `started` or `ended`", quoted(other))))
        }
    }
}

fn parse_cursor(text: &str, order: TaskOrder) -> Result<Cursor> {
    let is_of_order = |cursor: &Cursor| (cursor.time == 0) == (order == TaskOrder::Started);
    Cursor::parse(text).filter(is_of_order).ok_or_else(|| {
        Error::Invalid("cursor: give the `nextCursor` of the page before, with the same `order`".into())
    })
}

impl Gateway {
    /// Starts or continues a task. The watch is attached before the agent can answer.
    pub fn submit(&self, caller: &Caller, submission: Submission) -> impl Future<Output = Result<Watch>> {
        self.tasks.submit(caller, submission)
    }

    pub async fn task(&self, caller: &Caller, id: TaskId) -> Result<Arc<Record>> {
        let record = self.tasks.record(id).await?;
        let record = record.filter(|record| caller.may_read(&record.summary)).ok_or(Error::NoSuchTask)?;
        lane::enter_for(record.size()).await;
        Ok(record)
    }

    /// The watch ends if the caller loses the right to read the task.
    pub async fn watch(&self, caller: &Caller, id: TaskId) -> Result<Watch> {
        let task = self.tasks.find(caller, id).await?;
        let size = task.lock().size();
        lane::enter_for(size).await;
        Ok(Watch::new(&task).guarded_by(self.services.permissions.guard(caller)))
    }

    /// Makes sure that the task would survive a crash, so that its id may be given out.
    pub async fn ensure_stored(&self, watch: &Watch) -> Result<()> {
        self.tasks.ensure_stored(watch).await
    }

    /// How long [`Self::wait_briefly`] waits.
    pub fn sync_wait(&self) -> Span {
        self.timing.sync_wait
    }

    /// The task once it settles, or as it is after `sync_wait` or at a stop. Either way it is stored.
    pub async fn wait_briefly(&self, watch: &Watch) -> Result<Arc<Record>> {
        match tokio::time::timeout(self.timing.sync_wait.0, watch.settled()).await {
            Ok(Err(Error::Stopping)) | Err(_) => self.ensure_stored(watch).await.map(|()| watch.current()),
            Ok(settled) => settled,
        }
    }

    /// Returns once the agent has stopped and the end is stored.
    pub async fn cancel(&self, caller: &Caller, id: TaskId) -> Result<Arc<Record>> {
        let task = self.tasks.find_to_change(caller, id).await?;
        self.tasks.cancel(&task).await
    }

    /// The tasks that wait for an approval that the caller may give.
    pub async fn pending_approvals(&self, caller: &Caller) -> Result<Vec<Arc<Record>>> {
        self.tasks.pending_approvals(caller).await
    }

    /// Returns once the decision is stored.
    pub async fn decide(
        &self,
        caller: &Caller,
        id: TaskId,
        approves: bool,
        reason: Option<String>,
    ) -> Result<Arc<Record>> {
        self.tasks.decide(caller, id, approves, reason).await
    }

    /// Lets a client cancel the task by `key`, which stands for the caller and its request's id.
    pub fn list_call(&self, key: Digest, watch: &Watch) {
        self.tasks.list_call(key, watch);
    }

    pub fn unlist_call(&self, key: &Digest, id: TaskId) {
        self.tasks.unlist_call(key, id);
    }

    /// `is_unique` if no other call, on any node, can have the key.
    pub fn cancel_call(&self, key: Digest, is_unique: bool) {
        self.tasks.cancel_call(key, is_unique);
    }

    /// Among the tasks that the caller may read.
    pub async fn list(&self, caller: &Arc<Caller>, query: TaskQuery) -> Result<Page> {
        let name_of = |target: String| self.services.router.name_of(&target);
        let query = TaskQuery {
            reader: Some(caller.clone()),
            agent: query.agent.map(name_of),
            addressed_to: query.addressed_to.map(name_of),
            ..query
        };
        Ok(self.services.store.list_tasks(query).await?)
    }

    /// How many tasks the caller may read.
    pub async fn count_tasks(&self, caller: &Arc<Caller>) -> Result<usize> {
        if caller.is_admin() {
            return Ok(self.services.store.count_tasks().await?);
        }
        Ok(self.list(caller, TaskQuery::default()).await?.total)
    }

    /// Whether the task was sent to `target`, or runs there.
    pub fn belongs_to(&self, task: &Summary, target: &str) -> bool {
        let router = &self.services.router;
        router.names_for(task).contains(&router.name_of(target))
    }
}
