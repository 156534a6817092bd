//! A task's input, for a guest that reads it as bytes.

use bytes::Bytes;

use crate::model::{Content, Part};

/// Text and bytes as they are, data as JSON, and a link as its URL, with nothing between them.
pub fn bytes_of(parts: &[Part]) -> Bytes {
    let pieces: Vec<&[u8]> = parts
        .iter()
        .map(|part| match &part.content {
            Content::Text(text) | Content::Url(text) => text.as_bytes(),
            Content::Data(json) => json.as_str().as_bytes(),
            Content::Bytes(bytes) => bytes,
        })
        .collect();
    pieces.concat().into()
}

pub fn media_type_of(parts: &[Part]) -> &str {
    const TEXT: &str = "text/plain; charset=utf-8";
    const BYTES: &str = "application/octet-stream";
    match parts {
        [Part { media_type: Some(named), .. }] => named,
        [Part { content: Content::Data(_), .. }] => "application/json",
        _ if parts.iter().any(|part| matches!(part.content, Content::Bytes(_))) => BYTES,
        _ => TEXT,
    }
}
