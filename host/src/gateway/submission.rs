//! What a protocol hands to the gateway.

use std::borrow::Cow;

use serde::Serialize;

use super::{Error, Result};
use crate::model::{Author, Digest, Idempotency, Json, Message, Part, TaskId};

/// For ids, keys and other names that a caller chooses.
const MAX_NAME: usize = 256;

pub struct Submission {
    pub target: Target,
    pub parts: Vec<Part>,
    pub metadata: Option<Json>,
    pub idempotency_key: Option<String>,
    /// Whether the caller will be told the task's id before its outcome.
    pub tell_id: bool,
}

/// Its serde form goes into stored fingerprints, and so must not change.
#[derive(Serialize)]
pub enum Target {
    New(NewTask),
    /// A task that is waiting for input.
    Answer(TaskId),
}

#[derive(Serialize)]
pub struct NewTask {
    pub agent: String,
    pub method: Cow<'static, str>,
    pub skill: Option<String>,
    pub context_id: Option<String>,
    pub parent_id: Option<String>,
    #[serde(skip)]
    pub depth: usize,
}

impl NewTask {
    pub fn message_to(agent: String) -> Self {
        Self {
            agent,
            method: "message/send".into(),
            skill: None,
            context_id: None,
            parent_id: None,
            depth: 0,
        }
    }
}

impl Submission {
    pub fn new(target: Target, parts: Vec<Part>) -> Self {
        Self { target, parts, metadata: None, idempotency_key: None, tell_id: false }
    }

    pub(super) fn check(&self) -> Result<()> {
        let mut names = [("Idempotency-Key", self.idempotency_key.as_deref()); 5];
        if let Target::New(task) = &self.target {
            names[1..].copy_from_slice(&[
                ("method", Some(&task.method)),
                ("skill", task.skill.as_deref()),
                ("contextId", task.context_id.as_deref()),
                ("parentTaskId", task.parent_id.as_deref()),
            ]);
        }
        match names.iter().find(|(_, name)| name.is_some_and(|name| name.len() > MAX_NAME)) {
            Some((field, _)) => Err(Error::Invalid(format!("{field} may be {MAX_NAME} bytes at most"))),
            None => Ok(()),
        }
    }

    pub(super) fn into_message(self) -> (Target, Message) {
        let Self { target, parts, metadata, idempotency_key, .. } = self;
        let idempotency = idempotency_key.map(|key| {
            let request = (&target, &parts, &metadata);
            let digest = Digest::of_written(|hasher| Ok(serde_json::to_writer(hasher, &request)?));
            Idempotency { key, fingerprint: digest.map(|digest| digest.to_string()).unwrap_or_default() }
        });
        (target, Message { metadata, idempotency, ..Message::new(Author::User, parts) })
    }
}
