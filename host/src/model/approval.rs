//! A person's decision on whether a task may start.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Approval {
    /// Since this time.
    Pending(u64),
    Decided(Decision),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub approves: bool,
    pub by: Arc<str>,
    pub reason: Option<String>,
}
