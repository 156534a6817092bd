//! What an agent is given for one turn: its input, its memory lease, and its interface to the gateway.

mod context;
mod memory;

use std::any::Any;
use std::sync::Arc;

pub use context::{
    CallNumber, CallResult, ChildReply, Context, HttpResponse, MODELS_HOST, Peer, is_for_models,
};
pub use memory::{Account, Budget, Lease};

pub use crate::model::CallError;
use crate::model::Record;

/// What an executor reserved for a task while that was queued. Only that executor knows its type.
pub type Claim = Box<dyn Any + Send>;

pub struct Turn {
    pub record: Arc<Record>,
    /// How many of the record's messages the turn is given. The last of those is its input.
    pub messages: usize,
    pub context: Arc<dyn Context>,
    pub lease: Lease,
    pub claim: Option<Claim>,
}
