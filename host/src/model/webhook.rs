//! Where a task's changes of state are POSTed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Webhook {
    /// Unique within its task.
    pub id: String,
    pub url: String,
    pub token: Option<String>,
}
