//! What an agent's owners do beside deploying it: versions, rollbacks, purges and dead letters.

use reqwest::Method;
use serde::{Deserialize, Serialize};

use crate::{Client, Result};

/// One of an agent's files that has been live. It serialises as the REST API does.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Version {
    pub version: u64,
    pub sha256: String,
    pub size: usize,
    /// `None` for a file that was copied into the agents folder.
    pub deployed_by: Option<String>,
    pub deployed_at: u64,
    /// Of the latest rollback to it.
    pub restored_by: Option<String>,
    pub restored_at: Option<u64>,
    pub current: bool,
}

/// What a file gets by being deployed under some name.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Inheritance {
    /// One line for each kind.
    pub grants: Vec<String>,
    /// Counted up to 10,000.
    pub state_keys: usize,
}

impl Client {
    /// Newest first.
    pub async fn versions(&self, name: &str) -> Result<Vec<Version>> {
        #[derive(Deserialize)]
        struct Reply {
            versions: Vec<Version>,
        }
        let request = self.transport.request(Method::GET, &["agents", name, "versions"]);
        self.transport.fetch(request).await.map(|reply: Reply| reply.versions)
    }

    /// Goes back to `version`, or else to the one that was live before. Returns it once it is live.
    pub async fn roll_back(&self, name: &str, version: Option<u64>) -> Result<Version> {
        let request = self.transport.request_without_timeout(Method::POST, &["agents", name, "rollback"]);
        self.transport.fetch(request.json(&serde_json::json!({ "version": version }))).await
    }

    pub async fn inheritance(&self, name: &str) -> Result<Inheritance> {
        self.transport.fetch(self.transport.request(Method::GET, &["agents", name, "inheritance"])).await
    }

    /// Removes a wasm agent, and erases its state and its versions.
    pub async fn purge(&self, name: &str) -> Result<()> {
        let request = self.transport.request_without_timeout(Method::DELETE, &["agents", name, "wasm"]);
        self.transport.send(request.query(&[("purge", true)])).await.map(drop)
    }

    /// Gives a sink or a subscribed agent its dead letters again. Returns how many there were.
    pub async fn redeliver(&self, name: &str) -> Result<usize> {
        #[derive(Deserialize)]
        struct Reply {
            redelivered: usize,
        }
        let request =
            self.transport.request_without_timeout(Method::POST, &["dead-letters", name, "redeliver"]);
        self.transport.fetch(request).await.map(|reply: Reply| reply.redelivered)
    }
}
