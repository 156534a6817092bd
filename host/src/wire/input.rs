//! What a request or an event on the bus gives its agent.

use serde::Deserialize;

use super::jsonrpc::{Message, Request};
use super::{PartsIn, cloudevent, mapping, message_part, read_object};
use crate::model::text::given;
use crate::model::{Content, Event, Json, Part};

const ROUTING_KEYS: [&str; 5] = ["_topic", "_agentId", "_seq", "_streamId", "_replyTo"];

/// The arguments that every tool takes: the names that are advertised, and their short forms.
pub const CONTEXT_ID: [&str; 2] = ["skep_context_id", "_contextId"];
pub const TASK_ID: [&str; 2] = ["skep_task_id", "_taskId"];
pub const ANSWER: &str = "skep_answer";

/// The keys of an MCP request's `_meta` that the gateway acts on itself.
const OWN_META: [&str; 3] = ["progressToken", "traceparent", "tracestate"];

#[derive(Default)]
pub struct Input {
    pub method: String,
    pub skill: Option<String>,
    pub parts: Vec<Part>,
    pub metadata: Option<Json>,
    /// The request's own metadata, if the message's metadata overrides some of it.
    pub request_metadata: Option<Json>,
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
        let has_message = outer.message.as_ref().is_some_and(|message| message.as_str() != "\"\"");
        let has_parts = outer.parts.as_ref().is_some_and(|parts| !parts.0.is_empty());
        if has_message && has_parts {
            return Err("give `message` or `parts`, not both".into());
        }
        let (inner, parts) = match outer.message.filter(|_| !has_parts) {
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
        let (metadata, request_metadata) = merge_metadata(inner.metadata, outer.metadata)?;
        Ok(Self {
            method: "message/send".into(),
            skill: given(outer.skill.or(inner.skill).or_else(|| metadata.as_ref()?.field("skill"))),
            parts,
            metadata,
            request_metadata,
            message_id: given(inner.message_id).or(given(outer.message_id)),
            context_id: given(inner.context_id).or(given(outer.context_id)),
            parent_id: given(outer.parent_task_id).or(given(inner.parent_task_id)),
            task_id: given(inner.task_id).or(given(outer.task_id)),
        })
    }

    pub fn of_tool_call(params: &Json) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Call {
            name: String,
            arguments: Option<Json>,
            #[serde(rename = "_meta")]
            meta: Option<Json>,
        }
        let Call { name, arguments, meta } =
            read_object(if params.is_object() { params.as_str() } else { "{}" })?;
        let mut arguments =
            arguments.unwrap_or_else(|| without_routing(Some(params), &["name", "arguments", "_meta"]));
        let mut context_id = None;
        let mut task_id = None;
        let mut answer = None;
        // Most calls have none of the gateway's own arguments, so their JSON is passed on unparsed.
        let mut own_names = CONTEXT_ID.iter().chain(&TASK_ID).chain([&ANSWER]);
        if arguments.is_object() && own_names.any(|name| arguments.as_str().contains(name)) {
            let mut fields = arguments.fields();
            // Frameworks send null or "" for what their model left out.
            let mut take =
                |name| given(fields.remove(name).filter(|it| it.as_str() != "null").map(|it| it.text()));
            // `or`, not `or_else`: both spellings must be removed from the arguments.
            context_id = take(CONTEXT_ID[0]).or(take(CONTEXT_ID[1]));
            task_id = take(TASK_ID[0]).or(take(TASK_ID[1]));
            answer = take(ANSWER);
            arguments = Json::of(&fields);
        }
        let parts = match (answer, &task_id) {
            (None, _) => data(arguments),
            (Some(answer), Some(_)) => vec![Part::text(answer)],
            (Some(_), None) => {
                return Err(format!(
                    "`{ANSWER}` only answers a question, with `{}`; leave it out",
                    TASK_ID[0]
                ));
            }
        };
        Ok(Self {
            method: "tools/call".into(),
            skill: Some(name),
            parts,
            metadata: meta.as_ref().and_then(callers_meta),
            context_id,
            task_id,
            ..Self::default()
        })
    }
}

/// What the caller itself has put in an MCP request's `_meta`.
pub fn callers_meta(meta: &Json) -> Option<Json> {
    let mut fields = meta.fields();
    fields.retain(|name, _| {
        !OWN_META.contains(&name.as_str()) && !name.starts_with("io.modelcontextprotocol/")
    });
    (!fields.is_empty()).then(|| Json::of(&fields))
}

/// Merges a message's metadata over its request's. Returns the merged metadata, and also the request's
/// original metadata if any of its values was overridden.
pub fn merge_metadata(
    of_message: Option<Json>,
    of_request: Option<Json>,
) -> Result<(Option<Json>, Option<Json>), String> {
    if of_message.iter().chain(&of_request).any(|metadata| !metadata.is_object()) {
        return Err("`metadata` must be an object".into());
    }
    let (Some(of_message), Some(of_request)) = (&of_message, &of_request) else {
        return Ok((of_message.or(of_request), None));
    };
    let mut merged = of_request.fields();
    let mut overrides = false;
    for (name, value) in of_message.fields() {
        let previous = merged.insert(name, value.clone());
        overrides |= previous.is_some_and(|previous| previous != value);
    }
    Ok((Some(Json::of(&merged)), overrides.then(|| of_request.clone())))
}

fn without_routing(params: Option<&Json>, others: &[&str]) -> Json {
    if let Some(list) = params.filter(|params| !params.is_object()) {
        return list.clone();
    }
    let mut fields = params.map(Json::fields).unwrap_or_default();
    fields.retain(|name, _| !ROUTING_KEYS.contains(&name.as_str()) && !others.contains(&name.as_str()));
    Json::of(&fields)
}
