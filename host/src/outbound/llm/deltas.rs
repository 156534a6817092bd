//! Puts a streamed reply back together.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::calls::Calls;
use super::merge::{merge_fields, merge_items};
use super::message::text_of;
use super::{ChatError, Listener, error_text, malformed, report_usage};
use crate::config::Size;
use crate::outbound::OutboundError;

#[derive(Deserialize)]
struct Chunk {
    /// Empty in the chunk that reports usage.
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    index: Option<usize>,
    delta: Option<Map<String, Value>>,
    finish_reason: Option<String>,
    error: Option<Value>,
}

#[derive(Default)]
pub struct Deltas {
    /// A stream may mix strings and blocks, so all its content is kept as blocks.
    content: Vec<Value>,
    calls: Calls,
    other_fields: Map<String, Value>,
    size: usize,
}

fn broke_off(error: &Value) -> ChatError {
    ChatError::down(format!("its reply broke off: {}", error_text(error)))
}

impl Deltas {
    /// Returns the chunk's reason to finish, if it has one.
    pub fn add(
        &mut self,
        chunk: &str,
        limit: Size,
        listener: &mut impl Listener,
    ) -> Result<Option<String>, ChatError> {
        let Chunk { choices, usage, error } = serde_json::from_str(chunk).map_err(malformed)?;
        report_usage(usage, listener);
        if let Some(error) = error {
            return Err(broke_off(&error));
        }
        let Some(choice) = choices.into_iter().flatten().find(|choice| choice.index.unwrap_or(0) == 0) else {
            return Ok(None);
        };
        if let Some(error) = choice.error {
            return Err(broke_off(&error));
        }
        let mut delta = choice.delta.unwrap_or_default();
        let blocks = match delta.remove("content") {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::String(text)) if text.is_empty() => Vec::new(),
            Some(Value::String(text)) => vec![json!({ "type": "text", "text": text })],
            Some(Value::Array(blocks)) => blocks,
            Some(block) => vec![block],
        };
        let calls: Option<Vec<Map<String, Value>>> =
            serde_json::from_value(delta.remove("tool_calls").unwrap_or_default()).map_err(malformed)?;

        let text = text_of(&blocks);
        let mut size = merge_items(&mut self.content, blocks);
        for call in calls.unwrap_or_default() {
            size += self.calls.add(call);
        }
        size += merge_fields(&mut self.other_fields, delta);
        self.size += size;
        if self.size > limit.0 {
            return Err(OutboundError::TooLarge(limit).into());
        }
        listener.hold(size)?;
        if !text.is_empty() {
            listener.text(&text)?;
        }
        Ok(choice.finish_reason.filter(|reason| !reason.is_empty()))
    }

    /// The message, as the server would have sent it whole.
    pub fn into_message(self) -> Map<String, Value> {
        let mut message = self.other_fields;
        let calls = self.calls.into_values();
        let has_content = !self.content.is_empty() || calls.is_empty();
        message.insert("content".into(), has_content.then_some(self.content).into());
        if !calls.is_empty() {
            message.insert("tool_calls".into(), calls.into());
        }
        message
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outbound::Result;

    impl Listener for String {
        fn hold(&mut self, _: usize) -> Result<()> {
            Ok(())
        }

        fn text(&mut self, text: &str) -> Result<()> {
            self.push_str(text);
            Ok(())
        }
    }

    #[test]
    fn every_field_is_kept_and_only_the_answer_is_relayed() {
        let thought = |text| json!([{ "type": "thinking", "thinking": [{ "type": "text", "text": text }] }]);
        let detail = |text| json!({ "type": "reasoning.text", "index": 0, "text": text, "format": "v1" });
        let sealed = json!({ "type": "reasoning.encrypted", "data": "AA" });
        let pieces = json!([
            { "role": "assistant", "content": thought("so"), "reasoning_content": "hm", "reasoning_details": [detail("a")] },
            { "role": "assistant", "content": thought("so"), "reasoning_content": "hm", "reasoning_details": [detail("a")] },
            { "reasoning_content": null, "reasoning_details": [{ "type": "reasoning.text", "index": 0, "signature": "s" }] },
            { "content": [{ "type": "text", "text": "ha" }], "reasoning_details": [sealed, sealed], "new": { "a": 1 } },
            { "content": "ha", "new": { "b": 2 } },
        ]);
        let mut deltas = Deltas::default();
        let mut relayed = String::new();
        for delta in pieces.as_array().unwrap() {
            let chunk = json!({ "choices": [{ "delta": delta }] }).to_string();
            deltas.add(&chunk, Size::mib(1), &mut relayed).unwrap();
        }
        let mut signed = detail("aa");
        signed["signature"] = "s".into();
        let expected = json!({
            "role": "assistant",
            "content": [thought("soso")[0], { "type": "text", "text": "haha" }],
            "reasoning_content": "hmhm",
            "reasoning_details": [signed, sealed, sealed],
            "new": { "a": 1, "b": 2 },
        });
        assert_eq!((Value::from(deltas.into_message()), relayed.as_str()), (expected, "haha"));
    }
}
