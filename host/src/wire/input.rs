//! What a request or an event on the bus gives its agent.

use serde::Deserialize;

use super::jsonrpc::{Message, Request};
use super::{PartsIn, cloudevent, mapping, message_part, read_object};
use crate::model::text::given;
use crate::model::{Content, Event, Json, Part};

const ROUTING_KEYS: [&str; 5] = ["_topic", "_agentId", "_seq", "_streamId", "_replyTo"];

#[derive(Default)]
pub struct Input {
    pub method: String,
    pub skill: Option<String>,
    pub parts: Vec<Part>,
    pub metadata: Option<Json>,
    pub message_id: Option<String>,
    pub context_id: Option<String>,
    pub parent_id: Option<String>,
    /// The task whose question it answers.
    pub task_id: Option<String>,
}

/// The params of `message/send`, or the A2A message among them.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    message: Option<Json>,
    parts: Option<PartsIn>,
    skill: Option<String>,
    metadata: Option<Json>,
    #[serde(alias = "message_id")]
    message_id: Option<String>,
    #[serde(alias = "context_id")]
    context_id: Option<String>,
    #[serde(alias = "task_id")]
    task_id: Option<String>,
    parent_task_id: Option<String>,
}

fn data(json: Json) -> Vec<Part> {
    vec![Part::new(Content::Data(json))]
}

impl Input {
    pub fn of_request(request: &Request) -> Result<Self, String> {
        let input = match (request.method.as_str(), &request.params) {
            ("message/send" | "message/sendStream", Some(params)) if params.is_object() => {
                Self::of_message(params)?
            }
            ("tools/call", params) => Self::of_tool_call(&params.clone().unwrap_or_default())?,
            (_, params) => Self { parts: data(without_routing(params.as_ref(), &[])), ..Self::default() },
        };
        Ok(Self { method: request.method.clone(), ..input })
    }

    pub fn of_event(event: &Event) -> Result<Self, String> {
        if let Some(Ok(Message::Request(request))) = mapping::message_in(event) {
            return Self::of_request(&request);
        }
        let method = event.get("type").unwrap_or_default().into_owned();
        Ok(Self { method, parts: cloudevent::parts_of(event), ..Self::default() })
    }

    pub fn of_message(params: &Json) -> Result<Self, String> {
        let outer: Fields = read_object(params.as_str())?;
        let (inner, parts) = match outer.message {
            Some(message) if message.field::<serde::de::IgnoredAny>("parts").is_some() => {
                let mut inner: Fields =
                    read_object(message.as_str()).map_err(|why| format!("message.{why}"))?;
                let parts = inner.parts.take().map(|parts| parts.0).unwrap_or_default();
                (inner, parts)
            }
            None => (
                Fields::default(),
                outer.parts.map_or_else(|| data(without_routing(Some(params), &[])), |it| it.0),
            ),
            message => (Fields::default(), vec![message_part(message)?]),
        };
        let metadata = inner.metadata.or(outer.metadata);
        if metadata.as_ref().is_some_and(|metadata| !metadata.is_object()) {
            return Err("`metadata` must be an object".into());
        }
        Ok(Self {
            method: "message/send".into(),
            skill: given(outer.skill.or_else(|| metadata.as_ref()?.field("skill"))),
            parts,
            metadata,
            message_id: given(inner.message_id),
            context_id: given(inner.context_id).or(given(outer.context_id)),
            parent_id: given(outer.parent_task_id),
            task_id: given(inner.task_id).or(given(outer.task_id)),
        })
    }

    pub fn of_tool_call(params: &Json) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Call {
            name: String,
            arguments: Option<Json>,
        }
        let Call { name, arguments } = read_object(if params.is_object() { params.as_str() } else { "{}" })?;
        let mut arguments =
            arguments.unwrap_or_else(|| without_routing(Some(params), &["name", "arguments", "_meta"]));
        let (mut context_id, mut task_id) = (None, None);
        // Most calls have neither, and keep their arguments' text.
        if arguments.is_object()
            && ["\"_contextId\"", "\"_taskId\""].iter().any(|key| arguments.as_str().contains(key))
        {
            let mut fields = arguments.fields();
            [context_id, task_id] = ["_contextId", "_taskId"].map(|key| given(fields.remove(key)?.read()));
            arguments = Json::of(&fields);
        }
        let (method, skill) = ("tools/call".into(), Some(name));
        Ok(Self { method, skill, parts: data(arguments), context_id, task_id, ..Self::default() })
    }
}

fn without_routing(params: Option<&Json>, others: &[&str]) -> Json {
    if let Some(list) = params.filter(|params| !params.is_object()) {
        return list.clone();
    }
    let mut fields = params.map(Json::fields).unwrap_or_default();
    fields.retain(|name, _| !ROUTING_KEYS.contains(&name.as_str()) && !others.contains(&name.as_str()));
    Json::of(&fields)
}
