//! A task as a request to a server, and the server's result as the task's.

use rmcp::model::{ClientRequest, Request};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::numbers::has_number_too_long;
use super::question::sole_field;
use crate::model::text::{quoted, shorten};
use crate::model::{Card, Content, ErrorCode, Failure, Json, Part, Record, Skill, joined_text};
use crate::wire::content::BlockIn;
use crate::wire::read_object;

fn rejected(why: impl Into<String>) -> Failure {
    Failure::new(ErrorCode::Rejected, why.into())
}

/// `more` has the params that continue a call after a question.
pub fn request_for(task: &Record, card: &Card, more: Map<String, Value>) -> Result<ClientRequest, Failure> {
    let parts = task.work.messages.first().map_or(&[][..], |message| &message.parts);
    let given = || {
        let text = joined_text(parts);
        unless_rounded(&text, serde_json::from_str(&text).unwrap_or_else(|_| json!({})))
    };
    Ok(match &*task.work.method {
        "resources/read" => ClientRequest::ReadResourceRequest(Request::new(params(given()?, more)?)),
        "prompts/get" => ClientRequest::GetPromptRequest(Request::new(params(given()?, more)?)),
        _ => {
            let tool = tool_for(task, card)?;
            let call = json!({ "name": tool.id, "arguments": arguments(tool, parts)? });
            ClientRequest::CallToolRequest(Request::new(params(call, more)?))
        }
    })
}

fn params<T: DeserializeOwned>(mut params: Value, more: Map<String, Value>) -> Result<T, Failure> {
    if let Some(fields) = params.as_object_mut() {
        // Only the gateway speaks for the client.
        fields.retain(|name, _| ["uri", "name", "arguments"].contains(&name.as_str()));
        fields.extend(more);
    }
    serde_json::from_value(params).map_err(|error| rejected(format!("the request doesn't fit MCP: {error}")))
}

fn tool_for<'a>(task: &Record, card: &'a Card) -> Result<&'a Skill, Failure> {
    let names = || Vec::from_iter(card.skills.iter().map(|skill| &*skill.id)).join(", ");
    match (&task.work.skill, &card.skills[..]) {
        (_, []) => Err(rejected("this MCP server has no tools")),
        (None, [only]) => Ok(only),
        (None, _) => Err(rejected(format!("name one of its skills: {}", shorten(&names(), 1000)))),
        (Some(named), all) => all.iter().find(|skill| skill.id == *named).ok_or_else(|| {
            rejected(format!("it has no skill {}, but these: {}", quoted(named), shorten(&names(), 1000)))
        }),
    }
}

/// Data is the arguments. So is text that is a JSON object of them. Other text fills the only
/// parameter or, unlike in the SDKs, the only required one.
fn arguments(tool: &Skill, parts: &[Part]) -> Result<Value, Failure> {
    if parts.iter().any(|part| matches!(part.content, Content::Bytes(_) | Content::Url(_))) {
        return Err(rejected("an MCP tool takes JSON arguments, and no file"));
    }
    let data = parts.iter().find(|part| matches!(part.content, Content::Data(_)));
    let text = data.map_or_else(|| joined_text(parts), |part| part.as_text().into());
    let json: Option<Value> = serde_json::from_str(&text).ok();
    let schema: Value = tool.input_schema.as_ref().and_then(Json::read).unwrap_or_default();
    let field = sole_field(&schema);
    let is_parameter = |name: &String| schema["properties"].get(name).is_some();
    match (json, field) {
        (Some(Value::Object(fields)), _)
            if data.is_some() || field.is_none() || fields.is_empty() || fields.keys().any(is_parameter) =>
        {
            unless_rounded(&text, fields.into())
        }
        _ if text.trim().is_empty() => Ok(json!({})),
        (Some(json), Some(field)) if data.is_some() || !takes_text(&schema["properties"][field]) => {
            unless_rounded(&text, json!({ field: json }))
        }
        (_, Some(field)) => Ok(json!({ field: text })),
        _ if schema["properties"].as_object().is_none_or(Map::is_empty) => Ok(json!({})),
        _ => Err(rejected(format!("the skill {} takes a JSON object of arguments", quoted(&tool.id)))),
    }
}

/// `arguments` were read from `text`.
fn unless_rounded(text: &str, arguments: Value) -> Result<Value, Failure> {
    if has_number_too_long(text) {
        let why = "a number in the arguments has more digits than 64 bits hold; send it as a string";
        return Err(rejected(why));
    }
    Ok(arguments)
}

fn takes_text(schema: &Value) -> bool {
    let alternatives = schema["anyOf"].as_array().or(schema["oneOf"].as_array());
    match (&schema["type"], alternatives) {
        (Value::Array(types), _) => types.contains(&"string".into()),
        (Value::Null, Some(alternatives)) => alternatives.iter().any(takes_text),
        (Value::Null, None) => schema["$ref"].is_null(),
        (only, _) => only == "string",
    }
}

/// The result of a tool, a resource or a prompt.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResultIn {
    #[serde(default, alias = "contents")]
    content: Vec<BlockIn>,
    #[serde(default)]
    messages: Vec<PromptMessage>,
    structured_content: Option<Json>,
    is_error: Option<bool>,
}

#[derive(Deserialize)]
struct PromptMessage {
    role: String,
    content: BlockIn,
}

pub struct Answered {
    pub parts: Vec<Part>,
    /// A tool's `structuredContent`, if its content says the same in other words.
    pub structured: Option<Json>,
}

pub fn read_result(result: &Json) -> Result<Answered, Failure> {
    let unreadable =
        |why| Failure::new(ErrorCode::AgentError, format!("the server's result is unreadable: {why}"));
    let result: ResultIn = read_object(result.as_str()).map_err(unreadable)?;
    let blocks = result.content.into_iter().map(Part::try_from);
    let parts = blocks.chain(result.messages.into_iter().map(prompt_part));
    let parts: Vec<Part> = parts.collect::<Result<_, _>>().map_err(unreadable)?;
    if result.is_error == Some(true) {
        let text = Vec::from_iter(parts.iter().map(Part::as_text)).join("\n");
        let text = if text.is_empty() { "the tool failed".into() } else { text };
        return Err(Failure::new(ErrorCode::AgentError, &text));
    }
    let is_spelled_out = |structured: &Json| match &parts[..] {
        [only] => serde_json::from_str::<Value>(only.as_text()).ok() == structured.read(),
        others => others.is_empty(),
    };
    Ok(match result.structured_content {
        Some(structured) if is_spelled_out(&structured) => {
            Answered { parts: vec![Part::new(Content::Data(structured))], structured: None }
        }
        structured => Answered { parts, structured },
    })
}

fn prompt_part(message: PromptMessage) -> Result<Part, String> {
    let mut part = Part::try_from(message.content)?;
    let mut extra = part.extra.as_ref().map(Json::fields).unwrap_or_default();
    extra.insert("role".into(), Json::of(&message.role));
    part.extra = Some(Json::of(&extra));
    Ok(part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_arrive_as_they_were_written_or_are_refused() {
        let sent = |parameter: Value, part: Part| {
            let input_schema = Some(Json::of(&json!({ "properties": { "a": parameter } })));
            arguments(&Skill { input_schema, ..Skill::default() }, &[part]).ok().map(|all| all["a"].clone())
        };
        let optional = |kind| json!({ "anyOf": [{ "type": kind }, { "type": "null" }] });
        assert_eq!(sent(optional("string"), Part::text("1.10")), Some(json!("1.10")));
        assert_eq!(sent(optional("integer"), Part::text("12")), Some(json!(12)));
        let data = |json: &str| Part::new(Content::Data(Json::parse(json.into()).unwrap()));
        assert_eq!(sent(json!({}), data(r#"{"a": 18446744073709551615}"#)), Some(json!(u64::MAX)));
        assert_eq!(sent(json!({}), data(r#"{"a": 18446744073709551616}"#)), None);
        for text in [r#"{"a": 18446744073709551616}"#, "18446744073709551616"] {
            assert_eq!(sent(optional("integer"), Part::text(text)), None);
        }
        assert!(sent(optional("string"), Part::text("18446744073709551616")).is_some());
        assert!(sent(json!({}), data(r#"{"a": "\":18446744073709551616,"}"#)).is_some());
    }
}
