//! Where remote agents' tasks wait for a worker, and where a worker's reports find their task.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use dashmap::DashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::futures::Notified;
use tokio::sync::{Notify, OwnedSemaphorePermit, broadcast, oneshot};

use super::assignment::OpenAssignment;
use crate::model::{FairQueue, NodeId, Record, TaskId};

/// How many offers a listener may be behind.
const MAX_UNREAD_OFFERS: usize = 1024;

pub struct Inboxes {
    by_agent: DashMap<Arc<str>, Arc<Inbox>>,
    /// By the id that the worker was given.
    assignments: DashMap<String, Arc<OpenAssignment>>,
    offered: broadcast::Sender<Offered>,
}

#[derive(Default)]
pub struct Inbox {
    queue: Mutex<Queue>,
    /// A task may be ready for a worker.
    changed: Notify,
    /// The bytes that the agent's workers have sent for turns that have not ended.
    pub(super) held_output: AtomicUsize,
}

#[derive(Default)]
struct Queue {
    offers: FairQueue<TaskId, oneshot::Sender<Request>>,
    assigned: usize,
    /// The oldest task that each other node was last known to have waiting.
    on_other_nodes: HashMap<NodeId, TaskId>,
}

/// A task that has just begun to wait for a worker.
#[derive(Clone, Serialize, Deserialize)]
pub struct Offered {
    pub agent: Arc<str>,
    pub task: TaskId,
}

/// A task, as its worker is given it.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    /// What the worker reports under. It begins with the task's id and a dot.
    pub id: String,
    pub record: Arc<Record>,
}

/// A worker's request for one task.
pub struct Request {
    pub permit: Permit,
    pub worker: oneshot::Sender<Assignment>,
}

/// Counts against the agent's `concurrency`, and against the worker's own, while it lives.
pub struct Permit {
    inbox: Arc<Inbox>,
    _of_worker: Option<Arc<OwnedSemaphorePermit>>,
}

/// Keeps a task in its inbox while it lives.
pub struct Offer {
    inbox: Arc<Inbox>,
    caller: Arc<str>,
    id: TaskId,
    pub requested: oneshot::Receiver<Request>,
}

/// Keeps an assignment open to reports while it lives.
pub struct Listed<'a> {
    inboxes: &'a Inboxes,
    pub id: String,
}

impl Assignment {
    pub fn task_of(id: &str) -> Option<TaskId> {
        TaskId::parse(id.split_once('.')?.0)
    }
}

impl Permit {
    pub fn inbox(&self) -> Arc<Inbox> {
        self.inbox.clone()
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.inbox.queue.lock().assigned -= 1;
        self.inbox.changed.notify_one();
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        self.inbox.queue.lock().offers.remove(&self.caller, self.id);
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        if let Some((_, assignment)) = self.inboxes.assignments.remove(&self.id) {
            assignment.close();
        }
    }
}

impl Queue {
    fn oldest(&self) -> Option<TaskId> {
        self.offers.firsts().map(|(_, id, _)| id).min()
    }
}

impl Inbox {
    pub fn oldest(&self) -> Option<TaskId> {
        self.queue.lock().oldest()
    }

    /// Resolves when a task may be ready for a worker.
    pub fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }

    /// Notes a task that waits on another node.
    pub fn note_offer_on(&self, node: NodeId, task: TaskId) {
        let mut queue = self.queue.lock();
        let oldest = queue.on_other_nodes.entry(node).or_insert(task);
        *oldest = task.min(*oldest);
        self.changed.notify_one();
    }

    /// The node to ask for a task, if it has one that has waited longer than any that can go from here.
    pub fn take_node_to_ask(&self, concurrency: usize) -> Option<NodeId> {
        let mut queue = self.queue.lock();
        let (&node, &theirs) = queue.on_other_nodes.iter().min_by_key(|(_, task)| **task)?;
        let own = queue.oldest().filter(|_| queue.assigned < concurrency);
        if own.is_some_and(|own| own <= theirs) {
            return None;
        }
        queue.on_other_nodes.remove(&node);
        Some(node)
    }

    /// Gives the oldest task of the caller whose turn it is, once it is stored as running. If it gives
    /// one, it takes `worker_permit` and releases that when the turn ends.
    pub async fn assign(
        self: &Arc<Self>,
        concurrency: usize,
        worker_permit: &mut Option<OwnedSemaphorePermit>,
    ) -> Option<Assignment> {
        // Shared, so that it outlives a request that is dropped.
        let shared = worker_permit.take().map(Arc::new);
        while let Some(offer) = self.take_offer(concurrency) {
            let permit = Permit { inbox: self.clone(), _of_worker: shared.clone() };
            let (worker, assigned) = oneshot::channel();
            // A task that ends just now drops the request.
            drop(offer.send(Request { permit, worker }));
            if let Ok(assignment) = assigned.await {
                return Some(assignment);
            }
        }
        *worker_permit = shared.and_then(Arc::into_inner);
        None
    }

    fn take_offer(&self, concurrency: usize) -> Option<oneshot::Sender<Request>> {
        let mut queue = self.queue.lock();
        if queue.assigned >= concurrency {
            return None;
        }
        let offer = queue.offers.serve_next()?;
        queue.assigned += 1;
        Some(offer)
    }
}

impl Default for Inboxes {
    fn default() -> Self {
        Self {
            by_agent: DashMap::new(),
            assignments: DashMap::new(),
            offered: broadcast::Sender::new(MAX_UNREAD_OFFERS),
        }
    }
}

impl Inboxes {
    pub fn of(&self, agent: &Arc<str>) -> Arc<Inbox> {
        self.by_agent.entry(agent.clone()).or_default().clone()
    }

    pub(super) fn offer(&self, agent: &Arc<str>, caller: &Arc<str>, id: TaskId) -> Offer {
        let inbox = self.of(agent);
        let (request, requested) = oneshot::channel();
        inbox.queue.lock().offers.push(caller, id, request);
        inbox.changed.notify_one();
        // Often nobody listens.
        let _ = self.offered.send(Offered { agent: agent.clone(), task: id });
        Offer { inbox, caller: caller.clone(), id, requested }
    }

    /// Subscribes to new offers.
    pub fn offers(&self) -> broadcast::Receiver<Offered> {
        self.offered.subscribe()
    }

    pub fn oldest(&self) -> BTreeMap<Arc<str>, TaskId> {
        self.by_agent.iter().filter_map(|inbox| Some((inbox.key().clone(), inbox.oldest()?))).collect()
    }

    pub(super) fn list(&self, task: TaskId, assignment: Arc<OpenAssignment>) -> Listed<'_> {
        let id = format!("{task}.{:032x}", rand::random::<u128>());
        self.assignments.insert(id.clone(), assignment);
        Listed { inboxes: self, id }
    }

    pub fn assignment(&self, id: &str) -> Option<Arc<OpenAssignment>> {
        self.assignments.get(id).map(|assignment| assignment.clone())
    }

    /// Turns away the tasks of an agent that is gone, which must not go to whoever takes its name.
    pub fn close(&self, agent: &str) {
        if let Some((_, inbox)) = self.by_agent.remove(agent) {
            inbox.queue.lock().offers = FairQueue::default();
            inbox.changed.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::Semaphore;

    use super::*;

    #[tokio::test]
    async fn a_worker_keeps_its_permit_if_the_task_ends_before_it_is_assigned() {
        let inboxes = Inboxes::default();
        let agent: Arc<str> = "agent".into();
        let caller: Arc<str> = "caller".into();
        let mut offer = inboxes.offer(&agent, &caller, TaskId::generate());
        offer.requested.close();

        let mut permit = Arc::new(Semaphore::new(1)).try_acquire_owned().ok();
        let inbox = inboxes.of(&agent);
        assert!(inbox.assign(1, &mut permit).await.is_none());
        assert!(permit.is_some());
    }
}
