//! Where a task's changes of state are POSTed.

use serde::{Deserialize, Serialize};

use super::Principal;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Webhook {
    /// Unique within its task.
    pub id: String,
    pub url: String,
    pub token: Option<String>,
    /// The scheme and the credentials of an `Authorization` header.
    pub authentication: Option<(String, Option<String>)>,
    /// The A2A version in whose form the task is sent. Without one, it is the REST record.
    pub a2a: Option<A2aVersion>,
    /// Who set it. Nothing is sent while they may not see the task. Absent, it is the task's caller.
    pub owner: Option<Principal>,
    /// The key that signed its owner's token. Nothing is sent while the issuer doesn't list that.
    pub signer: Option<std::sync::Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum A2aVersion {
    #[serde(rename = "0.3")]
    Legacy,
    #[serde(rename = "1.0")]
    Current,
}
