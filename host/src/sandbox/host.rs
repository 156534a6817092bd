//! What the sandbox needs from whoever runs a turn in it.

use std::sync::Arc;

use super::Lease;
use crate::model::{Failure, Record, Report};

/// The way back from a guest to its task.
pub trait Host: Send + Sync {
    /// Adds to the task's log. An error ends the turn.
    fn report(&self, report: Report) -> Result<(), Failure>;
}

pub struct Turn {
    /// The last of its messages is this turn's input.
    pub record: Arc<Record>,
    pub host: Arc<dyn Host>,
    pub lease: Lease,
}
