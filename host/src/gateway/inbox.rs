//! Remote agents' side of a turn: taking a task, reporting on it, and answering.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use dashmap::DashMap;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, oneshot};
use tokio::time::{Instant, timeout_at};

use super::delivery::Delivery;
use super::fair_queue::FairQueue;
use super::{Error, Gateway, Result};
use crate::cluster::Request;

use crate::model::{Caller, Failure, NodeId, Outcome, Record, Report, TaskId};
use crate::wire::worker::Answer;

#[derive(Default)]
pub struct Inboxes {
    by_agent: DashMap<Arc<str>, Arc<Inbox>>,
    /// By the id that the worker was given.
    pub(super) deliveries: DashMap<String, Arc<Delivery>>,
}

#[derive(Default)]
pub struct Inbox {
    queue: Mutex<Queue>,
    stirred: Notify,
    /// The bytes that the agent's workers have sent for turns that have not ended.
    pub held_output: AtomicUsize,
}

#[derive(Default)]
struct Queue {
    offers: FairQueue<TaskId, oneshot::Sender<Claim>>,
    claimed: usize,
    /// The oldest task that each other node was last known to have waiting.
    elsewhere: HashMap<NodeId, TaskId>,
}

impl Queue {
    fn oldest(&self) -> Option<TaskId> {
        self.offers.firsts().map(|(_, id, _)| id).min()
    }
}

/// The id that a worker answers under, and its task.
pub type Assignment = (String, Arc<Record>);

/// What a worker asks of its inbox.
pub struct Poll {
    pub wait: Duration,
    /// Whether it acknowledges a task before it starts, so that one whose reply is lost can go to another.
    pub acks: bool,
    /// A place in the worker's own concurrency, which is let go with the task.
    pub place: Option<OwnedSemaphorePermit>,
}

/// A worker's wish for one task.
pub struct Claim {
    pub seat: Seat,
    pub worker: oneshot::Sender<Assignment>,
}

/// A place in the agent's `concurrency`, and in the worker's own.
pub struct Seat(
    Arc<Inbox>,
    #[expect(dead_code, reason = "it is held, not read")] Option<OwnedSemaphorePermit>,
);

/// A task that waits in its inbox, while this lives.
pub struct Offer {
    inbox: Arc<Inbox>,
    caller: Arc<str>,
    id: TaskId,
    pub claimed: oneshot::Receiver<Claim>,
}

impl Seat {
    pub fn inbox(&self) -> Arc<Inbox> {
        self.0.clone()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.queue.lock().claimed -= 1;
        self.0.stirred.notify_one();
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        self.inbox.queue.lock().offers.remove(&self.caller, self.id);
    }
}

impl Inbox {
    pub fn oldest(&self) -> Option<TaskId> {
        self.queue.lock().oldest()
    }

    pub fn hint(&self, node: NodeId, task: TaskId) {
        self.queue
            .lock()
            .elsewhere
            .entry(node)
            .and_modify(|oldest| *oldest = task.min(*oldest))
            .or_insert(task);
        self.stirred.notify_one();
    }

    /// The node to ask for a task, if it has one that has waited longer than any that can go from here.
    fn take_hint(&self, concurrency: usize) -> Option<NodeId> {
        let mut queue = self.queue.lock();
        let (node, task) = queue.elsewhere.iter().min_by_key(|(_, task)| **task)?;
        let own = queue.oldest().filter(|_| queue.claimed < concurrency);
        let node = own.is_none_or(|own| *task < own).then_some(*node)?;
        queue.elsewhere.remove(&node).map(|_| node)
    }

    /// Gives the oldest task of the caller whose turn it is, once it is stored as running.
    pub async fn assign(
        self: &Arc<Self>,
        concurrency: usize,
        own: &mut Option<OwnedSemaphorePermit>,
    ) -> Option<Assignment> {
        loop {
            let offer = {
                let mut queue = self.queue.lock();
                let offer = (queue.claimed < concurrency).then(|| queue.offers.serve_next())??;
                queue.claimed += 1;
                offer
            };
            let (worker, assigned) = oneshot::channel();
            // A task that ends just now drops the claim.
            drop(offer.send(Claim { seat: Seat(self.clone(), own.take()), worker }));
            if let Ok(assignment) = assigned.await {
                return Some(assignment);
            }
        }
    }
}

impl Inboxes {
    pub fn of(&self, agent: &Arc<str>) -> Arc<Inbox> {
        self.by_agent.entry(agent.clone()).or_default().clone()
    }

    pub fn offer(&self, agent: &Arc<str>, caller: &Arc<str>, id: TaskId) -> Offer {
        let (inbox, (claim, claimed)) = (self.of(agent), oneshot::channel());
        inbox.queue.lock().offers.push(caller, id, claim);
        inbox.stirred.notify_one();
        Offer { inbox, caller: caller.clone(), id, claimed }
    }

    pub fn oldest(&self) -> BTreeMap<Arc<str>, TaskId> {
        self.by_agent.iter().filter_map(|inbox| Some((inbox.key().clone(), inbox.oldest()?))).collect()
    }

    /// Turns away the tasks of agents that are gone, which must not go to whoever takes the name next.
    pub fn close_unless(&self, stays: impl Fn(&str) -> bool) {
        self.by_agent.retain(|agent, inbox| {
            let stays = stays(agent);
            if !stays {
                inbox.queue.lock().offers = FairQueue::default();
                inbox.stirred.notify_waiters();
            }
            stays
        });
    }
}

impl Gateway {
    /// Gives the agent's full id. A worker that goes on by that never serves the name's next holder.
    pub fn hear_poll(&self, caller: &Caller, agent: &str) -> Result<String> {
        let now = self.permissions.of(&caller.principal())?;
        let remote = self.served(caller, agent).and_then(|_| self.served(&now, agent))?.0;
        if remote.hear_poll() {
            self.directory.note_change();
        }
        Ok(remote.registration.identity.to_string())
    }

    /// Waits for a task, and gives the id to answer under.
    pub async fn take_task(&self, caller: &Caller, agent: &str, poll: Poll) -> Result<Option<Assignment>> {
        let id = self.hear_poll(caller, agent)?;
        let may_serve = |caller: &Caller| self.served(caller, &id).map(drop);
        let waiting = self.wait_for_task(caller, &id, poll.wait, poll.place);
        let taken = self.permissions.guard(caller).allowing(may_serve, waiting).await??;
        match &taken {
            // This worker may start without a word, so the task counts as begun from here on.
            Some((delivery, _)) if !poll.acks => match self.progress(caller, delivery, Vec::new()).await {
                Err(Error::TooLate) => Ok(None),
                acknowledged => acknowledged.map(|()| taken),
            },
            _ => Ok(taken),
        }
    }

    async fn wait_for_task(
        &self,
        caller: &Caller,
        agent: &str,
        wait: Duration,
        mut own: Option<OwnedSemaphorePermit>,
    ) -> Result<Option<Assignment>> {
        let deadline = Instant::now() + wait;
        loop {
            let (remote, settings) = self.served(caller, agent)?;
            self.hear_poll(caller, agent)?;
            // A stored task is safer waiting for the next start than starting now.
            if self.is_stopping() && (self.store.is_durable() || self.live.is_empty()) {
                return Err(Error::Stopping);
            }
            let inbox = self.inboxes.of(&remote.name);
            let mut stirred = std::pin::pin!(inbox.stirred.notified());
            stirred.as_mut().enable();
            let concurrency = settings.limits.concurrency;
            if let Some(peers) = &self.peers
                && let Some(node) = inbox.take_hint(concurrency)
            {
                match peers.take_from(node, &remote.name, &mut own).await {
                    Some(assignment) => return Ok(Some(assignment)),
                    None => continue,
                }
            }
            if let Some(assignment) = inbox.assign(concurrency, &mut own).await {
                return Ok(Some(assignment));
            }
            self.check_store()?;
            if Instant::now() >= deadline {
                return Ok(None);
            }
            // An open poll is a heartbeat for as long as it lasts.
            let pause = timeout_at(deadline.min(Instant::now() + self.directory.card_ttl / 3), stirred);
            let _ = self.unless_halted(pause).await.ok_or(Error::Stopping)?;
        }
    }

    /// Adds to a task's log, as `output.status` and `output.chunk` do.
    pub async fn progress(&self, caller: &Caller, id: &str, reports: Vec<Report>) -> Result<()> {
        self.report(caller, id, reports, None).await
    }

    /// Returns once the outcome is stored.
    pub async fn complete(&self, caller: &Caller, id: &str, answer: Answer) -> Result<()> {
        self.report(
            caller,
            id,
            answer.artifacts.into_iter().map(Report::Artifact).collect(),
            Some(answer.outcome),
        )
        .await
    }

    async fn report(
        &self,
        caller: &Caller,
        id: &str,
        reports: Vec<Report>,
        outcome: Option<Result<Outcome, Failure>>,
    ) -> Result<()> {
        let open = self.inboxes.deliveries.get(id).map(|delivery| delivery.clone());
        let record = match (&open, id.split_once('.').and_then(|(task, _)| TaskId::parse(task))) {
            (Some(delivery), _) => Some(delivery.task.record()),
            (None, Some(task)) => self.record(task).await?,
            (None, None) => None,
        };
        let record = record.ok_or(Error::NoSuchTask)?;
        self.served(caller, &record.summary.agent).map_err(|_| Error::NoSuchTask)?.0.hear();
        match (open, &self.peers) {
            (Some(delivery), _) => delivery.report(reports, outcome).await,
            (None, Some(peers)) if record.work.running => {
                peers.ask(record.work.owner, &Request::Report { delivery: id.into(), reports, outcome }).await
            }
            (None, _) => Err(Error::TooLate),
        }
    }
}
