//! Making and reading parts.

use serde_json::{Value, json};

use crate::Reply;
use crate::skep::agent::types::{Content, Outcome, Part, Task};

pub fn done(parts: impl Into<Vec<Part>>) -> Reply {
    Ok(Outcome::Completed(parts.into()))
}

pub fn plain(content: Content) -> Part {
    Part { content, media_type: None, name: None, extra: None }
}

pub fn text(text: impl Into<String>) -> Part {
    plain(Content::Text(text.into()))
}

/// Over several lines, which neither SSE nor stdio can carry as they are.
pub fn data(value: Value) -> Part {
    plain(Content::Data(format!("{value:#}")))
}

pub fn bytes(media_type: &str, bytes: &[u8]) -> Part {
    Part { media_type: Some(media_type.to_owned()), ..plain(Content::Bytes(bytes.to_vec())) }
}

/// Only the format's signature: nothing decodes it.
pub fn image() -> Part {
    bytes("image/png", b"\x89PNG\r\n\x1a\n")
}

pub fn embedded(uri: &str, contents: &str) -> Part {
    let extra = Some(json!({ "uri": uri }).to_string());
    Part { media_type: Some("text/plain".to_owned()), extra, ..text(contents) }
}

pub fn text_of(parts: &[Part]) -> String {
    let texts = parts.iter().filter_map(|part| match &part.content {
        Content::Text(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

/// The data that started the task, however many questions have been asked since.
pub fn params(task: &Task) -> Value {
    let request = task.history.first().map_or(&task.parts, |message| &message.parts);
    match request.first().map(|part| &part.content) {
        Some(Content::Data(json)) => serde_json::from_str(json).unwrap_or_default(),
        _ => Value::Null,
    }
}
