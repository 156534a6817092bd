//! What an agent is given for one turn: its input, its memory lease, and its interface to the gateway.

mod context;
mod memory;

use std::any::Any;
use std::sync::Arc;

pub use context::{CallError, CallResult, Context, Peer};
pub use memory::{Account, Budget, Lease};

use crate::model::Record;

/// What an executor reserved for a task while that was queued. Only that executor knows its type.
pub type Claim = Box<dyn Any + Send>;

pub struct Turn {
    /// The last of its messages is this turn's input.
    pub record: Arc<Record>,
    pub context: Arc<dyn Context>,
    pub lease: Lease,
    pub claim: Option<Claim>,
}
