//! Describes a skill as a tool, for `tools/list`.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::structured::OTHER_CONTENT;
use crate::model::{Json, Skill};
use crate::wire::input::{ANSWER, CONTEXT_ID, TASK_ID};
use crate::wire::{object, schema};

fn parsed(schema: &Json) -> Value {
    schema.read().unwrap_or_default()
}

/// Whether a skill's input is not an object. Its tool then takes the input wrapped as `{value}`.
pub fn takes_value(skill: &Skill) -> bool {
    skill.input_schema.as_ref().is_some_and(|schema| match schema.field::<String>("type") {
        Some(kind) => kind != "object",
        None => !schema::may_be_object(&parsed(schema)),
    })
}

pub fn is_of_object(schema: &Json) -> bool {
    schema.field::<String>("type").is_some_and(|kind| kind == "object")
}

/// The schema of the skill's own arguments, and the real names of those that were given aliases.
pub fn arguments(skill: &Skill) -> (Value, HashMap<String, String>) {
    let mut written = match &skill.input_schema {
        Some(schema) if takes_value(skill) => schema::for_argument_value(&parsed(schema)),
        Some(schema) => schema::for_arguments(&parsed(schema)),
        None => {
            json!({ "type": "object", "properties": { "message": { "type": "string" } }, "required": ["message"] })
        }
    };
    let real_names = schema::names::replace(&mut written);
    (written, real_names)
}

fn result(schema: &Json, is_modern: bool) -> Value {
    if is_of_object(schema) {
        return schema::for_result(&parsed(schema));
    }
    let mut wrapped = schema::for_result_value(&parsed(schema));
    if !is_modern {
        return wrapped;
    }
    // The newer style takes a bare value, which has to be wrapped only to carry other content.
    let definitions = wrapped.as_object_mut().and_then(|wrapped| wrapped.remove("$defs"));
    wrapped["required"] = json!(["value", OTHER_CONTENT]);
    let mut either = json!({ "anyOf": [wrapped["properties"]["value"], wrapped] });
    if let Some(definitions) = definitions {
        either["$defs"] = definitions;
    }
    either
}

/// A client may refuse a whole list over a field of the wrong type, so each is checked by itself.
pub fn fits_client(name: &str, value: &Value) -> bool {
    let is_texts = |value: &Value| value.as_array().is_some_and(|items| items.iter().all(Value::is_string));
    let is_icon = |icon: &Value| {
        icon["src"].is_string()
            && icon.as_object().into_iter().flatten().all(|(name, it)| fits_client(name, it))
    };
    match name {
        "title" | "mimeType" | "lastModified" => value.is_string(),
        "_meta" => value.is_object(),
        "icons" => value.as_array().is_some_and(|icons| icons.iter().all(is_icon)),
        "sizes" => is_texts(value),
        "theme" => value == "light" || value == "dark",
        "priority" => value.as_f64().is_some_and(|priority| (0.0..=1.0).contains(&priority)),
        "audience" => {
            value.as_array().is_some_and(|all| all.iter().all(|it| it == "user" || it == "assistant"))
        }
        _ if name.ends_with("Hint") => value.is_boolean(),
        _ => true,
    }
}

/// Keeps only `annotations`, `icons` and `_meta`. Values that a client can't read are logged and dropped.
pub fn decorations(owner: &str, mut fields: Map<String, Value>) -> Map<String, Value> {
    let keep = |name: &String, value: &mut Value| {
        let fits = fits_client(name, value) && (name != "annotations" || value.is_object());
        if !fits && !value.is_null() {
            tracing::warn!(
                of = owner,
                field = name,
                "a field is left out of MCP's list, as its type is wrong"
            );
        }
        fits
    };
    fields.retain(|name, value| {
        ["annotations", "icons", "_meta"].contains(&name.as_str()) && keep(name, value)
    });
    if let Some(Value::Object(annotations)) = fields.get_mut("annotations") {
        annotations.retain(keep);
    }
    fields
}

pub fn tool(name: &str, skill: &Skill, is_modern: bool) -> Json {
    let (mut input, _) = arguments(skill);
    for (name, description) in [
        (CONTEXT_ID[0], "Optional. Calls with the same value share a conversation."),
        (TASK_ID[0], "Leave out, unless this tool has asked a question and given this id."),
        (ANSWER, "Leave out, unless it answers that question."),
    ] {
        input["properties"][name] = json!({ "type": "string", "description": description });
    }
    let mut extra = decorations(name, skill.extra.as_ref().and_then(Json::read).unwrap_or_default());
    object()
        .put("name", name)
        .maybe("title", Some(&skill.name).filter(|title| !title.is_empty() && **title != skill.id))
        .put("description", if skill.description.is_empty() { name } else { &skill.description })
        .put("inputSchema", input)
        .maybe("outputSchema", skill.output_schema.as_ref().map(|schema| result(schema, is_modern)))
        .maybe("annotations", extra.remove("annotations"))
        .maybe("icons", extra.remove("icons"))
        .maybe("_meta", extra.remove("_meta"))
        .json()
}
