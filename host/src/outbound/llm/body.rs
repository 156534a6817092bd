//! The body of a request to a model.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Chat, Endpoint, message};
use crate::model::Json;
use crate::wire::schema;

/// Two names for one limit. A server refuses a request that has both.
pub const TOKEN_LIMITS: [&str; 2] = ["max_tokens", "max_completion_tokens"];

/// Serializes the request. The agent's `fields` override the operator's `options`.
pub fn write(chat: &Chat<'_>, asks_for_usage: bool) -> String {
    let Chat { model, fields, .. } = *chat;
    let defaults = model.options.iter().filter(|(name, _)| is_compatible(name, fields));
    let mut all: BTreeMap<&str, Cow<'_, Json>> =
        defaults.map(|(name, value)| (name.as_str(), Cow::Owned(Json::of(value)))).collect();
    for (name, value) in fields {
        let rewritten = match name.as_str() {
            "stream_options" => continue,
            "messages" => message::for_model(value),
            "tools" => with_usable_schemas(value),
            _ => None,
        };
        all.insert(name, rewritten.map_or(Cow::Borrowed(value), Cow::Owned));
    }
    all.insert("model", Cow::Owned(Json::of(&model.model)));
    if chat.endpoint == Endpoint::Chat {
        all.insert("stream", Cow::Owned(Json::of(&chat.stream)));
    }
    if asks_for_usage {
        all.entry("stream_options")
            .or_insert_with(|| Cow::Owned(Json::of(&json!({ "include_usage": true }))));
    }
    Json::of(&all).into_string()
}

/// Whether the operator's option `name` can be sent along with the agent's fields.
fn is_compatible(name: &str, fields: &BTreeMap<String, Json>) -> bool {
    let has_used_tools = || {
        let messages = fields.get("messages").and_then(Json::read::<Vec<Json>>).unwrap_or_default();
        messages.last().and_then(|last| last.field::<String>("role")).is_some_and(|role| role == "tool")
    };
    match name {
        "parallel_tool_calls" => fields.contains_key("tools"),
        // A choice that is forced in every round would never let the model finish.
        "tool_choice" => fields.contains_key("tools") && !has_used_tools(),
        _ if TOKEN_LIMITS.contains(&name) => !TOKEN_LIMITS.iter().any(|limit| fields.contains_key(*limit)),
        _ => true,
    }
}

/// Rewrites the tool schemas that servers often reject. One such schema fails the whole request, and
/// it may come from an untrusted author.
fn with_usable_schemas(tools: &Json) -> Option<Json> {
    let repair = |tool: &Json| {
        let mut tool: Value = tool.read()?;
        let parameters =
            tool.pointer_mut("/function/parameters").filter(|it| schema::is_often_refused(it))?;
        *parameters = schema::for_arguments(parameters);
        Some(Json::of(&tool))
    };
    let tools: Vec<Json> = tools.read()?;
    Some(Json::of(&tools.into_iter().map(|tool| repair(&tool).unwrap_or(tool)).collect::<Vec<_>>()))
}
