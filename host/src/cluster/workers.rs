//! Lets a remote agent's workers take and answer tasks that other nodes own.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::broadcast::{self, error::RecvError};

use super::Cluster;
use super::message::{Heard, Notice, Request, Taken};
use crate::executor::worker::{Assignment, Offered};
use crate::model::{NodeId, TaskId};
use crate::tasks::Tasks;

impl Cluster {
    /// The remote agents whose workers this node knows to have been in contact.
    pub(super) fn workers_heard_within(&self, time: Duration) -> Vec<Heard> {
        let heard = self.directory.remotes().into_iter().filter_map(|remote| {
            let millis_ago = remote.last_heard().filter(|ago| *ago < time)?.as_millis() as u64;
            Some(Heard { agent: remote.name.clone(), millis_ago, has_polled: remote.has_polled() })
        });
        heard.collect()
    }

    pub(super) fn note_workers_heard(&self, heard: &[Heard]) {
        for Heard { agent, millis_ago, has_polled } in heard {
            if let Some(remote) = self.directory.remote(agent)
                && remote.was_heard(Duration::from_millis(*millis_ago), *has_polled)
            {
                self.directory.notify_changed();
            }
        }
    }

    /// Tells the other nodes of each task that waits for a worker here.
    pub(super) async fn share_offers(&self, mut offers: broadcast::Receiver<Offered>) {
        loop {
            match offers.recv().await {
                Ok(offered) => self.transport.broadcast(&Notice::Waiting(offered)).await,
                // The next heartbeat names each agent's oldest.
                Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return,
            }
        }
    }

    /// Notes a task that waits for `agent` on `node`.
    pub(super) fn note_offer(&self, agent: &Arc<str>, node: NodeId, task: TaskId) {
        if self.directory.remote(agent).is_some() {
            self.inboxes.of(agent).note_offer_on(node, task);
        }
    }

    /// For a worker that polls another node.
    pub(super) async fn give_to_worker(&self, tasks: &Tasks, name: &Arc<str>) -> Taken {
        let agent = self.directory.named(name).filter(|agent| agent.registration().is_some());
        let Some(agent) = agent.filter(|_| !tasks.is_stopping()) else {
            return Taken { assignment: None, next: None };
        };
        let inbox = self.inboxes.of(name);
        let assignment = inbox.assign(agent.settings().limits.concurrency, &mut None).await;
        Taken { next: inbox.oldest().filter(|_| assignment.is_some()), assignment }
    }

    pub(super) async fn take_for_worker(
        &self,
        node: NodeId,
        agent: &Arc<str>,
        permit: &mut Option<OwnedSemaphorePermit>,
    ) -> Option<Assignment> {
        let taken: Taken = self.ask(Some(node), &Request::Take { agent: agent.clone() }).await.ok()?;
        if let Some(next) = taken.next {
            self.note_offer(agent, node, next);
        }
        let assignment = taken.assignment?;
        if let Some(permit) = permit.take() {
            let record = assignment.record.clone();
            self.spawn(async move |cluster| {
                let revision = record.revision;
                let task = cluster.mirror(record).await;
                task.until(|shared| (shared.closed || shared.record.revision > revision).then_some(())).await;
                drop(permit);
            });
        }
        Some(assignment)
    }
}
