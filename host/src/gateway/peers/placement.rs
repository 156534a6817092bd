//! Where a new task runs: here if there is room, or else on the node with the least pressure.
//!
//! When two nodes may both be starting a task, they give it the same id, and neither runs it before
//! it is stored. The store takes only one first revision.

use std::sync::Arc;
use std::time::Duration;

use super::Peers;
use crate::cluster::{Placed, Request, Unanswered};
use crate::directory::Agent;
use crate::gateway::commit::Storing;
use crate::gateway::launch::Launch;
use crate::gateway::live::Live;
use crate::gateway::{Error, Gateway, Result, Watch};
use crate::model::Record;
use crate::store::StoreError;

const OFFER_WAIT: Duration = Duration::from_secs(2);
const MAX_OFFERS: usize = 3;

impl Peers {
    pub async fn place(
        self: &Arc<Self>,
        gateway: &Arc<Gateway>,
        mut record: Record,
        mut launch: Launch<'_>,
    ) -> Result<Watch> {
        gateway.check_store()?;
        let mut is_contested = false;
        if let Some(key) = record.idempotency_key() {
            record.summary.id =
                self.cluster.store.claim_key(&record.summary.caller, key, record.summary.id).await?;
            is_contested = true;
        }
        record.work.owner = Some(self.cluster.me);
        let (record, name) = (Arc::new(record), launch.agent.name().clone());
        let is_elsewhere = matches!(launch.agent, Agent::Elsewhere(..));
        let pressure = match &launch.agent {
            Agent::Elsewhere(..) => f32::MAX,
            // A child has a place kept for it here, and a task in a stream waits for its turn.
            Agent::Wasm(program) if !record.work.child && record.work.sequence.is_none() => {
                gateway.scheduler.pressure(program)
            }
            _ => 0.0,
        };
        let others =
            if pressure < 1.0 { Vec::new() } else { self.cluster.members.lock().lighter(&name, pressure) };
        for node in others.into_iter().take(MAX_OFFERS) {
            let offer = Request::Run { record: record.clone(), pressure };
            let placed = self.cluster.ask::<Placed>(node, &offer, OFFER_WAIT).await;
            if let Some(peer) = self.cluster.members.lock().peers.get_mut(&node) {
                peer.beat.loads.entry(name.clone()).or_default().pressure =
                    placed.as_ref().map_or(f32::MAX, |placed| placed.pressure);
            }
            match placed {
                Ok(Placed { is_taken: true, .. }) => {
                    let mut record = Record::clone(&record);
                    record.work.owner = Some(node);
                    let mirror = Live::new(record.into());
                    let watch = launch.attach(gateway, &mirror);
                    return self.reflect(&mirror).map(|_| watch);
                }
                Ok(_) | Err(Unanswered::Absent) => {}
                Err(_) => is_contested = true,
            }
        }
        let unplaced = || Error::Busy(format!("no node that has the agent {name} can take the task"));
        if !is_contested {
            return if is_elsewhere { Err(unplaced()) } else { gateway.launch(record, &mut launch) };
        }
        launch.storing = Storing::Now;
        if !is_elsewhere {
            match async {
                let watch = gateway.launch(record.clone(), &mut launch)?;
                watch.task.until_stored().await.map(|()| watch)
            }
            .await
            {
                Err(Error::Store(StoreError::Conflict)) => {}
                ours => return ours,
            }
        }
        let stored = gateway.store.task(record.summary.id).await?.ok_or_else(unplaced)?;
        if stored.work.messages.first().map(|it| &it.idempotency)
            != record.work.messages.first().map(|it| &it.idempotency)
        {
            return Err(Error::KeyReused);
        }
        let task =
            if stored.summary.state.is_final() { Live::new(stored) } else { self.mirror(stored).await? };
        Ok(launch.attach(gateway, &task))
    }

    /// An error means that the task may be stored all the same.
    pub(super) async fn take_offer(
        &self,
        gateway: &Arc<Gateway>,
        record: Arc<Record>,
        theirs: f32,
    ) -> Result<Placed> {
        let declined = |pressure| Ok(Placed { is_taken: false, pressure });
        let Some(Agent::Wasm(program)) = gateway
            .directory
            .named(&record.summary.agent)
            .filter(|it| it.is_for(&record) && !gateway.is_stopping())
        else {
            return declined(f32::MAX);
        };
        let pressure = gateway.scheduler.pressure(&program);
        if pressure >= theirs {
            return declined(pressure);
        }
        let mut record = Arc::unwrap_or_clone(record);
        record.work.owner = Some(self.cluster.me);
        let mut launch = Launch::new(Agent::Wasm(program.clone()), Storing::Now);
        match gateway.launch(record.into(), &mut launch) {
            Err(Error::Busy(_)) => declined(f32::MAX),
            launched => {
                launched?.task.until_stored().await?;
                Ok(Placed { is_taken: true, pressure: gateway.scheduler.pressure(&program) })
            }
        }
    }
}
