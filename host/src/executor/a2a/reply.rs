//! What an outside agent sends back, in either version of A2A.

use serde::Deserialize;

use crate::model::{Json, Part};
use crate::wire::{PartsIn, read_object};

pub enum Reply {
    Task(Task),
    Message(Message),
    Status(StatusUpdate),
    Artifact(ArtifactUpdate),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: String,
    pub context_id: Option<String>,
    pub status: Status,
    pub artifacts: Option<Vec<Artifact>>,
    history: Option<Vec<MessageId>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MessageId {
    message_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub message_id: Option<String>,
    parts: Option<PartsIn>,
}

#[derive(Deserialize)]
pub struct Status {
    #[serde(default)]
    pub state: State,
    pub message: Option<Message>,
    pub timestamp: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    #[serde(alias = "TASK_STATE_INPUT_REQUIRED", alias = "auth-required", alias = "TASK_STATE_AUTH_REQUIRED")]
    InputRequired,
    #[serde(alias = "TASK_STATE_COMPLETED")]
    Completed,
    #[serde(alias = "TASK_STATE_FAILED")]
    Failed,
    #[serde(alias = "TASK_STATE_REJECTED")]
    Rejected,
    #[serde(alias = "TASK_STATE_CANCELED")]
    Canceled,
    #[default]
    #[serde(other)]
    Working,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Artifact {
    #[serde(default)]
    pub artifact_id: String,
    pub name: Option<String>,
    pub parts: Option<PartsIn>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusUpdate {
    pub task_id: String,
    pub context_id: Option<String>,
    pub status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ArtifactUpdate {
    pub task_id: String,
    pub context_id: Option<String>,
    pub artifact: Artifact,
    pub append: Option<bool>,
}

impl Reply {
    /// 1.0 puts it in a field that names its kind, and 0.3 gives it a field `kind`.
    pub fn read(result: &Json) -> Result<Self, String> {
        let (kind, body) = match result.field::<String>("kind") {
            Some(kind) => (kind, result.clone()),
            None => result.fields().into_iter().find(|(_, body)| body.is_object()).unwrap_or_default(),
        };
        let body = body.as_str();
        match kind.as_str() {
            "task" => read_object(body).map(Self::Task),
            "message" => read_object(body).map(Self::Message),
            "statusUpdate" | "status-update" => read_object(body).map(Self::Status),
            "artifactUpdate" | "artifact-update" => read_object(body).map(Self::Artifact),
            _ => Err("it is no task, message or update".into()),
        }
    }

    /// The ids of its task and its context.
    pub fn ids(&self) -> Option<(&String, &Option<String>)> {
        match self {
            Self::Task(task) => Some((&task.id, &task.context_id)),
            Self::Status(update) => Some((&update.task_id, &update.context_id)),
            Self::Artifact(update) => Some((&update.task_id, &update.context_id)),
            Self::Message(_) => None,
        }
    }
}

impl Task {
    pub fn has_received(&self, message_id: &str) -> bool {
        self.history.iter().flatten().any(|message| message.message_id.as_deref() == Some(message_id))
    }
}

impl Message {
    pub fn into_parts(self) -> Vec<Part> {
        self.parts.map(|parts| parts.0).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::mutator::{Mutator, rounds};

    #[test]
    fn a_mutated_reply_is_read_or_has_a_short_reason() {
        let parts = json!([{ "text": "a" }, { "raw": "YQ==" }, { "kind": "file", "file": { "uri": "u" } }]);
        let status =
            json!({ "state": "TASK_STATE_COMPLETED", "message": { "messageId": "m", "parts": parts } });
        let artifact = json!({ "artifactId": "a", "parts": parts });
        let samples = [
            json!({ "task": { "id": "t", "status": status, "artifacts": [artifact], "history": [{}] } }),
            json!({ "kind": "status-update", "taskId": "t", "status": status }),
            json!({ "artifactUpdate": { "taskId": "t", "artifact": artifact, "append": true } }),
        ];
        let mut mutator = Mutator::new(&samples);
        let mut read = 0;
        for _ in rounds(2000) {
            let sample = mutator.pick(&samples);
            let Ok(json) = serde_json::from_slice(&mutator.json(sample)) else { continue };
            match Reply::read(&json) {
                Ok(_) => read += 1,
                Err(why) => assert!((1..1000).contains(&why.len()), "{why}"),
            }
        }
        assert!(read > 200, "only {read} were read");
    }
}
