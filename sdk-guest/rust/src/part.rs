//! Making and reading the pieces of a message.

use serde_json::Map;

use crate::{Content, Message, Part, Value};

impl Part {
    /// A text part.
    pub fn text(text: impl Into<String>) -> Self {
        Content::Text(text.into()).into()
    }

    /// A data part. `json!(value)` makes a [`Value`] of anything that is `Serialize`.
    pub fn data(value: Value) -> Self {
        Content::Data(value.to_string()).into()
    }

    /// A file, sent in full.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Content::Bytes(bytes.into()).into()
    }

    /// A link to content that lives elsewhere.
    pub fn url(url: impl Into<String>) -> Self {
        Content::Url(url.into()).into()
    }

    /// A message of a prompt that is the assistant's, not the user's.
    pub fn assistant(content: impl Into<Self>) -> Self {
        let part = content.into();
        Self { extra: Some(with_field(part.extra.as_deref(), "role", Some("assistant".into()))), ..part }
    }

    /// Sets the media type, such as `image/png`.
    #[must_use]
    pub fn with_media_type(self, media_type: impl Into<String>) -> Self {
        Self { media_type: Some(media_type.into()), ..self }
    }

    /// Sets the file name.
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Sets the part's metadata, which is an object.
    #[must_use]
    pub fn with_extra(self, extra: &Value) -> Self {
        Self { extra: Some(extra.to_string()), ..self }
    }

    /// One field of the part's metadata, or `Value::Null`.
    pub fn extra(&self, key: &str) -> Value {
        extra_field(self.extra.as_deref(), key)
    }

    /// The text of a text part.
    pub fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The value of a data part.
    pub fn to_data(&self) -> Option<Value> {
        match &self.content {
            Content::Data(json) => serde_json::from_str(json).ok(),
            _ => None,
        }
    }
}

impl From<Content> for Part {
    fn from(content: Content) -> Self {
        Self { content, media_type: None, name: None, extra: None }
    }
}

impl From<String> for Part {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for Part {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<Value> for Part {
    fn from(value: Value) -> Self {
        Self::data(value)
    }
}

impl Message {
    /// The message's text parts, joined.
    pub fn text(&self) -> String {
        joined_text(&self.parts)
    }
}

pub(crate) fn joined_text(parts: &[Part]) -> String {
    parts.iter().filter_map(Part::as_text).collect()
}

/// `extra` with one field set or removed.
pub(crate) fn with_field(extra: Option<&str>, key: &str, value: Option<Value>) -> String {
    let mut fields: Map<String, Value> =
        extra.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    fields.remove(key);
    fields.extend(value.map(|value| (key.to_owned(), value)));
    Value::from(fields).to_string()
}

pub(crate) fn extra_field(extra: Option<&str>, key: &str) -> Value {
    let extra = extra.and_then(|json| serde_json::from_str::<Value>(json).ok());
    extra.and_then(|mut extra| extra.get_mut(key).map(Value::take)).unwrap_or_default()
}
