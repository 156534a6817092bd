//! What a protocol hands to the gateway.

use std::borrow::Cow;

use serde::Serialize;

use crate::error::{Error, Result};
use crate::model::{
    Allowance, Attributes, Author, Digest, Event, Idempotency, Json, Message, Part, Principal, Requester,
    Sequence, TaskId, Trace,
};
use crate::wire::Input;

/// For ids, keys and other names that a caller chooses.
const MAX_NAME: usize = 256;

pub struct Submission {
    pub target: Target,
    pub parts: Vec<Part>,
    pub metadata: Option<Json>,
    /// An object: what the protocol adds to the agent's `task.extra`.
    pub envelope: Option<Json>,
    pub idempotency_key: Option<String>,
    /// Whether the caller will be told the task's id before its outcome.
    pub returns_id_early: bool,
    /// Whether the caller will read the task's updates, though it is not told the id.
    pub wants_updates: bool,
}

/// Its serde form goes into stored fingerprints, and so must not change.
#[derive(Serialize)]
pub enum Target {
    New(NewTask),
    /// A task that is waiting for input.
    Answer(TaskId),
}

#[derive(Default, Serialize)]
pub struct NewTask {
    pub agent: String,
    pub method: Cow<'static, str>,
    pub skill: Option<String>,
    pub context_id: Option<String>,
    pub parent_id: Option<String>,
    #[serde(skip)]
    pub depth: usize,
    /// On whose behalf it runs, if that is not its caller.
    #[serde(skip)]
    pub principal: Option<Box<Principal>>,
    /// Of the event that brought it, for the routes.
    #[serde(skip)]
    pub attributes: Option<Attributes>,
    #[serde(skip)]
    pub requester: Option<Box<Requester>>,
    /// Its stream is named by the caller's own key.
    #[serde(skip)]
    pub sequence: Option<Box<Sequence>>,
    #[serde(skip)]
    pub scheduled: bool,
    #[serde(skip)]
    pub allowances: Box<[Allowance]>,
    /// One that the message names, which comes before its connection's.
    #[serde(skip)]
    pub trace: Option<Box<Trace>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    message_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_metadata: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    topic: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seq: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<&'a Attributes>,
}

impl Target {
    pub fn if_new(&mut self, change: impl FnOnce(&mut NewTask)) {
        if let Self::New(task) = self {
            change(task);
        }
    }
}

impl NewTask {
    pub fn message_to(agent: String) -> Self {
        Self { agent, method: "message/send".into(), ..Self::default() }
    }
}

impl Submission {
    pub fn new(target: Target, parts: Vec<Part>) -> Self {
        Self {
            target,
            parts,
            metadata: None,
            envelope: None,
            idempotency_key: None,
            returns_id_early: false,
            wants_updates: false,
        }
    }

    /// A task for `agent`, or an answer. `event` is what carried it, and `topic` where that was read.
    pub fn from_bus(
        agent: Option<String>,
        input: Input,
        event: Option<&Event>,
        topic: Option<&str>,
    ) -> Result<Self> {
        let Input {
            method,
            skill,
            parts,
            metadata,
            request_metadata,
            message_id,
            context_id,
            parent_id,
            task_id,
        } = input;
        let attributes = event.map(|event| &event.attributes);
        let target = match (task_id, agent) {
            (Some(id), _) => Target::Answer(TaskId::parse(&id).ok_or(Error::NoSuchTask)?),
            (None, Some(agent)) => {
                let trace = attributes.and_then(Trace::in_event).map(Box::new);
                let method = method.into();
                let attributes = attributes.cloned();
                Target::New(NewTask {
                    agent,
                    method,
                    skill,
                    context_id,
                    parent_id,
                    attributes,
                    trace,
                    ..NewTask::default()
                })
            }
            (None, None) => return Err(Error::NoTarget(method)),
        };
        let seq = event
            .and_then(|event| event.get("seq"))
            .map(|seq| seq.parse::<u64>().map_or_else(|_| seq.into(), Into::into));
        let envelope = (message_id.is_some() || request_metadata.is_some() || event.is_some())
            .then(|| Json::of(&Envelope { message_id, request_metadata, topic, seq, event: attributes }));
        Ok(Self { metadata, envelope, ..Self::new(target, parts) })
    }

    /// Adds a field to the agent's `task.extra`.
    pub fn add_extra(&mut self, name: &str, value: Json) {
        let mut fields = self.envelope.as_ref().map(Json::fields).unwrap_or_default();
        fields.insert(name.into(), value);
        self.envelope = Some(Json::of(&fields));
    }

    pub(super) fn check(&self) -> Result<()> {
        let key = ("Idempotency-Key", self.idempotency_key.as_deref());
        let names = match &self.target {
            Target::Answer(_) => &[key][..],
            Target::New(task) => &[
                key,
                ("method", Some(&*task.method)),
                ("skill", task.skill.as_deref()),
                ("contextId", task.context_id.as_deref()),
                ("parentTaskId", task.parent_id.as_deref()),
            ],
        };
        match names.iter().find(|(_, name)| name.is_some_and(|name| name.len() > MAX_NAME)) {
            Some((field, _)) => Err(Error::Invalid(format!("{field} may be {MAX_NAME} bytes at most"))),
            None => Ok(()),
        }
    }

    pub(super) fn into_message(self) -> (Target, Message) {
        let Self { target, parts, metadata, envelope, idempotency_key, .. } = self;
        let idempotency = idempotency_key.map(|key| {
            let request = (&target, &parts, &metadata);
            let digest = Digest::of_written(|hasher| Ok(serde_json::to_writer(hasher, &request)?));
            Idempotency { key, fingerprint: digest.map(|digest| digest.to_string()).unwrap_or_default() }
        });
        (target, Message { metadata, idempotency, envelope, ..Message::new(Author::User, parts) })
    }
}
