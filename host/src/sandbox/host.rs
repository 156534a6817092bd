//! What the sandbox needs from whoever runs a turn in it.

use std::sync::Arc;

use async_trait::async_trait;

use super::Lease;
use crate::config::Model;
use crate::model::{Card, Change, Changed, Failure, Level, Part, Record, Report, TaskId, Trace};

/// Why one call failed. The guest is told, and goes on.
pub type HostError = super::bindings::types::HostError;
pub type HostResult<T> = Result<T, HostError>;

/// The way back from a guest to its task.
#[async_trait]
pub trait Host: Send + Sync {
    /// Adds to the task's log. An error ends the turn.
    fn report(&self, report: Report) -> Result<(), Failure>;

    /// Keeps a line of the agent's log with the task.
    fn log(&self, level: Level, line: &str);

    fn trace(&self) -> Option<Trace>;

    /// Stores the task, so that a crash can't hide that it has acted on the world.
    async fn before_effect(&self) -> HostResult<()>;

    fn model(&self, name: &str) -> Option<Model>;

    async fn peers(&self) -> Vec<(Arc<str>, Arc<Card>)>;

    async fn start(
        self: Arc<Self>,
        agent: String,
        skill: Option<String>,
        parts: Vec<Part>,
    ) -> HostResult<TaskId>;

    /// The record of a child that has completed.
    async fn wait(&self, child: &str) -> HostResult<Arc<Record>>;

    async fn publish(&self, topic: String, data: Part) -> HostResult<()>;

    async fn value(&self, key: String) -> HostResult<Option<Vec<u8>>>;

    async fn keys(&self, prefix: String) -> HostResult<Vec<String>>;

    async fn change_value(&self, change: Change) -> HostResult<Changed>;
}

pub struct Turn {
    /// The last of its messages is this turn's input.
    pub record: Arc<Record>,
    pub host: Arc<dyn Host>,
    pub lease: Lease,
}
