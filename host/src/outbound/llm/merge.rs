//! Adds a piece of a streamed reply to what came before it, whatever fields it has.

use serde_json::{Map, Value};

/// Fields that are known to come in pieces, so that a piece which repeats the one before is no echo.
const TEXTS: [&str; 9] = [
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
/// What a value costs beside its text.
const OVERHEAD: usize = 32;

/// Returns the bytes by which `whole` grew.
pub fn merge_fields(whole: &mut Map<String, Value>, piece: Map<String, Value>) -> usize {
    let merge_one = |(name, value): (String, Value)| match whole.get_mut(&name) {
        Some(earlier) => merge(earlier, value, TEXTS.contains(&name.as_str())),
        None => {
            let size = name.len() + size_of(&value);
            whole.insert(name, value);
            size
        }
    };
    piece.into_iter().map(merge_one).sum()
}

fn merge(whole: &mut Value, piece: Value, is_text: bool) -> usize {
    match (whole, piece) {
        (_, Value::Null) => 0,
        // Some servers repeat a role, a name or a signature in every piece.
        (Value::String(whole), Value::String(piece)) if !is_text && *whole == piece => 0,
        (Value::String(whole), Value::String(piece)) => {
            whole.push_str(&piece);
            piece.len()
        }
        (Value::Object(whole), Value::Object(piece)) => merge_fields(whole, piece),
        (Value::Array(whole), Value::Array(piece)) => merge_items(whole, piece),
        (whole, piece) if *whole == piece => 0,
        (whole, piece) => {
            *whole = piece;
            size_of(whole)
        }
    }
}

/// Returns the bytes by which `whole` grew.
pub fn merge_items(whole: &mut Vec<Value>, piece: Vec<Value>) -> usize {
    let merge_one = |item: Value| match whole.last_mut() {
        Some(last) if continues(last, &item) => merge(last, item, false),
        _ => size_of(whole.push_mut(item)),
    };
    piece.into_iter().map(merge_one).sum()
}

/// Whether `item` is more of the block of text or of reasoning that `last` began.
fn continues(last: &Value, item: &Value) -> bool {
    let has_text = TEXTS.iter().any(|name| last.get(name).is_some());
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
