//! One task as a remote agent sees it, and what the agent may say about it.

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::retry::Backoff;
use crate::{Artifact, Client, Content, Error, Json, Part, Result};

/// The JSON-RPC error code with which a job fails.
const SERVER_ERROR: i64 = -32000;

/// Its text becomes the task's error.
pub type HandlerError = Box<dyn std::error::Error + Send + Sync>;

/// One turn of a task.
#[derive(Debug)]
pub struct Job {
    /// Such as `message/send` or `tools/call`.
    pub method: String,
    pub task_id: String,
    pub context_id: String,
    /// Such as `key:NAME`, `jwt:SUB` or `anonymous`.
    pub caller: String,
    pub skill: Option<String>,
    pub metadata: Option<Json>,
    /// The parts as one string.
    pub text: String,
    pub parts: Vec<Part>,
    /// The earlier messages, when this turn follows a question.
    pub history: Vec<Turn>,
    pub(crate) reporter: Reporter,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Turn {
    pub role: Role,
    pub parts: Vec<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Role {
    #[serde(rename = "ROLE_USER")]
    User,
    #[serde(rename = "ROLE_AGENT")]
    Agent,
}

impl Job {
    /// Reads the first data part, or else the text, as JSON.
    pub fn arguments<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        let data = self.parts.iter().find_map(|part| match &part.content {
            Content::Data(json) => Some(json.as_str()),
            _ => None,
        });
        Ok(serde_json::from_str(data.unwrap_or(&self.text))?)
    }

    /// Tells those who follow the task how it is going.
    pub async fn status(&self, note: &str) -> Result<()> {
        self.reporter.progress(Some(("status", note))).await
    }

    /// Sends more of the result. The handler's reply comes after the chunks.
    pub async fn chunk(&self, text: &str) -> Result<()> {
        self.reporter.progress(Some(("chunk", text))).await
    }
}

/// How a turn ends. A string, JSON or parts convert into a completed one.
#[derive(Clone, Debug, Serialize)]
#[must_use]
pub struct Reply {
    outcome: &'static str,
    parts: Vec<Part>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    artifacts: Vec<Artifact>,
}

impl Reply {
    /// The answer comes as another job, with the history.
    pub fn ask(question: impl Into<String>) -> Self {
        Self { outcome: "input-required", ..question.into().into() }
    }

    pub fn reject(why: impl Into<String>) -> Self {
        Self { outcome: "rejected", ..why.into().into() }
    }

    pub fn artifact(mut self, name: impl Into<String>, parts: impl Into<Vec<Part>>) -> Self {
        self.artifacts.push(Artifact { name: name.into(), parts: parts.into() });
        self
    }
}

impl From<Vec<Part>> for Reply {
    fn from(parts: Vec<Part>) -> Self {
        Self { outcome: "completed", parts, artifacts: Vec::new() }
    }
}

impl From<String> for Reply {
    fn from(text: String) -> Self {
        vec![Part::text(text)].into()
    }
}

impl From<&str> for Reply {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Json> for Reply {
    fn from(json: Json) -> Self {
        vec![Part::data(json)].into()
    }
}

impl From<serde_json::Value> for Reply {
    fn from(value: serde_json::Value) -> Self {
        Json::from(value).into()
    }
}

/// Sends one job's progress and result to the gateway.
#[derive(Clone, Debug)]
pub(crate) struct Reporter {
    client: Client,
    id: serde_json::Value,
    /// Cancelled once the gateway says that it wants no more of this job.
    pub closed: CancellationToken,
}

impl Reporter {
    pub fn new(client: Client, id: serde_json::Value) -> Self {
        Self { client, id, closed: CancellationToken::new() }
    }

    pub async fn acknowledge(&self) -> Result<()> {
        let message = json!({ "jsonrpc": "2.0", "method": "task/progress", "params": { "id": self.id } });
        self.deliver(&message, Error::is_transient).await
    }

    /// With no field, it is only a heartbeat for the job.
    pub async fn progress(&self, field: Option<(&str, &str)>) -> Result<()> {
        let mut params = json!({ "id": self.id });
        if let Some((name, text)) = field {
            params[name] = text.into();
        }
        let message = json!({ "jsonrpc": "2.0", "method": "task/progress", "params": params });
        // A chunk that may have arrived can't be sent again.
        self.deliver(&message, Error::is_safe_to_retry).await
    }

    pub async fn reply(&self, result: &Reply) -> Result<()> {
        #[derive(Serialize)]
        struct Response<'a> {
            jsonrpc: &'static str,
            id: &'a serde_json::Value,
            result: &'a Reply,
        }

        self.deliver(&Response { jsonrpc: "2.0", id: &self.id, result }, Error::is_transient).await
    }

    pub async fn fail(&self, why: &str) -> Result<()> {
        let message =
            json!({ "jsonrpc": "2.0", "id": self.id, "error": { "code": SERVER_ERROR, "message": why } });
        self.deliver(&message, Error::is_transient).await
    }

    async fn deliver(&self, message: &impl Serialize, should_retry: fn(&Error) -> bool) -> Result<()> {
        let mut backoff = Backoff::new(self.client.transport.reconnect_for);
        loop {
            match self.client.transport.post_one_way(message).await {
                // The task has ended, or a restarted gateway no longer knows this offer of it.
                Err(error @ (Error::Conflict(_) | Error::NotFound(_))) => {
                    self.closed.cancel();
                    return Err(error);
                }
                Err(error) if should_retry(&error) => backoff.after(error).await?,
                outcome => return outcome,
            }
        }
    }
}
