//! A model's message in the one shape that agents read, and back in the shape that the model sent.

use std::collections::HashSet;

use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Map, Value};

use crate::model::Json;

/// Holds the blocks that a message's `content` was made from.
const BLOCKS: &str = "skep_content";
/// Mistral takes no other length.
const ID_LENGTH: usize = 9;

/// What a list of blocks says to the user, without the model's thoughts.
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
            calls.iter_mut().filter(|call| call.is_object()).for_each(|call| complete_call(call, &mut ids));
        }
        // Servers that send an empty list refuse to take one back.
        _ => drop(message.remove("tool_calls")),
    }
    message
}

fn complete_call(call: &mut Value, ids: &mut HashSet<String>) {
    if !call["id"].as_str().is_some_and(|id| !id.is_empty() && ids.insert(id.into())) {
        call["id"] = Alphanumeric.sample_string(&mut rand::rng(), ID_LENGTH).into();
    }
    if call["type"].as_str().is_none_or(str::is_empty) {
        call["type"] = "function".into();
    }
    if let Some(function) = call.get_mut("function").filter(|function| function.is_object()) {
        function["arguments"] = match function["arguments"].take() {
            Value::String(text) if !text.trim().is_empty() => text,
            Value::String(_) | Value::Null => "{}".into(),
            other => other.to_string(),
        }
        .into();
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
    Some(Json::of(&messages.read::<Vec<Json>>()?.into_iter().map(restore).collect::<Vec<_>>()))
}
