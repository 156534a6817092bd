//! The pieces of a message or a result.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize, Serializer};

use crate::Json;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "WirePart")]
pub struct Part {
    pub content: Content,
    pub media_type: Option<String>,
    pub filename: Option<String>,
    pub metadata: Option<Json>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Text(String),
    Data(Json),
    Bytes(Vec<u8>),
    Url(String),
}

/// A named output of a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub name: String,
    pub parts: Vec<Part>,
}

impl Part {
    pub fn text(text: impl Into<String>) -> Self {
        Content::Text(text.into()).into()
    }

    pub fn data(json: impl Into<Json>) -> Self {
        Content::Data(json.into()).into()
    }

    pub fn bytes(bytes: impl Into<Vec<u8>>, media_type: impl Into<String>) -> Self {
        Self { media_type: Some(media_type.into()), ..Content::Bytes(bytes.into()).into() }
    }

    pub fn url(url: impl Into<String>) -> Self {
        Content::Url(url.into()).into()
    }
}

impl From<Content> for Part {
    fn from(content: Content) -> Self {
        Self { content, media_type: None, filename: None, metadata: None }
    }
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { content, media_type, filename, metadata } = self.clone();
        let mut wire = WirePart { media_type, filename, metadata, ..WirePart::default() };
        match content {
            Content::Text(text) => wire.text = Some(text),
            Content::Data(json) => wire.data = Some(json),
            Content::Bytes(bytes) => wire.raw = Some(BASE64_STANDARD.encode(bytes)),
            Content::Url(url) => wire.url = Some(url),
        }
        wire.serialize(serializer)
    }
}

/// A2A 1.0's JSON form.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WirePart {
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "Json::even_null")]
    data: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    raw: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    media_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    filename: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Json>,
}

impl TryFrom<WirePart> for Part {
    type Error = String;

    fn try_from(wire: WirePart) -> Result<Self, String> {
        let content = match (wire.text, wire.raw, wire.url, wire.data) {
            (Some(text), ..) => Content::Text(text),
            (_, Some(raw), ..) => {
                Content::Bytes(BASE64_STANDARD.decode(raw).map_err(|error| format!("`raw`: {error}"))?)
            }
            (_, _, Some(url), _) => Content::Url(url),
            (.., Some(json)) => Content::Data(json),
            _ => return Err("a part needs one of `text`, `data`, `raw` and `url`".into()),
        };
        Ok(Self { content, media_type: wire.media_type, filename: wire.filename, metadata: wire.metadata })
    }
}
