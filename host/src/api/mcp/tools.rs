//! Skills as tools.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fault::Result;
use super::headers;
use super::run::{Ran, Start};
use super::server::{Call, Server};
use crate::gateway::{Error, unwrap_message};
use crate::model::text::quoted;
use crate::model::{Card, Content, Json, Part, Record, Skill, State, Summary, joined_text};
use crate::wire::content::Blocks;
use crate::wire::jsonrpc::Request;
use crate::wire::{Input, as_object, object};

/// Only these, and only of these types, since a client may refuse a list over any other.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Annotations {
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(flatten)]
    hints: BTreeMap<String, bool>,
}

fn type_of(schema: &Json) -> Option<String> {
    schema.field("type")
}

/// Whether a skill takes what isn't an object, which a tool must then take as `{value}`.
fn takes_value(skill: &Skill) -> bool {
    skill.input_schema.as_ref().and_then(type_of).is_some_and(|kind| kind != "object")
}

/// Makes references follow a schema to its place in `{value}`. `$defs` stays at the top.
fn point_into_value(schema: &mut Value) {
    if let Some(Value::String(target)) = schema.get_mut("$ref")
        && (target == "#" || (target.starts_with("#/") && !target.starts_with("#/$defs/")))
    {
        target.insert_str(1, "/properties/value");
    }
    match schema {
        Value::Array(items) => items.iter_mut().for_each(point_into_value),
        Value::Object(fields) => fields.values_mut().for_each(point_into_value),
        _ => {}
    }
}

/// `schema` as that of an object: itself or, with `wrap`, that of `{value}`.
fn object_schema(schema: &Json, wrap: bool) -> Value {
    let mut schema: Value = schema.read().unwrap_or_else(|| json!({}));
    if wrap {
        point_into_value(&mut schema);
        // An `$id` would make the wrapped schema the base of its references again.
        let definitions = schema.as_object_mut().and_then(|schema| {
            schema.remove("$id");
            schema.remove("$defs")
        });
        schema = json!({ "properties": { "value": schema }, "required": ["value"] });
        definitions.into_iter().for_each(|definitions| schema["$defs"] = definitions);
    }
    schema["type"] = "object".into();
    // Clients take only objects as the properties' schemas.
    for inner in
        schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(|it| it.values_mut())
    {
        if let Value::Bool(allows) = *inner {
            *inner = if allows { json!({}) } else { json!({ "not": {} }) };
        }
    }
    schema
}

pub fn describe(name: &str, skill: &Skill, is_modern: bool) -> Json {
    let text = || json!({ "type": "object", "properties": { "message": { "type": "string" } }, "required": ["message"] });
    let mut input =
        skill.input_schema.as_ref().map_or_else(text, |schema| object_schema(schema, takes_value(skill)));
    input["properties"]["_contextId"] = json!({ "type": "string", "description": "Optional. Calls with the same value share a conversation." });
    input["properties"]["_taskId"] =
        json!({ "type": "string", "description": "Only to answer a question that this tool has asked." });
    let output = skill.output_schema.as_ref().map(|schema| match is_modern {
        true => schema.clone(),
        false => Json::of(&object_schema(schema, type_of(schema).as_deref() != Some("object"))),
    });
    (object()
        .put("name", name)
        .maybe("title", Some(&skill.name).filter(|title| !title.is_empty() && **title != skill.id)))
    .put("description", if skill.description.is_empty() { name } else { &skill.description })
    .put("inputSchema", input)
    .maybe("outputSchema", output)
    .maybe("annotations", skill.extra.as_ref().and_then(|extra| extra.field::<Annotations>("annotations")))
    .json()
}

impl Server {
    /// The agent and the input that a `tools/call` stands for, for a caller that runs the task itself.
    pub async fn tool_task(&self, request: &Request) -> Result<(String, Input)> {
        let call = self.read(request)?;
        let (agent, card, place) = call.find_tool().await?;
        Ok((agent, call.tool_input(card.skills.get(place))?.map_err(str::to_owned)?))
    }
}

impl Call<'_> {
    pub async fn call_tool(&self) -> Result<Json> {
        let (agent, card, place) = self.find_tool().await?;
        let skill = card.skills.get(place);
        let input = match self.tool_input(skill)? {
            Ok(input) => input,
            Err(why) => return Ok(self.text_result(why, true, None)),
        };
        let record = match self.run(Start { agent, input, has_fallback: true }).await {
            Ok(Ran::Settled(record)) => record,
            Ok(Ran::Asks(result)) => return Ok(result),
            Ok(Ran::Refused(Error::BadArguments(why))) => return Ok(self.text_result(&why, true, None)),
            Ok(Ran::Refused(error)) => return Err(error.into()),
            Err(fault) => return Err(fault),
        };
        Ok(self.tool_result(&record, skill.and_then(|skill| skill.output_schema.as_ref())))
    }

    /// The inner error is one for a model to read and mend.
    fn tool_input(&self, skill: Option<&Skill>) -> Result<std::result::Result<Input, &'static str>> {
        let mut input = Input::of_tool_call(&self.request.params.clone().unwrap_or_default())?;
        if let (Some(all), Some(schema), Some(arguments), true) = (
            &self.server.headers,
            skill.and_then(|it| it.input_schema.as_ref()),
            &self.params.arguments,
            self.is_modern,
        ) {
            headers::check_arguments(all, schema, arguments)?;
        }
        let takes_text = skill.is_none_or(|skill| skill.input_schema.is_none());
        if takes_text && self.params.arguments.as_ref().and_then(|it| it.field::<String>("message")).is_none()
        {
            return Ok(Err("this tool needs the argument `message`, a string"));
        }
        input.skill = skill.map(|skill| skill.id.clone());
        for part in &mut input.parts {
            let Content::Data(arguments) = &part.content else { continue };
            match skill {
                _ if input.task_id.is_some() => {
                    arguments.field::<String>("message").into_iter().for_each(|it| *part = Part::text(it))
                }
                Some(skill) if takes_value(skill) => {
                    part.content = Content::Data(arguments.field("value").unwrap_or_default())
                }
                Some(_) => {}
                None => unwrap_message(part),
            }
        }
        Ok(Ok(input))
    }

    /// The agent to ask, its card, and the skill's place there.
    async fn find_tool(&self) -> Result<(String, std::sync::Arc<Card>, usize)> {
        let name = self.params.name.as_deref().ok_or_else(|| "the tool's `name` is missing".to_owned())?;
        let server = self.server;
        let place_in = |agent: &str, card: &Card| {
            card.tools().iter().position(|it| server.public_name(agent, &it.id) == name)
        };
        let likely = server.agent.as_deref().or(name.split_once("__").map(|(agent, _)| agent));
        if let Some(agent) = likely
            && let Ok(found) = server.gateway.describe(&server.caller, agent).await
            && let Some(place) =
                place_in(if server.agent.is_some() { found.name() } else { agent }, found.card())
        {
            return Ok((agent.into(), found.card().clone(), place));
        }
        let agents = Box::pin(server.agents()).await?;
        let found = agents
            .iter()
            .find_map(|it| Some((it.name().into(), it.card().clone(), place_in(it.name(), it.card())?)));
        Ok(found.ok_or_else(|| format!("there is no tool {}; tools/list gives them", quoted(name)))?)
    }

    fn text_result(&self, text: &str, is_error: bool, task: Option<&Summary>) -> Json {
        self.result(
            object()
                .put("content", [object().put("type", "text").put("text", text)])
                .put("isError", is_error),
            task,
        )
    }

    fn tool_result(&self, record: &Record, schema: Option<&Json>) -> Json {
        let task = &record.summary;
        let (text, is_error) = match (task.state, &task.failure) {
            (State::Completed, _) => {
                let result = object()
                    .put("content", Blocks(record))
                    .maybe("structuredContent", self.structured(record, schema));
                return self.result(result.put("isError", false), Some(task));
            }
            (_, Some(failure)) => (failure.text.clone(), true),
            (State::InputRequired, _) => {
                let (question, id) = (joined_text(record.reply()), task.id);
                // With an output schema, a client takes any other result for a broken one.
                (
                    format!(
                        "{question}\n\nTo answer, call this tool again with the argument `_taskId` set to \"{id}\", and the answer as `message`."
                    ),
                    schema.is_some(),
                )
            }
            _ => ("the task was cancelled".into(), true),
        };
        self.text_result(&text, is_error, Some(task))
    }

    fn structured(&self, record: &Record, schema: Option<&Json>) -> Option<Json> {
        let last_data = record.reply().iter().rev().find_map(|part| match &part.content {
            Content::Data(json) => Some(json.clone()),
            _ => None,
        });
        let kind = schema.map(type_of);
        // A schema promises structured content, even where the skill answers in text.
        let json = last_data.or_else(|| {
            let (is_string, text) =
                (kind.as_ref()?.as_deref() == Some("string"), joined_text(record.reply()));
            Some(Json::parse(text.to_string()).ok().filter(|_| !is_string).unwrap_or_else(|| Json::of(&text)))
        })?;
        Some(match kind {
            _ if self.is_modern => json,
            Some(kind) if kind.as_deref() != Some("object") => object().put("value", json).json(),
            _ => as_object(&json),
        })
    }
}
