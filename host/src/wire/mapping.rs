//! JSON-RPC as CloudEvents and back, as EventMesh maps them.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::cloudevent::carrying;
use super::content::Blocks;
use super::jsonrpc::{self, Malformed, Message, Request, RpcError};
use super::part::PartsOut;
use super::state_name;
use crate::model::{Content, Data, Event, Json, Part, Record, State, TaskId, joined_text};

const TYPE_PREFIX: &str = "org.apache.eventmesh.a2a.";

/// The params that say where a request goes.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Routing {
    #[serde(rename = "_topic")]
    pub topic: Option<String>,
    #[serde(rename = "_agentId")]
    pub agent: Option<String>,
    #[serde(rename = "_seq")]
    pub seq: Option<Json>,
    #[serde(rename = "_streamId")]
    pub stream: Option<Json>,
    #[serde(rename = "_replyTo")]
    pub reply_to: Option<String>,
}

impl Routing {
    pub fn of(request: &Request) -> Result<Self, RpcError> {
        if request.params.as_ref().is_some_and(Json::is_object) {
            request.params()
        } else {
            Ok(Self::default())
        }
    }

    pub fn of_event(event: &Event) -> Self {
        let text = |name| event.get(name).map(|text| text.into_owned());
        let json = |name| event.attributes.get(name).map(Json::of);
        let agent = text("targetagent");
        Self {
            topic: text("subject"),
            agent,
            seq: json("seq"),
            stream: json("sessionid"),
            reply_to: text("replyto"),
        }
    }

    /// Fills unset fields from `other`. `topic` and `agent` are taken together, and only if both are unset.
    pub fn or(self, other: Self) -> Self {
        let (topic, agent) = match (self.topic, self.agent) {
            (None, None) => (other.topic, other.agent),
            own => own,
        };
        let seq = self.seq.or(other.seq);
        let stream = self.stream.or(other.stream);
        Self { topic, agent, seq, stream, reply_to: self.reply_to.or(other.reply_to) }
    }
}

/// Puts an event on `topic`. Its own `subject` moves to `sourcesubject`.
pub fn on_topic(mut event: Event, topic: &str) -> Event {
    event.attributes.remove("targetagent");
    if let Some(subject) = event.attributes.remove("subject") {
        event.attributes.insert("sourcesubject".into(), subject);
    }
    event.with("subject", topic)
}

/// An event with an id and a source of its own.
pub fn new_event(kind: impl Into<String>, source: impl Into<String>) -> Event {
    let event = Event::default().with("specversion", "1.0").with("id", TaskId::generate().to_string());
    event.with("type", kind).with("source", source)
}

/// Callers repeat ids, and consumers drop a repeated source and id, so each event gets a unique source.
fn a2a_event(kind: &str, mcp_type: &str) -> Event {
    let event = new_event(format!("{TYPE_PREFIX}{kind}"), format!("eventmesh-a2a/{}", TaskId::generate()));
    event.with("protocol", "A2A").with("protocolversion", "2.0").with("mcptype", mcp_type)
}

fn with_message(event: Event, message: String) -> Event {
    Event { data: Data::Json(message), ..event }.with("datacontenttype", "application/json")
}

/// The attributes that a request for `method` has before any of its own.
fn request_envelope(method: &str) -> Event {
    let ending = if method == "message/sendStream" { "stream" } else { "req" };
    a2a_event(&format!("{}.{ending}", method.replace('/', ".")), "request").with("a2amethod", method)
}

pub fn event_of_request(request: &Request, routing: &Routing) -> Event {
    let id =
        request.id.as_ref().filter(|id| id.as_str() != "null").map(Json::text).filter(|id| !id.is_empty());
    let attributes = [
        ("id", id),
        ("subject", routing.topic.clone()),
        ("targetagent", routing.agent.clone().filter(|_| routing.topic.is_none())),
        ("seq", routing.seq.as_ref().map(Json::text)),
        ("replyto", routing.reply_to.clone()),
    ];
    let mut event = request_envelope(&request.method);
    for (name, value) in attributes {
        if let Some(value) = value {
            event = event.with(name, value);
        }
    }
    with_message(event, request.to_text())
}

fn response_envelope(id: &Json) -> Event {
    a2a_event("common.response", "response").with("collaborationid", id.text())
}

pub fn event_of_response(id: &Json, response: String) -> Event {
    with_message(response_envelope(id), response)
}

/// The JSON-RPC message that an event stands for, if it does.
pub fn message_in(event: &Event) -> Option<Result<Message, Malformed>> {
    event.attributes.get("mcptype")?;
    message_in_data(event)
}

/// The JSON-RPC message that an event's data is, whatever its attributes say.
pub fn message_in_data(event: &Event) -> Option<Result<Message, Malformed>> {
    let text = std::str::from_utf8(event.data.bytes()).ok().filter(|text| text.contains("jsonrpc"))?;
    Json::parse(text.to_owned()).ok()?.field::<Json>("jsonrpc")?;
    Some(jsonrpc::parse(text))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskResult<'a> {
    task_id: TaskId,
    context_id: std::borrow::Cow<'a, str>,
    state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<Blocks<'a>>,
}

/// A task as the outcome of the request that started it.
pub fn task_outcome(record: &Record) -> Result<TaskResult<'_>, RpcError> {
    let task = &record.summary;
    if let Some(failure) = &task.failure {
        let data = json!({ "taskId": task.id, "errorCode": failure.code });
        return Err(RpcError::new(jsonrpc::TASK_FAILED, &failure.text).with(data));
    }
    let content = task.state.is_settled().then_some(Blocks(record));
    Ok(TaskResult { task_id: task.id, context_id: task.context(), state: state_name(task.state), content })
}

fn request_id(record: &Record) -> Json {
    record
        .work
        .requester
        .as_ref()
        .map_or_else(|| Json::of(&record.summary.id), |requester| requester.id.clone())
}

fn with_task_attributes(event: Event, record: &Record) -> Event {
    event
        .with("taskid", record.summary.id.to_string())
        .with("taskstate", state_name(record.summary.state))
        .within(record.trace())
}

/// The error response to a refused call. `id` is its JSON-RPC id, and `None` if it was a plain event.
pub fn refusal_event(call: &Event, id: Option<&Json>, error: &RpcError) -> Event {
    match id {
        Some(id) => event_of_response(id, jsonrpc::error(id, error)),
        None => event_of_response(&Json::of(&call.get("id")), json!({ "error": error.message }).to_string()),
    }
}

/// A task's latest message, whichever protocol brought it.
pub fn request_event(record: &Record) -> Event {
    #[derive(Serialize)]
    struct Params<'a> {
        #[serde(rename = "_agentId")]
        agent: &'a str,
        skill: &'a Option<String>,
        parts: PartsOut<'a>,
    }
    let agent = &*record.summary.agent;
    let work = &record.work;
    let parts = PartsOut(work.messages.last().map_or(&[], |message| &message.parts));
    let params = Some(Json::of(&Params { agent, skill: &work.skill, parts }));
    let request = Request { id: Some(request_id(record)), method: work.method.to_string(), params };
    with_task_attributes(
        event_of_request(&request, &Routing { agent: Some(agent.into()), ..Routing::default() }),
        record,
    )
}

/// The response to a task, in the form of its request.
pub fn response_event(record: &Record) -> Event {
    let id = request_id(record);
    if !record.work.requester.as_ref().is_some_and(|requester| requester.is_event) {
        let response = jsonrpc::response(&id, task_outcome(record).as_ref());
        return with_task_attributes(event_of_response(&id, response), record);
    }
    let data = |json: Json| Part::new(Content::Data(json));
    let part = match (&record.summary.failure, record.reply()) {
        (Some(failure), _) => data(Json::of(
            &json!({ "error": failure.text, "errorCode": failure.code, "taskId": record.summary.id }),
        )),
        _ if !matches!(record.summary.state, State::Completed | State::InputRequired) => {
            return with_task_attributes(response_envelope(&id), record);
        }
        (None, [only]) => only.clone(),
        (None, parts) if parts.iter().all(|part| matches!(part.content, Content::Text(_))) => {
            Part::text(joined_text(parts))
        }
        (None, parts) => data(Json::of(&std::collections::BTreeMap::from([("parts", PartsOut(parts))]))),
    };
    with_task_attributes(carrying(response_envelope(&id), part), record)
}
