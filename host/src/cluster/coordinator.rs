//! The cluster's answer to each thing that the gateway asks of its coordinator.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use tempfile::TempPath;
use tokio::sync::OwnedSemaphorePermit;

use super::message::{Notice, Request};
use super::{Cluster, TAKEOVER_TIMEOUT};
use crate::directory::Distribution;
use crate::error::{DeployError, Error, Result};
use crate::executor::worker::Assignment;
use crate::model::{AgentLog, Digest, Failure, NodeId, Outcome, Record, Report, TaskId, now_millis};
use crate::store::{Metadata, TaskStore};
use crate::tasks::{Coordinator, Launch, Live, Node, Order, Tasks, Watch};

/// Another node's task that is this old, in milliseconds, and not stored, never will be.
const FIRST_WRITE_TIMEOUT: u64 = 600_000;

#[async_trait]
impl Distribution for Cluster {
    async fn install_file(&self, name: &str, staged: TempPath) -> Result<(), DeployError> {
        self.replica.install_file(name, tokio::fs::read(&staged).await?).await
    }

    async fn remove_file(&self, name: &str) -> Result<(), DeployError> {
        self.replica.remove_file(name).await
    }
}

#[async_trait]
impl Coordinator for Cluster {
    async fn start(&self, tasks: &Arc<Tasks>) -> Result<()> {
        let first_refresh = self.replica.start().await;
        self.spawn(async move |cluster| cluster.replica.follow(first_refresh).await);
        self.join(tasks).await
    }

    async fn leave(&self) {
        self.left.cancel();
        self.transport.broadcast(&Notice::Left {}).await;
        self.transport.flush().await;
    }

    fn notify_changed(&self) {
        self.changed.notify_one();
    }

    fn check_connected(&self) -> Result<()> {
        Ok(self.store.link.check()?)
    }

    fn is_leader(&self) -> bool {
        self.members.lock().is_leader()
    }

    fn nodes(&self, tasks: &Tasks) -> Vec<Node> {
        self.list_nodes(tasks)
    }

    async fn share_agents(&self) {
        self.refresh_others().await;
    }

    async fn place(&self, tasks: &Arc<Tasks>, record: Record, launch: Launch<'_>) -> Result<Watch> {
        self.place_task(tasks, record, launch).await
    }

    async fn follow(&self, record: Arc<Record>) -> Result<Arc<Live>> {
        Ok(self.mirror(record).await)
    }

    fn follow_moved(&self, task: &Arc<Live>) -> bool {
        task.update(|shared| {
            shared.last_error = None;
            // Only a cancel is for the new owner too.
            shared.order.take_if(|order| *order != Order::Cancel);
        });
        drop(self.start_mirroring(task));
        true
    }

    /// The store has the last word, since another node may have taken the task.
    async fn current_record(&self, id: TaskId, own: Option<Arc<Record>>) -> Result<Option<Arc<Record>>> {
        Ok(self.store.task(id).await?.or(own))
    }

    async fn agent_log(&self, record: &Record) -> Option<Arc<AgentLog>> {
        self.ask(record.work.owner, &Request::AgentLog { task: record.summary.id }).await.unwrap_or(None)
    }

    async fn until_owner_is_overdue(&self) {
        tokio::time::sleep(TAKEOVER_TIMEOUT).await;
    }

    fn cancel_call(&self, key: Digest) {
        self.broadcast_soon(Notice::CancelCall { key: key.to_string() });
    }

    async fn take_task_from(
        &self,
        node: NodeId,
        agent: &Arc<str>,
        permit: &mut Option<OwnedSemaphorePermit>,
    ) -> Option<Assignment> {
        self.take_for_worker(node, agent, permit).await
    }

    async fn forward_report(
        &self,
        task: &Record,
        assignment: &str,
        reports: Vec<Report>,
        outcome: Option<Result<Outcome, Failure>>,
    ) -> Result<()> {
        if !task.work.running {
            return Err(Error::TooLate);
        }
        self.ask(task.work.owner, &Request::Report { assignment: assignment.into(), reports, outcome }).await
    }

    async fn acquire_lease(&self, job: &str) -> Result<bool> {
        let holder = self.leases().get(job).await?;
        if holder == Some(self.me) {
            return Ok(true);
        }
        if !self.is_gone(holder) || self.is_stopping.load(Relaxed) {
            return Ok(false);
        }
        Ok(self.leases().swap(job, holder.as_ref(), Some(&self.me)).await?)
    }

    async fn seize_lease(&self, job: &str) -> Result<()> {
        Ok(self.leases().put(job, &self.me).await?)
    }

    async fn holds_lease(&self, job: &str) -> Result<bool> {
        Ok(self.leases().get(job).await? == Some(self.me))
    }

    async fn release_lease(&self, job: &str) -> Result<()> {
        self.leases().swap(job, Some(&self.me), None).await?;
        Ok(())
    }

    async fn revoke_lease(&self, job: &str) -> Result<()> {
        Ok(self.leases().delete(job).await?)
    }

    async fn until_orphan_scan(&self) {
        self.orphan_scan.notified().await;
    }

    fn handles_outbox_entry(&self, id: TaskId, stored: Option<&Record>) -> bool {
        match stored.map(|record| record.work.owner) {
            Some(owner) => owner == Some(self.me) || (self.is_leader() && self.is_gone(owner)),
            None => id.time() + FIRST_WRITE_TIMEOUT < now_millis(),
        }
    }
}

impl Cluster {
    /// By job, the node that holds its lease.
    fn leases(&self) -> Metadata<'_, NodeId> {
        Metadata::new(&*self.store, "leases")
    }
}
