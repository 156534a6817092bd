//! Takes over the tasks of nodes that have gone, and lets go of those that others have taken.
//!
//! Taking a task is a write like any other, so only one node's succeeds, and the old owner's next
//! write is refused.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, timeout};

use super::Cluster;
use crate::error::{Result, StoreError};
use crate::model::{Record, State, TaskId, TaskWrite};
use crate::store::TaskStore;
use crate::store::nats::Unfinished;
use crate::tasks::{Order, Tasks};

const SCAN_INTERVAL: Duration = Duration::from_secs(3);
/// Orphaned webhooks and responses are looked for after each loss of a node, and this often besides.
const ORPHAN_SCAN_INTERVAL: Duration = Duration::from_secs(60);
const AT_ONCE: usize = 64;

impl Cluster {
    pub(super) async fn take_over_regularly(&self, tasks: &Arc<Tasks>) {
        self.directory.ready().await;
        let mut next_orphan_scan = Instant::now();
        loop {
            match self.take_over(tasks).await {
                Err(error) => tracing::debug!("can't look for tasks to take over: {error}"),
                Ok(()) if Instant::now() >= next_orphan_scan && self.members.lock().is_connected() => {
                    self.orphan_scan.notify_one();
                    next_orphan_scan = Instant::now() + ORPHAN_SCAN_INTERVAL;
                }
                Ok(()) => {}
            }
            if timeout(SCAN_INTERVAL, self.node_lost.notified()).await.is_ok() {
                next_orphan_scan = Instant::now();
            }
        }
    }

    async fn take_over(&self, tasks: &Arc<Tasks>) -> Result<()> {
        // Read first, so that each of these is in the index unless it has ended.
        let held = tasks.stored_states();
        let unfinished = self.store.unfinished().await?;
        self.yield_lost_tasks(tasks, held, &unfinished).await?;
        if tasks.is_stopping() {
            return Ok(());
        }
        let orphans = unfinished.iter().filter(|task| !tasks.runs(task.id) && self.falls_to_me(task));
        let orphans: Vec<_> = orphans.map(|task| task.id).collect();
        for batch in orphans.chunks(AT_ONCE * 4) {
            let taking = stream::iter(batch.to_vec()).map(|id| self.take(id)).buffered(AT_ONCE);
            let taken: Vec<_> = taking.try_collect::<Vec<_>>().await?.into_iter().flatten().collect();
            tasks.adopt(taken);
        }
        Ok(())
    }

    /// For a task that this node doesn't run. One that names it as owner was stored by a write whose
    /// acknowledgement was lost.
    fn falls_to_me(&self, task: &Unfinished) -> bool {
        let has_agent = self.directory.named(&task.agent).is_some_and(|agent| agent.slot().is_some());
        task.owner == Some(self.me)
            || (self.is_gone(task.owner) && self.members.lock().inherits(task.id, &task.agent, has_agent))
    }

    /// Writes this node as the task's owner. `None` if another was first, or the task has ended.
    async fn take(&self, id: TaskId) -> Result<Option<Arc<Record>>> {
        let Some(stored) = self.store.task(id).await? else { return Ok(None) };
        let owner = stored.work.owner;
        if stored.summary.state.is_final() || (owner != Some(self.me) && !self.is_gone(owner)) {
            return Ok(None);
        }
        let mut next = Record::clone(&stored);
        next.work.owner = Some(self.me);
        let write = TaskWrite::new(next, Some(stored));
        match self.store.put_task(write.clone()).await {
            Ok(()) => Ok(Some(write.record)),
            Err(StoreError::Conflict) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Checks each of the `held` tasks of which the index says something else.
    async fn yield_lost_tasks(
        &self,
        tasks: &Arc<Tasks>,
        held: Vec<(TaskId, State)>,
        unfinished: &[Unfinished],
    ) -> Result<()> {
        let own = unfinished.iter().filter(|task| task.owner == Some(self.me));
        let indexed: HashMap<_, _> = own.map(|task| (task.id, task.state)).collect();
        // Any task that isn't waiting for input will write again, and find out for itself.
        let agrees = |id: &TaskId, state: &State| {
            indexed.get(id).is_some_and(|indexed| *state != State::InputRequired || indexed == state)
        };
        let doubtful: Vec<_> =
            held.into_iter().filter(|(id, state)| !agrees(id, state)).map(|(id, _)| Ok(id)).collect();
        stream::iter(doubtful).try_for_each_concurrent(AT_ONCE, |id| self.yield_if_lost(tasks, id)).await
    }

    /// Drops the task if the store has a later record: another node's, or an answer that was stored
    /// though its write seemed to fail. A later scan takes the second kind up again.
    async fn yield_if_lost(&self, tasks: &Arc<Tasks>, id: TaskId) -> Result<()> {
        let Some(task) = tasks.own(id).await? else { return Ok(()) };
        let stored = self.store.task(id).await?;
        // While a write of this node's is under way, that may be what the store has.
        let is_later = |stored: &Record| task.written_revision().is_some_and(|known| stored.revision > known);
        let is_lost = stored.is_none_or(|stored| stored.work.owner != Some(self.me) || is_later(&stored));
        // If its driver has let go meanwhile, the task may be a mirror by now.
        if is_lost && tasks.own(id).await?.is_some_and(|own| Arc::ptr_eq(&own, &task)) {
            task.order(Order::Yield);
        }
        Ok(())
    }
}
