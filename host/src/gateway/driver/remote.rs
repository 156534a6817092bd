//! The driver's side of a remote agent's turn.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::{Driver, Stop, removed};
use crate::cluster::Notice;
use crate::config::Span;
use crate::directory::Agent;
use crate::gateway::commit::Storing;
use crate::gateway::delivery::Delivery;
use crate::gateway::inbox::Claim;
use crate::model::{ErrorCode, Failure, Outcome, Step};
use crate::sandbox::Account;

/// A task that silences this many workers is not offered to more.
const MAX_SILENCES: usize = 8;
/// A task that is not acknowledged within this time never reached its worker.
const ACK_WAIT: Duration = Duration::from_secs(5);

impl Driver {
    pub(super) async fn run_remote(&mut self) -> Result<Outcome, Stop> {
        let (gateway, id, mut silences) = (self.gateway.clone(), self.task.record().summary.id, 0);
        let account = Account::of(&self.task.record());
        loop {
            let mut offer = gateway.inboxes.offer(&self.agent, &account.caller, id);
            if let Some(peers) = &gateway.peers {
                peers.tell_soon(Notice::Waiting { agent: self.agent.clone(), task: id });
            }
            self.follow(self.remote_agent()?.settings());
            let Claim { seat, worker } = self.queued(&mut offer.claimed).await?.map_err(|_| removed())?;
            // The name may have changed hands while the task waited.
            self.remote_agent()?;
            self.begin_turn(Storing::Now).await?;

            let (outcome, answered) = oneshot::channel();
            let lease = gateway.memory.lease(0, Some(&account));
            let eviction = lease.eviction();
            let delivery =
                Arc::new(Delivery::new(self.task.clone(), self.limits, seat.inbox(), lease, outcome));
            let delivery_id = format!("{id}.{:032x}", rand::random::<u128>());
            gateway.inboxes.deliveries.insert(delivery_id.clone(), delivery.clone());
            let was_sent = worker.send((delivery_id.clone(), self.task.record())).is_ok();
            let ttl = gateway.directory.card_ttl;
            let turn = async {
                tokio::select! {
                    outcome = answer(&delivery, answered, ttl) => outcome,
                    failure = eviction => Some(Err(failure)),
                }
            };
            let outcome = if was_sent { self.running(turn).await } else { Ok(None) };
            delivery.outcome.lock().take();
            gateway.inboxes.deliveries.remove(&delivery_id);
            if let Some(outcome) = outcome? {
                return self.accept_outcome(outcome?);
            }

            let was_taken = delivery.heard.lock().is_some();
            silences += usize::from(was_taken);
            if was_taken && (!self.idempotent || silences == MAX_SILENCES) {
                let text = format!("the worker sent no progress or answer for {}", Span(ttl));
                return Err(Failure::new(ErrorCode::Interrupted, text).into());
            }
            gateway.commit(&self.task, self.task.record().after(Step::Requeued), Storing::Now).await?;
            self.task.update(|shared| shared.discard_turn());
        }
    }

    fn remote_agent(&self) -> Result<Agent, Failure> {
        self.own(self.gateway.directory.named(&self.agent).filter(|agent| matches!(agent, Agent::Remote(..))))
    }
}

/// `None` if the worker falls silent first.
async fn answer<T>(delivery: &Delivery, mut answered: oneshot::Receiver<T>, ttl: Duration) -> Option<T> {
    let ack_due = Instant::now() + ACK_WAIT.min(ttl);
    let due = || delivery.heard.lock().map_or(ack_due, |heard| heard + ttl);
    loop {
        if let Ok(outcome) = timeout_at(due(), &mut answered).await {
            return outcome.ok();
        }
        // Reports take this lock too, so none is accepted once the worker is given up.
        let mut open = delivery.outcome.lock();
        // With the sender gone, an answer is on its way.
        if due() <= Instant::now() && open.take().is_some() {
            return None;
        }
    }
}
