//! One of an agent's files that has been live.

use serde::{Deserialize, Serialize};

use super::Digest;

#[derive(Clone, Serialize, Deserialize)]
pub struct Version {
    /// Counts up from 1 for each name.
    pub number: u64,
    pub digest: Digest,
    pub size: usize,
    pub deployed: Act,
    /// The latest rollback to it.
    pub restored: Option<Act>,
    /// The file that was live before it was deployed, which a rollback goes to.
    pub replaced: Option<Digest>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Act {
    /// A caller's id. It is absent for a file that was copied into the folder.
    pub by: Option<String>,
    pub at: u64,
}

impl Version {
    pub fn last_made_live(&self) -> u64 {
        self.restored.as_ref().unwrap_or(&self.deployed).at
    }
}
