//! Normalizes a model's message for agents, and restores its original form when it is sent back.

use std::collections::HashSet;

use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Map, Value};

use crate::model::Json;

/// Holds the blocks that a message's `content` was made from.
const BLOCKS: &str = "skep_content";
/// Mistral takes no other length.
const ID_LENGTH: usize = 9;

/// The user-visible text of a list of content blocks, without the model's reasoning.
pub fn text_of(blocks: &[Value]) -> String {
    let texts = blocks.iter().filter_map(|block| match block["type"].as_str() {
        _ if block["thought"] == true => None,
        Some("text" | "output_text") | None => block["text"].as_str().or(block.as_str()),
        Some("refusal") => block["refusal"].as_str(),
        Some(_) => None,
    });
    texts.collect()
}

/// Makes `content` text, and gives each tool call an id of its own and its arguments as JSON text.
pub fn for_agent(mut message: Map<String, Value>) -> Map<String, Value> {
    message.insert("role".into(), "assistant".into());
    let blocks = match message.get_mut("content") {
        Some(Value::Array(blocks)) => Some(std::mem::take(blocks)),
        Some(block @ Value::Object(_)) => Some(vec![block.take()]),
        _ => None,
    };
    if let Some(blocks) = blocks {
        message.insert("content".into(), text_of(&blocks).into());
        let is_plain =
            |block: &Value| block["type"] == "text" && block.as_object().is_some_and(|it| it.len() == 2);
        if !blocks.iter().all(is_plain) {
            message.insert(BLOCKS.into(), blocks.into());
        }
    }
    match message.get_mut("tool_calls") {
        Some(Value::Array(calls)) if !calls.is_empty() => {
            let mut ids = HashSet::new();
            for call in calls.iter_mut().filter(|call| call.is_object()) {
                complete_call(call, &mut ids);
            }
        }
        // Servers that send an empty list refuse to take one back.
        _ => {
            message.remove("tool_calls");
        }
    }
    message
}

fn complete_call(call: &mut Value, ids: &mut HashSet<String>) {
    let has_unique_id = match call["id"].as_str() {
        None | Some("") => false,
        Some(id) => ids.insert(id.into()),
    };
    if !has_unique_id {
        call["id"] = Alphanumeric.sample_string(&mut rand::rng(), ID_LENGTH).into();
    }
    if call["type"].as_str().is_none_or(str::is_empty) {
        call["type"] = "function".into();
    }
    if let Some(function) = call.get_mut("function").filter(|function| function.is_object()) {
        let arguments: String = match function["arguments"].take() {
            Value::String(text) if !text.trim().is_empty() => text,
            Value::String(_) | Value::Null => "{}".into(),
            other => other.to_string(),
        };
        function["arguments"] = arguments.into();
    }
}

/// A request's `messages`, with the blocks back in each message whose text the agent left alone.
pub fn for_model(messages: &Json) -> Option<Json> {
    if !messages.as_str().contains(BLOCKS) {
        return None;
    }
    let restore = |message: Json| {
        let mut fields = message.fields();
        let Some(blocks) = fields.remove(BLOCKS) else { return message };
        let text = blocks.read::<Vec<Value>>().map(|blocks| text_of(&blocks));
        if text.is_some() && text == message.field("content") {
            fields.insert("content".into(), blocks);
        }
        Json::of(&fields)
    };
    let restored: Vec<Json> = messages.read::<Vec<Json>>()?.into_iter().map(restore).collect();
    Some(Json::of(&restored))
}
