//! Takes over the tasks of nodes that have gone, and lets go of those that others have taken.
//!
//! Taking a task is a write like any other, so only one node's succeeds, and the old owner's next
//! write is refused.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Peers;
use crate::directory::Agent;
use crate::gateway::live::{Live, Order};
use crate::gateway::{Error, Gateway, Result};
use crate::model::{Record, State, Summary, TaskId};
use crate::store::nats::Unfinished;
use crate::store::{Search, StoreError};

const LOOK: Duration = Duration::from_secs(3);
/// Webhooks and replies are looked for after each loss of a node, and after this many looks.
const LOOSE_ENDS: u32 = 20;
const AT_ONCE: usize = 64;

impl Peers {
    pub(super) async fn take_over_regularly(&self, gateway: &Arc<Gateway>) {
        gateway.ready().await;
        let mut looks_until_loose_ends = 0;
        loop {
            let mut outcome = self.take_over(gateway).await;
            if looks_until_loose_ends > 0 {
                looks_until_loose_ends -= 1;
            } else if outcome.is_ok() && self.cluster.members.lock().is_in_touch() {
                outcome = tokio::try_join!(gateway.recover_webhooks(), gateway.pay_owed_replies()).map(drop);
                looks_until_loose_ends = if outcome.is_ok() { LOOSE_ENDS } else { 0 };
            }
            if let Err(error) = outcome {
                tracing::debug!("can't look for tasks to take over: {error}");
            }
            if tokio::time::timeout(LOOK, self.bereaved.notified()).await.is_ok() {
                looks_until_loose_ends = 0;
            }
        }
    }

    /// Drops each task of which the store has a later record: another node's, or an answer that was
    /// stored though its write seemed to fail. A later look takes the second kind up again.
    async fn let_go(&self, gateway: &Gateway, held: Vec<Arc<Live>>, unfinished: &[Unfinished]) -> Result<()> {
        let me = Some(self.cluster.me);
        let own: HashMap<_, _> =
            unfinished.iter().filter(|task| task.owner == me).map(|task| (task.id, task.state)).collect();
        let is_doubtful = |task: &Arc<Live>| {
            let Summary { id, state, .. } = task.record().summary;
            let agrees = |indexed: &State| state != State::InputRequired || *indexed == state;
            !own.get(&id).is_some_and(agrees) && gateway.live.contains_key(&id)
        };
        let check = |task: Arc<Live>| async move {
            let id = task.record().summary.id;
            let stored = gateway.store.task(id).await?;
            // While the pen is held, a write of this node's may be what the store has.
            let is_later = |stored: &Record| task.pen.try_lock().is_ok_and(|known| stored.revision > *known);
            if stored.is_none_or(|stored| stored.work.owner != me || is_later(&stored)) {
                gateway.live.get(&id).filter(|it| Arc::ptr_eq(it, &task)).map(|it| it.order(Order::Yield));
            }
            Ok::<_, Error>(())
        };
        let doubtful: Vec<_> = held.into_iter().filter(is_doubtful).collect();
        stream::iter(doubtful).map(Ok).try_for_each_concurrent(AT_ONCE, check).await
    }

    async fn take_over(&self, gateway: &Arc<Gateway>) -> Result<()> {
        let (me, is_live) = (Some(self.cluster.me), |id: &TaskId| gateway.live.contains_key(id));
        let held: Vec<_> =
            gateway.live.iter().filter(|task| task.lock().stored).map(|task| task.value().clone()).collect();
        let unfinished = self.cluster.store.unfinished().await?;
        self.let_go(gateway, held, &unfinished).await?;

        if gateway.is_stopping() {
            return Ok(());
        }
        // One of its own that isn't live was stored by a write whose answer was lost.
        let is_due = |id, agent: &str, owner| {
            let has_agent = matches!(gateway.directory.named(agent), Some(Agent::Wasm(_)));
            !is_live(&id)
                && (owner == me
                    || (self.is_gone(owner) && self.cluster.members.lock().inherits(id, agent, has_agent)))
        };
        let due: Vec<_> = unfinished
            .iter()
            .filter(|task| is_due(task.id, &task.agent, task.owner))
            .map(|task| task.id)
            .collect();
        let take = |id| async move {
            let stored = gateway.store.task(id).await?;
            let is_left = |it: &Arc<Record>| {
                !it.summary.state.is_final() && (it.work.owner == me || self.is_gone(it.work.owner))
            };
            let Some(mut record) = stored.filter(is_left).map(Arc::unwrap_or_clone) else { return Ok(None) };
            (record.revision, record.work.owner) = (record.revision + 1, me);
            let record = Arc::new(record);
            match gateway.store.put_task(record.clone()).await {
                Err(StoreError::Conflict) => Ok(None),
                written => written.map(|()| Some(record)),
            }
        };
        for some in due.chunks(AT_ONCE * 4) {
            let taken: Vec<_> = stream::iter(some.to_vec()).map(take).buffered(AT_ONCE).try_collect().await?;
            let taken: Vec<_> = taken.into_iter().flatten().collect();
            let parents: Vec<_> =
                taken.iter().filter(|record| record.work.running).map(|record| record.summary.id).collect();
            // First, since a turn that runs again has new children.
            stream::iter(parents)
                .map(Ok)
                .try_for_each_concurrent(AT_ONCE, |parent| cancel_children(gateway, parent))
                .await?;
            gateway.adopt(taken);
        }
        Ok(())
    }
}

/// Those on other nodes did not die with their parent's turn.
async fn cancel_children(gateway: &Gateway, parent: TaskId) -> Result<()> {
    let search = Search { parent: Some(parent.to_string()), limit: 10_000, ..Search::default() };
    for task in
        gateway.store.search_tasks(search).await?.tasks.into_iter().filter(|task| !task.state.is_final())
    {
        let child = gateway.lookup(task.id).await?;
        child.filter(|child| child.record().work.child).map(|child| child.order(Order::Cancel));
    }
    Ok(())
}
