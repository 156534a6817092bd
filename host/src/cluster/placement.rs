//! Where a new task runs: here if there is room, or else on the node with the least pressure.
//!
//! When two nodes may both be starting a task, they give it the same id, and neither runs it before
//! it is stored. The store takes only one first revision.

use std::sync::Arc;
use std::time::Duration;

use super::Cluster;
use super::message::{Placed, Request};
use super::transport::Unanswered;
use crate::error::{Error, Result, StoreError};
use crate::executor::Needs;
use crate::model::{NodeId, Record};
use crate::store::TaskStore;
use crate::tasks::{Launch, Live, Storing, Tasks, Watch};

const OFFER_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_OFFERS: usize = 3;

enum Offers {
    TakenBy(NodeId),
    Declined,
    /// A node did not answer, and may have started the task.
    InDoubt,
}

impl Cluster {
    pub(super) async fn place_task(
        &self,
        tasks: &Arc<Tasks>,
        mut record: Record,
        launch: Launch<'_>,
    ) -> Result<Watch> {
        self.store.link.check()?;
        if let Some(key) = record.idempotency_key() {
            record.summary.id = self.store.claim_key(&record.summary.caller, key, record.summary.id).await?;
        }
        record.work.owner = Some(self.me);
        let record = Arc::new(record);
        let pressure = match launch.agent.needs() {
            Needs::OtherNode => f32::MAX,
            // A child has a slot kept for it here, and a task in a stream waits for its turn.
            Needs::Slot(slot) if !record.work.child && record.work.sequence.is_none() => {
                tasks.pressure(&record.summary.agent, slot)
            }
            _ => 0.0,
        };
        let offers = if pressure < 1.0 { Offers::Declined } else { self.offer(&record, pressure).await };
        match offers {
            Offers::TakenBy(node) => {
                let mut record = Arc::unwrap_or_clone(record);
                record.work.owner = Some(node);
                let mirror = Live::new(record.into());
                let watch = launch.attach(&mirror);
                drop(self.start_mirroring(&mirror));
                Ok(watch)
            }
            // Another node may have the same request.
            _ if record.idempotency_key().is_some() => self.race_to_store(tasks, record, launch).await,
            Offers::InDoubt => self.race_to_store(tasks, record, launch).await,
            Offers::Declined if can_run_here(&launch) => {
                tasks.launch(Arc::unwrap_or_clone(record), &launch).await
            }
            Offers::Declined => Err(unplaced(&record)),
        }
    }

    async fn offer(&self, record: &Arc<Record>, pressure: f32) -> Offers {
        let agent = &record.summary.agent;
        let others = self.members.lock().less_loaded(agent, pressure);
        let mut outcome = Offers::Declined;
        for node in others.into_iter().take(MAX_OFFERS) {
            let offer = Request::Run { record: record.clone(), pressure };
            let placed = self.transport.ask::<Placed>(node, &offer, OFFER_TIMEOUT).await;
            if let Some(peer) = self.members.lock().peers.get_mut(&node) {
                let theirs = placed.as_ref().map_or(f32::MAX, |placed| placed.pressure);
                peer.heartbeat.loads.entry(agent.clone()).or_default().pressure = theirs;
            }
            match placed {
                Ok(Placed { is_taken: true, .. }) => return Offers::TakenBy(node),
                Ok(_) | Err(Unanswered::Absent) => {}
                Err(_) => outcome = Offers::InDoubt,
            }
        }
        outcome
    }

    /// Starts the task here unless another node has stored it first, and then follows that node's.
    async fn race_to_store(
        &self,
        tasks: &Arc<Tasks>,
        record: Arc<Record>,
        mut launch: Launch<'_>,
    ) -> Result<Watch> {
        launch.storing = Storing::Now;
        if can_run_here(&launch) {
            match launch_stored(tasks, Record::clone(&record), &launch).await {
                Err(Error::Store(StoreError::Conflict)) => {}
                ours => return ours,
            }
        }
        let stored = self.store.task(record.summary.id).await?.ok_or_else(|| unplaced(&record))?;
        let request_of = |record: &Record| record.work.messages.first().map(|it| it.idempotency.clone());
        if request_of(&stored) != request_of(&record) {
            return Err(Error::KeyReused);
        }
        let task =
            if stored.summary.state.is_final() { Live::closed(stored) } else { self.mirror(stored).await };
        Ok(launch.attach(&task))
    }

    /// An error means that the task may be stored all the same.
    pub(super) async fn take_offer(
        &self,
        tasks: &Arc<Tasks>,
        record: Arc<Record>,
        theirs: f32,
    ) -> Result<Placed> {
        let declined = |pressure| Ok(Placed { is_taken: false, pressure });
        let name = record.summary.agent.clone();
        let agent = self.directory.named(&name).filter(|agent| agent.is_for(&record) && !tasks.is_stopping());
        let Some((slot, agent)) = agent.and_then(|agent| Some((agent.slot()?, agent))) else {
            return declined(f32::MAX);
        };
        let pressure = tasks.pressure(&name, slot);
        if pressure >= theirs {
            return declined(pressure);
        }
        let mut record = Arc::unwrap_or_clone(record);
        record.work.owner = Some(self.me);
        match launch_stored(tasks, record, &Launch::new(agent, Storing::Now)).await {
            Ok(_) => Ok(Placed { is_taken: true, pressure: tasks.pressure(&name, slot) }),
            Err(Error::Busy(_)) => declined(f32::MAX),
            Err(error) => Err(error),
        }
    }
}

async fn launch_stored(tasks: &Arc<Tasks>, record: Record, launch: &Launch<'_>) -> Result<Watch> {
    let watch = tasks.launch(record, launch).await?;
    watch.task().until_stored().await?;
    Ok(watch)
}

fn can_run_here(launch: &Launch<'_>) -> bool {
    !matches!(launch.agent.needs(), Needs::OtherNode)
}

fn unplaced(record: &Record) -> Error {
    Error::Busy(format!("no node that has the agent {} can take the task", record.summary.agent))
}
