//! Adds a piece of a streamed reply to what came before it, whatever fields it has.

use serde_json::{Map, Value};

/// Fields that are known to come in pieces. A piece is appended even if it equals the text so far.
const STREAMED_FIELDS: [&str; 9] = [
    "arguments",
    "content",
    "reasoning",
    "reasoning_content",
    "refusal",
    "summary",
    "text",
    "thinking",
    "transcript",
];
/// Bytes charged for each value on top of its text.
const OVERHEAD: usize = 32;

/// Returns the bytes by which `merged` grew.
pub fn merge_fields(merged: &mut Map<String, Value>, piece: Map<String, Value>) -> usize {
    let mut growth = 0;
    for (name, value) in piece {
        match merged.get_mut(&name) {
            Some(earlier) => growth += merge(earlier, value, STREAMED_FIELDS.contains(&name.as_str())),
            None => {
                growth += name.len() + size_of(&value);
                merged.insert(name, value);
            }
        }
    }
    growth
}

fn merge(merged: &mut Value, piece: Value, is_text: bool) -> usize {
    match (merged, piece) {
        (_, Value::Null) => 0,
        // Some servers repeat a role, a name or a signature in every piece.
        (Value::String(merged), Value::String(piece)) if !is_text && *merged == piece => 0,
        (Value::String(merged), Value::String(piece)) => {
            merged.push_str(&piece);
            piece.len()
        }
        (Value::Object(merged), Value::Object(piece)) => merge_fields(merged, piece),
        (Value::Array(merged), Value::Array(piece)) => merge_items(merged, piece),
        (merged, piece) if *merged == piece => 0,
        (merged, piece) => {
            *merged = piece;
            size_of(merged)
        }
    }
}

/// Returns the bytes by which `merged` grew.
pub fn merge_items(merged: &mut Vec<Value>, piece: Vec<Value>) -> usize {
    let mut growth = 0;
    for item in piece {
        match merged.last_mut() {
            Some(last) if continues(last, &item) => growth += merge(last, item, false),
            _ => {
                growth += size_of(&item);
                merged.push(item);
            }
        }
    }
    growth
}

/// Whether `item` is more of the block of text or of reasoning that `last` began.
fn continues(last: &Value, item: &Value) -> bool {
    let has_text = STREAMED_FIELDS.iter().any(|name| last.get(name).is_some());
    let has_other_id = last["id"].is_string() && item["id"].is_string() && last["id"] != item["id"];
    // A signature ends its block.
    let is_signed = last["signature"].as_str().is_some_and(|signature| !signature.is_empty());
    let is_alike = item.is_object() && last["type"] == item["type"] && last["index"] == item["index"];
    has_text && is_alike && !has_other_id && !is_signed
}

fn size_of(value: &Value) -> usize {
    let inside = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size_of).sum(),
        Value::Object(fields) => fields.iter().map(|(name, value)| name.len() + size_of(value)).sum(),
        _ => 0,
    };
    OVERHEAD + inside
}
