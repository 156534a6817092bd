//! How busy one agent is on one gateway.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Load {
    pub running: usize,
    pub waiting: usize,
    /// Below 1, a new task starts at once. Otherwise it is 1 plus the queued tasks per slot.
    pub pressure: f32,
}
