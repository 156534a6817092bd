//! What a caller sends.

use serde::Serialize;

use crate::{Json, Part};

/// A new task, or the answer to a task's question. Each of `text`, `data` and `part` adds a part.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Request {
    target_agent: Option<String>,
    task_id: Option<String>,
    /// With none, the gateway sends the agent an empty text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Part>,
    skill: Option<String>,
    context_id: Option<String>,
    parent_task_id: Option<String>,
    metadata: Option<Json>,
    #[serde(skip)]
    pub(crate) idempotency_key: Option<String>,
}

impl Request {
    const EMPTY: Self = Self {
        target_agent: None,
        task_id: None,
        parts: Vec::new(),
        skill: None,
        context_id: None,
        parent_task_id: None,
        metadata: None,
        idempotency_key: None,
    };

    pub fn to(agent: impl Into<String>) -> Self {
        Self { target_agent: Some(agent.into()), ..Self::EMPTY }
    }

    /// For a task that is [`State::InputRequired`](crate::State::InputRequired).
    pub fn answering(task_id: impl Into<String>) -> Self {
        Self { task_id: Some(task_id.into()), ..Self::EMPTY }
    }

    pub fn text(self, text: impl Into<String>) -> Self {
        self.part(Part::text(text))
    }

    /// A skill's arguments, or any other JSON.
    pub fn data(self, json: impl Into<Json>) -> Self {
        self.part(Part::data(json))
    }

    pub fn part(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }

    pub fn skill(self, id: impl Into<String>) -> Self {
        Self { skill: Some(id.into()), ..self }
    }

    /// Your name for a conversation.
    pub fn context(self, id: impl Into<String>) -> Self {
        Self { context_id: Some(id.into()), ..self }
    }

    pub fn parent(self, task_id: impl Into<String>) -> Self {
        Self { parent_task_id: Some(task_id.into()), ..self }
    }

    /// An object that is passed to the agent.
    pub fn metadata(self, object: impl Into<Json>) -> Self {
        Self { metadata: Some(object.into()), ..self }
    }

    /// Makes the request safe to repeat: each repeat gets the first one's task.
    pub fn idempotency_key(self, key: impl Into<String>) -> Self {
        Self { idempotency_key: Some(key.into()), ..self }
    }
}
