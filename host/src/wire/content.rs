//! Parts as MCP's content blocks, and back.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::part::decode_base64;
use crate::model::{Content, Json, Part, Record, State};

/// The key in a task's metadata for MCP's `structuredContent`: the same result as its parts, as JSON.
pub const STRUCTURED_CONTENT: &str = "structuredContent";

/// A task's result with its artifacts, or its question.
pub struct Blocks<'a>(pub &'a Record);

impl Serialize for Blocks<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let artifacts =
            self.0.work.output.artifacts.iter().filter(|_| self.0.summary.state == State::Completed);
        serializer.collect_seq(self.0.reply().iter().chain(artifacts.flat_map(|it| &it.parts)).map(block))
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Block<'a> {
    /// The usual case, which copies nothing.
    Text {
        r#type: &'static str,
        text: &'a str,
    },
    Other(Value),
}

pub fn uri_of(part: &Part) -> Option<String> {
    part.extra.as_ref()?.field("uri")
}

/// A part as the contents of the resource `uri`.
pub fn contents(part: &Part, uri: String, media_type: Option<&str>) -> Value {
    let (mut contents, usual) = match &part.content {
        Content::Bytes(bytes) => {
            (json!({ "blob": BASE64_STANDARD.encode(bytes) }), "application/octet-stream")
        }
        Content::Data(json) => (json!({ "text": json.as_str() }), "application/json"),
        Content::Text(text) => (json!({ "text": text }), "text/plain"),
        Content::Url(url) => (json!({ "text": url }), "text/uri-list"),
    };
    contents["uri"] = uri.into();
    contents["mimeType"] = part.media_type.as_deref().or(media_type).unwrap_or(usual).into();
    contents
}

pub fn block(part: &Part) -> Block<'_> {
    let media_type = part.media_type.as_deref();
    let kind = media_type.and_then(|media_type| media_type.split('/').next());
    let embedded = |uri| json!({ "type": "resource", "resource": contents(part, uri, None) });
    Block::Other(match (&part.content, uri_of(part)) {
        (Content::Url(url), _) => {
            let mut link =
                json!({ "type": "resource_link", "uri": url, "name": part.name.as_ref().unwrap_or(url) });
            if let Some(media_type) = media_type {
                link["mimeType"] = media_type.into();
            }
            link
        }
        (_, Some(uri)) => embedded(uri),
        (Content::Text(_) | Content::Data(_), None) => {
            return Block::Text { r#type: "text", text: part.as_text() };
        }
        (Content::Bytes(bytes), None) if matches!(kind, Some("image" | "audio")) => {
            json!({ "type": kind, "data": BASE64_STANDARD.encode(bytes), "mimeType": media_type })
        }
        (Content::Bytes(_), None) => {
            let name = part.name.as_deref().unwrap_or("data");
            embedded(format!(
                "attachment:{}",
                url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>()
            ))
        }
    })
}

/// A block, or the resource inside one.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BlockIn {
    text: Option<String>,
    #[serde(alias = "blob")]
    data: Option<String>,
    uri: Option<String>,
    mime_type: Option<String>,
    name: Option<String>,
    resource: Option<Box<BlockIn>>,
}

impl TryFrom<BlockIn> for Part {
    type Error = String;

    fn try_from(block: BlockIn) -> Result<Self, String> {
        let BlockIn { text, data, mut uri, mime_type, name, resource } = block;
        let content = match (text, data, resource) {
            (_, _, Some(resource)) => return (*resource).try_into(),
            (Some(text), ..) => Content::Text(text),
            (_, Some(data), _) => Content::Bytes(decode_base64(&data, "data")?),
            _ => Content::Url(uri.take().ok_or("a content block needs `text`, `data`, `uri` or `resource`")?),
        };
        Ok(Self {
            content,
            media_type: mime_type,
            name,
            extra: uri.map(|uri| Json::of(&json!({ "uri": uri }))),
        })
    }
}
