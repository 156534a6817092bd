//! Puts a streamed reply back together.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Listener, error_text, malformed};
use crate::config::Size;
use crate::model::Json;
use crate::outbound::{OutboundError, Result};

/// Tool calls whose pieces may alternate.
const MAX_INTERLEAVED: usize = 128;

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
    index: Option<usize>,
    id: String,
    name: String,
    arguments: String,
}

#[derive(Default)]
pub struct Deltas {
    content: String,
    refusal: String,
    calls: Vec<Call>,
    size: usize,
    pub finish_reason: Option<String>,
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
        self.finish_reason = choice.finish_reason.or(self.finish_reason.take());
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
        // Some servers give every call the same index, or none, and begin each with its id.
        let continues = |call: &Call| {
            call.index == delta.index && delta.id.as_ref().is_none_or(|id| id.is_empty() || *id == call.id)
        };
        let place = self
            .calls
            .iter()
            .rev()
            .take(MAX_INTERLEAVED)
            .position(continues)
            .map(|back| self.calls.len() - 1 - back);
        let call = match place {
            Some(place) => &mut self.calls[place],
            None => self.calls.push_mut(Call { index: delta.index, ..Call::default() }),
        };
        let function = delta.function.unwrap_or_default();
        for (whole, sent) in [(&mut call.id, delta.id), (&mut call.name, function.name)] {
            if whole.is_empty() {
                *whole = sent.unwrap_or_default();
            }
        }
        call.arguments += &function.arguments.unwrap_or_default();
    }

    pub fn into_message(self) -> Json {
        let content = Some(self.content).filter(|content| !content.is_empty() || self.calls.is_empty());
        let mut message = json!({ "role": "assistant", "content": content });
        if !self.refusal.is_empty() {
            message["refusal"] = self.refusal.into();
        }
        if !self.calls.is_empty() {
            let call = |Call { id, name, arguments, .. }| json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } });
            message["tool_calls"] = self.calls.into_iter().map(call).collect();
        }
        Json::of(&message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Listener for () {
        fn hold(&mut self, _: usize) -> Result<()> {
            Ok(())
        }

        fn text(&mut self, _: &str) -> Result<()> {
            Ok(())
        }
    }

    #[test]
    fn calls_are_told_apart_by_index_or_by_id() {
        let interleaved = json!([[0, "a", "1"], [1, "b", "2"], [0, null, "3"], [1, "", "4"]]);
        let same_index = json!([[0, "a", "1"], [0, "a", "3"], [0, "b", "2"], [0, null, "4"]]);
        let no_index = json!([[null, "a", "13"], [null, "b", "2"], [null, null, "4"]]);
        for pieces in [interleaved, same_index, no_index] {
            let mut deltas = Deltas::default();
            for piece in pieces.as_array().unwrap() {
                let call =
                    json!({ "index": piece[0], "id": piece[1], "function": { "arguments": piece[2] } });
                let chunk = json!({ "choices": [{ "delta": { "tool_calls": [call] } }] });
                deltas.add(&chunk.to_string(), Size::mib(1), &mut ()).unwrap();
            }
            let calls: Vec<_> = deltas.calls.iter().map(|call| [&*call.id, &call.arguments]).collect();
            assert_eq!(calls, [["a", "13"], ["b", "24"]], "{pieces}");
        }
    }
}
