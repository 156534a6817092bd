//! A task's details, the approvals that wait, and schedules. Times are Unix milliseconds.

use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Client, Part, Result, Task};

/// All that is known of one task.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Details {
    pub task: Task,
    pub caller: String,
    pub skill: Option<String>,
    pub timeline: Vec<TimelineEntry>,
    /// Only for the agent's owners.
    pub calls: Option<Vec<Call>>,
    /// Whether later calls are missing, and the task can no longer be resumed.
    #[serde(default)]
    pub journal_full: bool,
    /// The other fields, such as `messages` and `logs`.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TimelineEntry {
    pub time: u64,
    pub event: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Who answered or decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

/// One call that an agent has made.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Call {
    pub kind: String,
    pub target: String,
    pub started_at: u64,
    pub millis: Option<u64>,
    pub outcome: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
}

/// A task that waits for approval.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Approval {
    pub task_id: String,
    pub agent: String,
    pub skill: Option<String>,
    pub caller: String,
    pub created_at: u64,
    pub parts: Vec<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Schedule {
    pub agent: String,
    pub name: String,
    pub times: String,
    pub skill: Option<String>,
    pub next_run: Option<u64>,
    pub last_task_id: Option<String>,
}

#[derive(Deserialize)]
struct Approvals {
    approvals: Vec<Approval>,
}

#[derive(Deserialize)]
struct Schedules {
    schedules: Vec<Schedule>,
}

impl Client {
    pub async fn details(&self, task_id: &str) -> Result<Details> {
        self.transport.fetch(self.transport.request(Method::GET, &["tasks", task_id, "details"])).await
    }

    /// The tasks that this client may approve or deny, oldest first.
    pub async fn approvals(&self) -> Result<Vec<Approval>> {
        let Approvals { approvals } =
            self.transport.fetch(self.transport.request(Method::GET, &["approvals"])).await?;
        Ok(approvals)
    }

    /// Approves or denies a task, and returns once that is stored.
    pub async fn decide(&self, task_id: &str, approve: bool, reason: Option<&str>) -> Result<Task> {
        let post = self.transport.request(Method::POST, &["tasks", task_id, "approval"]);
        self.transport.fetch(post.json(&json!({ "approve": approve, "reason": reason }))).await
    }

    /// Those of the agents that this client owns.
    pub async fn schedules(&self) -> Result<Vec<Schedule>> {
        let Schedules { schedules } =
            self.transport.fetch(self.transport.request(Method::GET, &["schedules"])).await?;
        Ok(schedules)
    }
}
