//! Lets a remote agent's workers take and answer tasks that other nodes own.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::Peers;
use crate::cluster::{Request, Taken};
use crate::directory::Agent;
use crate::gateway::Gateway;
use crate::gateway::inbox::Assignment;
use crate::model::{NodeId, TaskId};

impl Gateway {
    /// Notes the oldest task that waits for `agent` on `node`.
    pub(super) fn hint(&self, agent: &Arc<str>, node: NodeId, oldest: Option<TaskId>) {
        if let Some((oldest, Agent::Remote(..))) = oldest.zip(self.directory.named(agent)) {
            self.inboxes.of(agent).hint(node, oldest);
        }
    }

    pub(super) async fn give_task(&self, agent: &Arc<str>, acks: bool) -> Taken {
        let Some(Agent::Remote(_, settings)) = self.directory.named(agent).filter(|_| !self.is_stopping())
        else {
            return Taken { assignment: None, next: None };
        };
        let (inbox, concurrency) = (self.inboxes.of(agent), settings.limits.concurrency);
        let assignment = inbox.assign(concurrency, &mut None).await;
        if !acks
            && let Some(delivery) = assignment.as_ref().and_then(|(id, _)| self.inboxes.deliveries.get(id))
        {
            *delivery.heard.lock() = Some(tokio::time::Instant::now());
        }
        Taken { next: inbox.oldest().filter(|_| assignment.is_some()), assignment }
    }
}

impl Peers {
    /// `own` is let go when the turn ends.
    pub async fn take_from(
        self: &Arc<Self>,
        node: NodeId,
        agent: &Arc<str>,
        own: &mut Option<OwnedSemaphorePermit>,
    ) -> Option<Assignment> {
        let taken: Taken =
            self.ask(Some(node), &Request::Take { agent: agent.clone(), acks: true }).await.ok()?;
        self.gateway().ok()?.hint(agent, node, taken.next);
        let (id, record) = taken.assignment?;
        if let Some(own) = own.take() {
            let (peers, record) = (self.clone(), record.clone());
            tokio::spawn(async move {
                let (_own, revision) = (own, record.revision);
                let Ok(task) = peers.mirror(record).await else { return };
                task.until(|shared| (shared.closed || shared.record.revision > revision).then_some(())).await;
            });
        }
        Some((id, record))
    }
}
