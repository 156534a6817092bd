//! The content of messages and results.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Decision, Idempotency, Json};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    Text(String),
    Data(Json),
    Bytes(#[serde(with = "as_base64")] Vec<u8>),
    Url(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    #[serde(rename = "c")]
    pub content: Content,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra: Option<Json>,
}

impl Part {
    pub fn new(content: Content) -> Self {
        Self { content, media_type: None, name: None, extra: None }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Content::Text(text.into()))
    }

    /// Text with nothing attached, which can be joined to other plain text without loss.
    pub fn is_plain_text(&self) -> bool {
        matches!(self, Self { content: Content::Text(_), media_type: None, name: None, extra: None })
    }

    /// What it adds to a result that is read as one string.
    pub fn as_text(&self) -> &str {
        match &self.content {
            Content::Text(text) => text,
            Content::Data(json) => json.as_str(),
            Content::Bytes(_) | Content::Url(_) => "",
        }
    }

    /// The bytes that count against limits.
    pub fn size(&self) -> usize {
        let content = match &self.content {
            Content::Bytes(bytes) => bytes.len(),
            Content::Url(url) => url.len(),
            Content::Text(_) | Content::Data(_) => self.as_text().len(),
        };
        let attached =
            [self.media_type.as_deref(), self.name.as_deref(), self.extra.as_ref().map(Json::as_str)];
        content + attached.into_iter().flatten().map(str::len).sum::<usize>()
    }
}

/// The text and data parts, with nothing between them.
pub fn joined_text(parts: &[Part]) -> Cow<'_, str> {
    match parts {
        [only] => Cow::Borrowed(only.as_text()),
        _ => parts.iter().map(Part::as_text).collect(),
    }
}

/// The memory that `parts` take in the host.
pub fn size_of_parts(parts: &[Part]) -> usize {
    size_of_val(parts) + parts.iter().map(Part::size).sum::<usize>()
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Author {
    User,
    Agent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub author: Author,
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency: Option<Idempotency>,
    /// An object: what the protocol adds to the agent's `task.extra`, such as `messageId` or `event`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub envelope: Option<Json>,
    /// Who sent it, if it is an answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Arc<str>>,
    /// If it decides on an approval, rather than answers a question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Box<Decision>>,
}

impl Message {
    pub fn new(author: Author, parts: Vec<Part>) -> Self {
        Self { author, parts, metadata: None, idempotency: None, envelope: None, by: None, decision: None }
    }

    pub fn size(&self) -> usize {
        size_of::<Self>()
            + size_of_parts(&self.parts)
            + self.metadata.iter().chain(&self.envelope).map(|json| json.as_str().len()).sum::<usize>()
    }
}

/// A named output beside the result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub name: String,
    pub parts: Vec<Part>,
}

mod as_base64 {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
