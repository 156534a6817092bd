//! Puts a streamed reply back together.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Listener, error_text, malformed};
use crate::config::Size;
use crate::model::Json;
use crate::outbound::{OutboundError, Result};

#[derive(Deserialize)]
struct Chunk {
    /// Empty in the chunk that reports usage.
    choices: Option<Vec<Choice>>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    index: Option<usize>,
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
struct Delta {
    content: Option<String>,
    refusal: Option<String>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<usize>,
    id: Option<String>,
    function: Option<FunctionDelta>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta {
    name: Option<String>,
    arguments: Option<String>,
}

#[derive(Default)]
struct Call {
    id: String,
    name: String,
    arguments: String,
}

#[derive(Default)]
pub struct Deltas {
    content: String,
    refusal: String,
    calls: BTreeMap<usize, Call>,
    size: usize,
    finished: bool,
}

impl Deltas {
    pub fn add(&mut self, chunk: &str, limit: Size, listener: &mut impl Listener) -> Result<()> {
        let Chunk { choices, error } = serde_json::from_str(chunk).map_err(malformed)?;
        if let Some(error) = error {
            return Err(OutboundError::Failed(format!("its reply broke off: {}", error_text(&error))));
        }
        let Some(choice) = choices.into_iter().flatten().find(|choice| choice.index.unwrap_or(0) == 0) else {
            return Ok(());
        };
        self.finished |= choice.finish_reason.is_some();
        let Delta { content, refusal, tool_calls } = choice.delta.unwrap_or_default();
        let (content, refusal) = (content.unwrap_or_default(), refusal.unwrap_or_default());
        let size = if tool_calls.is_some() { chunk.len() } else { content.len() + refusal.len() };
        self.size += size;
        if self.size > limit.0 {
            return Err(OutboundError::TooLarge(limit));
        }
        listener.hold(size)?;
        tool_calls.into_iter().flatten().for_each(|call| self.add_call(call));
        self.refusal += &refusal;
        self.content += &content;
        if content.is_empty() { Ok(()) } else { listener.text(&content) }
    }

    fn add_call(&mut self, delta: CallDelta) {
        // Servers that leave out the index begin each call with its id.
        let index = delta.index.unwrap_or(self.calls.len().saturating_sub(usize::from(delta.id.is_none())));
        let (call, function) = (self.calls.entry(index).or_default(), delta.function.unwrap_or_default());
        for (whole, sent) in [(&mut call.id, delta.id), (&mut call.name, function.name)] {
            if whole.is_empty() {
                *whole = sent.unwrap_or_default();
            }
        }
        call.arguments += &function.arguments.unwrap_or_default();
    }

    pub fn is_finished(&self) -> bool {
        self.finished
    }

    pub fn into_message(self) -> Json {
        let content = Some(self.content).filter(|content| !content.is_empty() || self.calls.is_empty());
        let mut message = json!({ "role": "assistant", "content": content });
        if !self.refusal.is_empty() {
            message["refusal"] = self.refusal.into();
        }
        if !self.calls.is_empty() {
            let call = |Call { id, name, arguments }| json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } });
            message["tool_calls"] = self.calls.into_values().map(call).collect();
        }
        Json::of(&message)
    }
}
