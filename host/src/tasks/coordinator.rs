//! All that depends on whether the gateway has other nodes beside it. Nothing else asks.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Serialize;
use tokio::sync::OwnedSemaphorePermit;

use super::{Launch, Live, Tasks, Watch};
use crate::directory::Distribution;
use crate::error::Result;
use crate::executor::worker::Assignment;
use crate::model::{AgentLog, Digest, Failure, NodeId, Outcome, Record, Report, TaskId};

#[async_trait]
pub trait Coordinator: Distribution {
    // The node itself.

    /// Call it once, before serving. It gives `tasks` the unfinished ones that are this node's to run.
    async fn start(&self, tasks: &Arc<Tasks>) -> Result<()>;

    /// Tells the other nodes that they may take over what is left.
    async fn leave(&self);

    /// The node has begun to stop, or has a new listener, which the others should hear of at once.
    fn notify_changed(&self);

    /// Refuses while the other nodes and their store are known to be out of reach.
    fn check_connected(&self) -> Result<()>;

    /// Whether this node does the work that one does for all.
    fn is_leader(&self) -> bool;

    /// Oldest first. A gateway that is in no cluster has none.
    fn nodes(&self, tasks: &Tasks) -> Vec<Node>;

    /// Returns once the other nodes know of a change to the agents here, or have had time to.
    async fn share_agents(&self);

    // Tasks.

    /// Starts a new task on the node that should run it.
    async fn place(&self, tasks: &Arc<Tasks>, record: Record, launch: Launch<'_>) -> Result<Watch>;

    /// Stands in for an unfinished task that this node doesn't run.
    async fn follow(&self, record: Arc<Record>) -> Result<Arc<Live>>;

    /// Keeps a task that has gone to another node up to date for its watchers. Says whether it will.
    fn follow_moved(&self, task: &Arc<Live>) -> bool;

    /// The task as it is now. `own` is this node's copy, if it runs the task.
    async fn current_record(&self, id: TaskId, own: Option<Arc<Record>>) -> Result<Option<Arc<Record>>>;

    /// What the agent has said so far in a turn that another node runs.
    async fn agent_log(&self, record: &Record) -> Option<Arc<AgentLog>>;

    /// Resolves when an order to a task's node has gone unanswered for too long.
    async fn until_owner_is_overdue(&self);

    /// Has the other nodes cancel the call with this key.
    fn cancel_call(&self, key: Digest);

    // Workers.

    /// Takes a task for a worker from another node's inbox. `permit` is let go when the turn ends.
    async fn take_task_from(
        &self,
        node: NodeId,
        agent: &Arc<str>,
        permit: &mut Option<OwnedSemaphorePermit>,
    ) -> Option<Assignment>;

    /// Passes a worker's report on to the node that runs the task.
    async fn forward_report(
        &self,
        task: &Record,
        assignment: &str,
        reports: Vec<Report>,
        outcome: Option<Result<Outcome, Failure>>,
    ) -> Result<()>;

    // Leases, which give each standing job, such as a subscription or a webhook, to one node.

    /// Takes the lease if it is nobody's. Says whether it is this node's.
    async fn acquire_lease(&self, job: &str) -> Result<bool>;

    /// Takes the lease from whoever has it.
    async fn seize_lease(&self, job: &str) -> Result<()>;

    async fn holds_lease(&self, job: &str) -> Result<bool>;

    /// Lets go of the lease if it is this node's.
    async fn release_lease(&self, job: &str) -> Result<()>;

    /// Whoever has the lease stops.
    async fn revoke_lease(&self, job: &str) -> Result<()>;

    /// Resolves when another node may have left webhooks or responses undelivered.
    async fn until_orphan_scan(&self);

    /// Whether a task's entry in the outbox falls to this node. `stored` is the task, if it is stored.
    fn handles_outbox_entry(&self, id: TaskId, stored: Option<&Record>) -> bool;
}

/// A node, as an operator is shown it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub id: NodeId,
    pub name: String,
    pub version: String,
    pub started_at: u64,
    pub status: NodeStatus,
    /// Whether it is the one that answers.
    #[serde(rename = "self")]
    pub is_self: bool,
    pub agents: Vec<Arc<str>>,
    pub running: usize,
    pub waiting: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeStatus {
    Up,
    Stopping,
    Silent,
}
