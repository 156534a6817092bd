//! What a `Chat` remembers of a context: the user's messages and the model's answers. Each SDK keeps it alike.

use std::time::Duration;

use crate::{HostError, Value, json, state};

/// From the last exchange.
const LIFE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const MAX_BYTES: usize = 32 << 10;

fn key(context: &str) -> String {
    format!("conversation/{context}")
}

pub fn recall(context: &str) -> Result<Vec<Value>, HostError> {
    Ok(state::get_json(&key(context))?.unwrap_or_default())
}

/// The text of the user's messages among these.
pub fn question_in(messages: &[Value]) -> String {
    let text = |message: &Value| match &message["content"] {
        Value::Array(blocks) => blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
        content => content.as_str().unwrap_or_default().to_owned(),
    };
    Vec::from_iter(messages.iter().filter(|message| message["role"] == "user").map(text)).join("\n\n")
}

pub fn remember(context: &str, question: &str, answer: &str) -> Result<(), HostError> {
    state::update_json_for(&key(context), LIFE, |messages: &mut Vec<Value>| {
        messages.push(json!({ "role": "user", "content": shortened(question) }));
        messages.push(json!({ "role": "assistant", "content": shortened(answer) }));
        while messages.len() > 2 && json!(messages).to_string().len() > MAX_BYTES {
            messages.drain(..2);
        }
    })
}

/// One long message shouldn't push out all the others.
fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_BYTES / 4)]
}
