//! Typed replies as Protobuf messages.

use std::time::{Duration, UNIX_EPOCH};

use a2a_pb::{self as pb, part, send_message_response, stream_response};

use super::value::{struct_of, value_of};
use crate::api::a2a::operations::{Event, TaskPage, TaskView};
use crate::model::A2aVersion::Current;
use crate::model::{self, Author, Content, Json, Part, Record, Summary, TaskId, Webhook};
use crate::wire::a2a::{self, Chunk};

fn part(part: &Part) -> pb::Part {
    let mut media_type = part.media_type.clone();
    let content = match &part.content {
        Content::Text(text) => part::Content::Text(text.clone()),
        Content::Bytes(bytes) => part::Content::Raw(bytes.clone()),
        Content::Url(url) => part::Content::Url(url.clone()),
        Content::Data(json) => match value_of(json) {
            Some(value) => part::Content::Data(value),
            None => {
                media_type.get_or_insert_with(|| "application/json".into());
                part::Content::Text(json.as_str().into())
            }
        },
    };
    pb::Part {
        content: Some(content),
        metadata: part.extra.as_ref().and_then(|extra| struct_of(&extra.fields())),
        filename: part.name.clone().unwrap_or_default(),
        media_type: media_type.unwrap_or_default(),
    }
}

fn parts(parts: &[Part]) -> Vec<pb::Part> {
    a2a::at_least_one(parts.into()).iter().map(part).collect()
}

fn agent_message(task: &Summary, id: String, content: &[Part]) -> pb::Message {
    pb::Message {
        message_id: id,
        context_id: task.context().into_owned(),
        task_id: task.id.to_string(),
        role: pb::Role::Agent.into(),
        parts: parts(content),
        ..pb::Message::default()
    }
}

fn stored_message(task: &Summary, index: usize, stored: &model::Message) -> pb::Message {
    let sent = stored.envelope.as_ref().map(Json::fields).unwrap_or_default();
    let list = |name| sent.get(name).and_then(Json::read).unwrap_or_default();
    let role = match stored.author {
        Author::User => pb::Role::User,
        Author::Agent => pb::Role::Agent,
    };
    pb::Message {
        role: role.into(),
        metadata: stored.metadata.as_ref().and_then(|metadata| struct_of(&metadata.fields())),
        reference_task_ids: list("referenceTaskIds"),
        extensions: list("extensions"),
        ..agent_message(task, a2a::message_id(task, index, &sent), &stored.parts)
    }
}

fn bare_message(record: &Record) -> pb::Message {
    let task = &record.summary;
    let metadata = struct_of(&record.work.output.metadata);
    pb::Message { metadata, ..agent_message(task, a2a::last_message_id(task), record.reply()) }
}

fn status(record: &Record, note: Option<(String, &str)>) -> pb::TaskStatus {
    let task = &record.summary;
    let state = pb::TaskState::from_str_name(a2a::state_name(Current, task.state));
    pb::TaskStatus {
        state: state.unwrap_or_default().into(),
        message: a2a::status_message(record, note).map(|(id, parts)| agent_message(task, id, &parts)),
        timestamp: Some((UNIX_EPOCH + Duration::from_millis(task.updated_at)).into()),
    }
}

fn artifact(chunk: &Chunk<'_>) -> pb::Artifact {
    pb::Artifact {
        artifact_id: chunk.artifact_id().into_owned(),
        name: chunk.name.into(),
        parts: parts(chunk.parts),
        ..pb::Artifact::default()
    }
}

pub fn task(view: &TaskView) -> pb::Task {
    let record = &view.record;
    let task = &record.summary;
    let history = a2a::latest_messages(record, view.history_length);
    pb::Task {
        id: task.id.to_string(),
        context_id: task.context().into_owned(),
        status: Some(status(record, None)),
        artifacts: view.output().into_iter().flat_map(Chunk::all_of).map(|chunk| artifact(&chunk)).collect(),
        history: history.map(|(index, stored)| stored_message(task, index, stored)).collect(),
        metadata: struct_of(&a2a::task_metadata(record, view.output().is_some())),
    }
}

pub fn sent(event: &Event) -> Option<pb::SendMessageResponse> {
    let payload = match event {
        Event::Task(view) => send_message_response::Payload::Task(task(view)),
        Event::Message(record) => send_message_response::Payload::Message(bare_message(record)),
        _ => return None,
    };
    Some(pb::SendMessageResponse { payload: Some(payload) })
}

fn status_update(record: &Record, note: Option<(String, &str)>) -> stream_response::Payload {
    stream_response::Payload::StatusUpdate(pb::TaskStatusUpdateEvent {
        task_id: record.summary.id.to_string(),
        context_id: record.summary.context().into_owned(),
        status: Some(status(record, note)),
        metadata: struct_of(&record.work.output.metadata),
    })
}

fn artifact_update(record: &Record, chunk: Chunk<'_>) -> stream_response::Payload {
    stream_response::Payload::ArtifactUpdate(pb::TaskArtifactUpdateEvent {
        task_id: record.summary.id.to_string(),
        context_id: record.summary.context().into_owned(),
        artifact: Some(artifact(&chunk)),
        append: chunk.append,
        last_chunk: chunk.is_last,
        metadata: None,
    })
}

pub fn event(event: &Event) -> pb::StreamResponse {
    let payload = match event {
        Event::Task(view) => stream_response::Payload::Task(task(view)),
        Event::Message(record) => stream_response::Payload::Message(bare_message(record)),
        Event::Status(record) => status_update(record, None),
        Event::Progress { task, id, text } => status_update(task, Some((id.clone(), text))),
        Event::Chunk { task, parts, append } => artifact_update(task, Chunk::of_result(parts, *append)),
        Event::Result(task) => artifact_update(task, Chunk::whole_result(&task.work.output.parts)),
        Event::Artifact { task, index, artifact } => artifact_update(task, Chunk::named(*index, artifact)),
    };
    pb::StreamResponse { payload: Some(payload) }
}

pub fn page(page: TaskPage) -> pb::ListTasksResponse {
    let number = |count: usize| i32::try_from(count).unwrap_or(i32::MAX);
    pb::ListTasksResponse {
        tasks: page.tasks.iter().map(task).collect(),
        next_page_token: page.next_page_token,
        page_size: number(page.page_size),
        total_size: number(page.total),
    }
}

pub fn push_config(task: TaskId, hook: Webhook) -> pb::TaskPushNotificationConfig {
    let authentication = hook.authentication.map(|(scheme, credentials)| pb::AuthenticationInfo {
        scheme,
        credentials: credentials.unwrap_or_default(),
    });
    pb::TaskPushNotificationConfig {
        tenant: String::new(),
        id: hook.id,
        task_id: task.to_string(),
        url: hook.url,
        token: hook.token.unwrap_or_default(),
        authentication,
    }
}
