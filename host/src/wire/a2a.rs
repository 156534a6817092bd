//! Tasks and their updates in A2A's two forms.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Serialize, Serializer};

use super::part::PartOut;
use super::{Fields, Object, as_object, object};
use crate::model::A2aVersion::{self as Version, Current, Legacy};
use crate::model::{Artifact, Author, Content, Json, Message, Output, Part, Record, State, Summary};

pub const MEDIA_TYPE: &str = "application/a2a+json";

/// The name and the id of the artifact that holds the result.
const RESULT: &str = "result";

pub fn state_name(version: Version, state: State) -> &'static str {
    let (legacy, current) = match state {
        State::Submitted => ("submitted", "TASK_STATE_SUBMITTED"),
        State::Working => ("working", "TASK_STATE_WORKING"),
        State::InputRequired => ("input-required", "TASK_STATE_INPUT_REQUIRED"),
        State::Completed => ("completed", "TASK_STATE_COMPLETED"),
        State::Failed => ("failed", "TASK_STATE_FAILED"),
        State::Rejected => ("rejected", "TASK_STATE_REJECTED"),
        State::Cancelled => ("canceled", "TASK_STATE_CANCELED"),
    };
    if version == Legacy { legacy } else { current }
}

/// 0.3 tags each object with its kind.
fn kind(version: Version, kind: &'static str) -> Option<&'static str> {
    (version == Legacy).then_some(kind)
}

/// 1.0 wraps an object that could be of several kinds in a field that names its kind.
fn one_of(version: Version, field: &'static str, value: impl Serialize) -> Json {
    if version == Legacy { Json::of(&value) } else { object().put(field, value).json() }
}

/// A message or an artifact must have a part.
pub fn at_least_one(parts: Cow<'_, [Part]>) -> Cow<'_, [Part]> {
    if parts.is_empty() { vec![Part::text("")].into() } else { parts }
}

struct Parts<'a>(Version, Cow<'a, [Part]>);

impl Serialize for Parts<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Current => serializer.collect_seq(self.1.iter().map(PartOut)),
            Legacy => serializer.collect_seq(self.1.iter().map(legacy_part)),
        }
    }
}

fn legacy_part(part: &Part) -> impl Serialize {
    let (kind, text, data, bytes, uri) = match &part.content {
        Content::Text(text) => ("text", Some(text), None, None, None),
        Content::Data(json) => ("data", None, Some(as_object(json)), None, None),
        Content::Bytes(bytes) => ("file", None, None, Some(BASE64_STANDARD.encode(bytes)), None),
        Content::Url(url) => ("file", None, None, None, Some(url)),
    };
    let file = object().maybe("bytes", bytes).maybe("uri", uri);
    let file = file.maybe("mimeType", part.media_type.as_ref()).maybe("name", part.name.as_ref());
    object()
        .put("kind", kind)
        .maybe("text", text)
        .maybe("data", data)
        .maybe("file", (kind == "file").then_some(file))
        .maybe("metadata", part.extra.as_ref())
}

fn message<'a>(
    version: Version,
    task: &'a Summary,
    id: String,
    author: Author,
    parts: Cow<'a, [Part]>,
    metadata: Option<Json>,
) -> Object<impl Fields + 'a> {
    let role = match (version, author) {
        (Legacy, Author::User) => "user",
        (Legacy, Author::Agent) => "agent",
        (Current, Author::User) => "ROLE_USER",
        (Current, Author::Agent) => "ROLE_AGENT",
    };
    let parts = at_least_one(parts);
    object()
        .maybe("kind", kind(version, "message"))
        .put("messageId", id)
        .put("contextId", task.context())
        .put("taskId", task.id)
        .put("role", role)
        .put("parts", Parts(version, parts))
        .maybe("metadata", metadata)
}

/// A message from the gateway to an outside agent.
pub struct Outgoing<'a> {
    pub id: &'a str,
    pub context: &'a str,
    /// The task there whose question it answers.
    pub task: Option<&'a str>,
    pub parts: &'a [Part],
    pub metadata: Option<Json>,
}

impl Outgoing<'_> {
    pub fn json(&self, version: Version) -> Json {
        let parts = at_least_one(self.parts.into());
        object()
            .maybe("kind", kind(version, "message"))
            .put("messageId", self.id)
            .put("contextId", self.context)
            .maybe("taskId", self.task)
            .put("role", if version == Legacy { "user" } else { "ROLE_USER" })
            .put("parts", Parts(version, parts))
            .maybe("metadata", self.metadata.as_ref())
            .json()
    }
}

/// The id that a stored message was sent with, which is in its `envelope`, or else one of the gateway's.
pub fn message_id(task: &Summary, index: usize, envelope: &BTreeMap<String, Json>) -> String {
    envelope.get("messageId").and_then(Json::read).unwrap_or_else(|| format!("{}-{index}", task.id))
}

pub fn last_message_id(task: &Summary) -> String {
    format!("{}-end", task.id)
}

/// The last `count` of a task's messages, or all, each with its index.
pub fn latest_messages(record: &Record, count: Option<usize>) -> impl Iterator<Item = (usize, &Message)> {
    let messages = &record.work.messages;
    let skipped = messages.len().saturating_sub(count.unwrap_or(usize::MAX));
    messages.iter().map(|message| &**message).enumerate().skip(skipped)
}

fn stored_message<'a>(
    version: Version,
    task: &'a Summary,
    index: usize,
    stored: &'a Message,
) -> impl Serialize + 'a {
    let mut sent = stored.envelope.as_ref().map(Json::fields).unwrap_or_default();
    let id = message_id(task, index, &sent);
    message(version, task, id, stored.author, Cow::Borrowed(&stored.parts), stored.metadata.clone())
        .maybe("referenceTaskIds", sent.remove("referenceTaskIds"))
        .maybe("extensions", sent.remove("extensions"))
}

/// The id and the parts of the message that goes with a task's status. `note` is an id and a text.
pub fn status_message<'a>(
    record: &'a Record,
    note: Option<(String, &str)>,
) -> Option<(String, Cow<'a, [Part]>)> {
    let task = &record.summary;
    let last = record.work.messages.len().saturating_sub(1);
    match (note, &task.failure) {
        (Some((id, text)), _) => Some((id, Cow::Owned(vec![Part::text(text)]))),
        (_, Some(failure)) => Some((last_message_id(task), vec![Part::text(&failure.text)].into())),
        _ if task.state == State::InputRequired => {
            Some((format!("{}-{last}", task.id), record.reply().into()))
        }
        _ => None,
    }
}

fn status<'a>(version: Version, record: &'a Record, note: Option<(String, &str)>) -> impl Serialize + 'a {
    let task = &record.summary;
    let said = status_message(record, note);
    let time = humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(task.updated_at));
    object()
        .put("state", state_name(version, task.state))
        .maybe("message", said.map(|(id, parts)| message(version, task, id, Author::Agent, parts, None)))
        .put("timestamp", time.to_string())
}

fn artifact<'a>(version: Version, chunk: &Chunk<'a>) -> impl Serialize + use<'a> {
    let parts = Parts(version, at_least_one(chunk.parts.into()));
    object().put("artifactId", chunk.artifact_id()).put("name", chunk.name).put("parts", parts)
}

pub fn task_metadata(record: &Record, shows_output: bool) -> BTreeMap<String, Json> {
    let mut metadata = record.work.output.metadata.clone();
    if let Some(failure) = &record.summary.failure {
        metadata.insert("errorCode".into(), Json::of(&failure.code));
    }
    // Partial output goes in the metadata, since many clients take any artifact for the result.
    if shows_output && let Some(sent) = super::task::PartialOutput::of(record) {
        metadata.insert("partialOutput".into(), Json::of(&sent));
    }
    metadata
}

/// With `output` as its artifacts, and the last `history` of its messages.
pub fn task<'a>(
    version: Version,
    record: &'a Record,
    output: Option<&'a Output>,
    history: Option<usize>,
) -> impl Serialize + 'a {
    let task = &record.summary;
    let artifacts =
        output.map(|output| Vec::from_iter(Chunk::all_of(output).map(|chunk| artifact(version, &chunk))));
    let recent = latest_messages(record, history);
    let history: Vec<_> =
        recent.map(|(index, stored)| stored_message(version, task, index, stored)).collect();
    let metadata = task_metadata(record, output.is_some());
    object()
        .maybe("kind", kind(version, "task"))
        .put("id", task.id)
        .put("contextId", task.context())
        .put("status", status(version, record, None))
        .maybe("artifacts", artifacts)
        .maybe("history", Some(history).filter(|history| !history.is_empty()))
        .maybe("metadata", Some(metadata).filter(|metadata| !metadata.is_empty()))
}

/// A task as it appears in a send's response, in a stream or in a webhook.
pub fn task_event(
    version: Version,
    record: &Record,
    output: Option<&Output>,
    history: Option<usize>,
) -> Json {
    one_of(version, "task", task(version, record, output, history))
}

/// A completed task's result, with no task around it.
pub fn bare_message(version: Version, record: &Record) -> Json {
    let task = &record.summary;
    let metadata = &record.work.output.metadata;
    let metadata = (!metadata.is_empty()).then(|| Json::of(metadata));
    let id = last_message_id(task);
    one_of(version, "message", message(version, task, id, Author::Agent, record.reply().into(), metadata))
}

pub fn status_update(version: Version, record: &Record, note: Option<(String, &str)>) -> Json {
    let task = &record.summary;
    let metadata = &record.work.output.metadata;
    let update = object()
        .maybe("kind", kind(version, "status-update"))
        .put("taskId", task.id)
        .put("contextId", task.context())
        .put("status", status(version, record, note))
        .maybe("final", (version == Legacy).then_some(task.state.is_settled()))
        .maybe("metadata", Some(metadata).filter(|metadata| !metadata.is_empty()));
    one_of(version, "statusUpdate", update)
}

/// An artifact, or a piece of one.
pub struct Chunk<'a> {
    /// Among the named artifacts, and absent for the result.
    index: Option<usize>,
    pub name: &'a str,
    pub parts: &'a [Part],
    pub append: bool,
    pub is_last: bool,
}

impl<'a> Chunk<'a> {
    pub fn of_result(parts: &'a [Part], append: bool) -> Self {
        Self { index: None, name: RESULT, parts, append, is_last: false }
    }

    pub fn whole_result(parts: &'a [Part]) -> Self {
        Self { is_last: true, ..Self::of_result(parts, false) }
    }

    pub fn named(index: usize, artifact: &'a Artifact) -> Self {
        Self { index: Some(index), name: &artifact.name, ..Self::whole_result(&artifact.parts) }
    }

    /// The result, if there is one, and then the named artifacts.
    pub fn all_of(output: &'a Output) -> impl Iterator<Item = Self> {
        let result = (!output.parts.is_empty()).then(|| Self::whole_result(&output.parts));
        let named = output.artifacts.iter().enumerate().map(|(index, artifact)| Self::named(index, artifact));
        result.into_iter().chain(named)
    }

    pub fn artifact_id(&self) -> Cow<'static, str> {
        self.index.map_or(Cow::Borrowed(RESULT), |index| format!("artifact-{}", index + 1).into())
    }
}

pub fn artifact_update(version: Version, task: &Summary, chunk: Chunk<'_>) -> Json {
    let update = object()
        .maybe("kind", kind(version, "artifact-update"))
        .put("taskId", task.id)
        .put("contextId", task.context())
        .put("artifact", artifact(version, &chunk))
        .put("append", chunk.append)
        .put("lastChunk", chunk.is_last);
    one_of(version, "artifactUpdate", update)
}
