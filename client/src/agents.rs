//! The gateway's agents.

use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};

use crate::{Client, Identity, Json, Result, Skill};

/// It serialises as the REST API does.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Agent {
    pub identity: Identity,
    /// `ORG/UNIT/AGENT`.
    pub id: String,
    /// The name to call it by.
    #[serde(rename = "agentName")]
    pub name: String,
    #[serde(rename = "name")]
    pub card_name: String,
    pub version: String,
    pub description: String,
    pub namespace: String,
    pub status: Presence,
    /// Why an outside server is offline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The whole A2A card.
    pub card: Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Presence {
    Online,
    Offline,
}

/// A file in the agents folder that can't load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LoadError {
    pub name: String,
    pub error: String,
}

/// One gateway of a cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Node {
    /// New at each start.
    pub id: String,
    /// Its host and port.
    pub name: String,
    pub version: String,
    /// In milliseconds since 1970.
    pub started_at: u64,
    /// `up`, `stopping` or `silent`.
    pub status: String,
    /// Whether it is the one that answered.
    #[serde(rename = "self")]
    pub is_self: bool,
    /// The wasm agents that it has loaded.
    pub agents: Vec<String>,
    pub running: usize,
    pub waiting: usize,
}

impl Agent {
    /// The skills on its card. As in the gateway, one with no id goes by its name.
    pub fn skills(&self) -> Vec<Skill> {
        #[derive(Deserialize)]
        struct Listed {
            skills: Vec<Skill>,
        }

        let mut skills = self.card.read::<Listed>().map(|card| card.skills).unwrap_or_default();
        for skill in skills.iter_mut().filter(|skill| skill.id.is_empty()) {
            skill.id.clone_from(&skill.name);
        }
        skills.retain(|skill| !skill.id.is_empty());
        skills
    }
}

impl Client {
    /// The agents that this caller may call.
    pub async fn agents(&self) -> Result<Vec<Agent>> {
        self.transport.fetch(self.transport.request(Method::GET, &["agents"])).await
    }

    /// The load errors of the agents that this caller may deploy.
    pub async fn load_errors(&self) -> Result<Vec<LoadError>> {
        self.transport.fetch(self.transport.request(Method::GET, &["load-errors"])).await
    }

    /// Empty unless the gateway is in a cluster, and this caller is an admin.
    pub async fn nodes(&self) -> Result<Vec<Node>> {
        self.transport.fetch(self.transport.request(Method::GET, &["nodes"])).await
    }

    /// Uploads a `.wasm` file as the agent `name`, and returns once it is live.
    pub async fn deploy(&self, name: &str, wasm: impl Into<Vec<u8>>) -> Result<()> {
        let put = self.transport.request_without_timeout(Method::PUT, &["agents", name, "wasm"]);
        self.transport.send(put.header(CONTENT_TYPE, "application/wasm").body(wasm.into())).await.map(drop)
    }

    /// Removes a wasm agent.
    pub async fn remove(&self, name: &str) -> Result<()> {
        self.transport.send(self.transport.request(Method::DELETE, &["agents", name, "wasm"])).await.map(drop)
    }
}
