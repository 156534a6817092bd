//! What a fake model can say.

use crate::{Value, json};

/// A model's reply with this text, for [`Host::llm`](super::Host::llm).
pub fn says(text: &str) -> Value {
    json!({ "role": "assistant", "content": text })
}

/// A model's reply that calls tools, each by its name and with its arguments.
pub fn calls_tools<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let call = |((name, arguments), number): ((&str, Value), u32)| {
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        json!({ "id": format!("call-{number}"), "type": "function", "function": function })
    };
    let calls: Vec<Value> = calls.into_iter().zip(1..).map(call).collect();
    json!({ "role": "assistant", "content": null, "tool_calls": calls })
}
