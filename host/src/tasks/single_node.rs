//! The coordinator of a gateway that is in no cluster. Every task and every job is its own.

use std::future::pending;
use std::sync::Arc;

use async_trait::async_trait;
use tempfile::TempPath;
use tokio::sync::OwnedSemaphorePermit;

use super::{Coordinator, Launch, Live, Node, Tasks, Watch};
use crate::directory::{Directory, Distribution, remove_local_file};
use crate::error::{DeployError, Error, Result};
use crate::executor::worker::Assignment;
use crate::model::{AgentLog, Digest, Failure, NodeId, Outcome, Record, Report, TaskId};
use crate::store::Store;

pub struct SingleNode {
    pub store: Arc<dyn Store>,
    pub directory: Arc<Directory>,
}

#[async_trait]
impl Distribution for SingleNode {
    async fn install_file(&self, name: &str, staged: TempPath) -> Result<(), DeployError> {
        Ok(staged.persist(self.directory.wasm_path(name)).map_err(|failed| failed.error)?)
    }

    async fn remove_file(&self, name: &str) -> Result<(), DeployError> {
        remove_local_file(&self.directory, name).await
    }
}

#[async_trait]
impl Coordinator for SingleNode {
    async fn start(&self, tasks: &Arc<Tasks>) -> Result<()> {
        tasks.adopt(self.store.unfinished_tasks().await?);
        Ok(())
    }

    async fn leave(&self) {}

    fn notify_changed(&self) {}

    fn check_connected(&self) -> Result<()> {
        Ok(())
    }

    fn is_leader(&self) -> bool {
        true
    }

    fn nodes(&self, _: &Tasks) -> Vec<Node> {
        Vec::new()
    }

    async fn share_agents(&self) {}

    async fn place(&self, tasks: &Arc<Tasks>, record: Record, launch: Launch<'_>) -> Result<Watch> {
        tasks.launch(record, &launch).await
    }

    /// It was halted, and waits for the next start.
    async fn follow(&self, record: Arc<Record>) -> Result<Arc<Live>> {
        Ok(Live::closed(record))
    }

    fn follow_moved(&self, _: &Arc<Live>) -> bool {
        false
    }

    async fn current_record(&self, id: TaskId, own: Option<Arc<Record>>) -> Result<Option<Arc<Record>>> {
        match own {
            Some(own) => Ok(Some(own)),
            None => Ok(self.store.task(id).await?),
        }
    }

    async fn agent_log(&self, _: &Record) -> Option<Arc<AgentLog>> {
        None
    }

    async fn until_owner_is_overdue(&self) {
        pending().await
    }

    fn cancel_call(&self, _: Digest) {}

    async fn take_task_from(
        &self,
        _: NodeId,
        _: &Arc<str>,
        _: &mut Option<OwnedSemaphorePermit>,
    ) -> Option<Assignment> {
        None
    }

    async fn forward_report(
        &self,
        _: &Record,
        _: &str,
        _: Vec<Report>,
        _: Option<Result<Outcome, Failure>>,
    ) -> Result<()> {
        Err(Error::TooLate)
    }

    async fn acquire_lease(&self, _: &str) -> Result<bool> {
        Ok(true)
    }

    async fn seize_lease(&self, _: &str) -> Result<()> {
        Ok(())
    }

    async fn holds_lease(&self, _: &str) -> Result<bool> {
        Ok(true)
    }

    async fn release_lease(&self, _: &str) -> Result<()> {
        Ok(())
    }

    async fn revoke_lease(&self, _: &str) -> Result<()> {
        Ok(())
    }

    async fn until_orphan_scan(&self) {
        pending().await
    }

    fn handles_outbox_entry(&self, _: TaskId, _: Option<&Record>) -> bool {
        true
    }
}
