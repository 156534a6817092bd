//! CloudEvents in their structured JSON form.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use uuid::Uuid;

use crate::Json;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "BTreeMap<String, Json>")]
#[must_use]
pub struct Event {
    pub id: String,
    pub source: String,
    /// The `type` attribute.
    pub kind: String,
    /// The `subject` attribute.
    pub topic: String,
    /// The `datacontenttype` attribute.
    pub content_type: Option<String>,
    pub payload: Option<Payload>,
    /// The other attributes, such as `time` and extensions.
    pub attributes: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Payload {
    Json(Json),
    Text(String),
    Bytes(Vec<u8>),
}

impl Event {
    /// An event with a new id and no payload.
    pub fn new(topic: impl Into<String>, kind: impl Into<String>) -> Self {
        Self {
            id: Uuid::new_v4().to_string(),
            source: "skep-client".into(),
            kind: kind.into(),
            topic: topic.into(),
            content_type: None,
            payload: None,
            attributes: BTreeMap::new(),
        }
    }

    pub fn json(self, json: impl Into<Json>) -> Self {
        self.carrying(Payload::Json(json.into()), "application/json")
    }

    pub fn text(self, text: impl Into<String>) -> Self {
        self.carrying(Payload::Text(text.into()), "text/plain")
    }

    pub fn bytes(self, bytes: impl Into<Vec<u8>>, content_type: &str) -> Self {
        self.carrying(Payload::Bytes(bytes.into()), content_type)
    }

    /// `name` is lower-case letters and digits, and `value` a string, an integer or a boolean.
    pub fn attribute(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.attributes.insert(name.into(), value.into());
        self
    }

    fn carrying(self, payload: Payload, content_type: &str) -> Self {
        Self { payload: Some(payload), content_type: Some(content_type.into()), ..self }
    }
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("specversion", "1.0")?;
        map.serialize_entry("id", &self.id)?;
        map.serialize_entry("source", &self.source)?;
        map.serialize_entry("type", &self.kind)?;
        map.serialize_entry("subject", &self.topic)?;
        if let Some(content_type) = &self.content_type {
            map.serialize_entry("datacontenttype", content_type)?;
        }
        for (name, value) in &self.attributes {
            map.serialize_entry(name, value)?;
        }
        match &self.payload {
            Some(Payload::Json(json)) => map.serialize_entry("data", json)?,
            Some(Payload::Text(text)) => map.serialize_entry("data", text)?,
            Some(Payload::Bytes(bytes)) => {
                map.serialize_entry("data_base64", &BASE64_STANDARD.encode(bytes))?
            }
            None => {}
        }
        map.end()
    }
}

impl TryFrom<BTreeMap<String, Json>> for Event {
    type Error = Box<dyn std::error::Error>;

    fn try_from(mut fields: BTreeMap<String, Json>) -> Result<Self, Self::Error> {
        let data = fields.remove("data");
        let mut take =
            |name: &str| fields.remove(name).map_or(Ok(None), |json| json.read::<Option<String>>());
        take("specversion")?;
        let content_type = take("datacontenttype")?;
        let payload = match (take("data_base64")?, data) {
            (Some(encoded), _) => Some(Payload::Bytes(BASE64_STANDARD.decode(encoded)?)),
            (None, Some(json)) if content_type.as_deref().is_none_or(is_json) => Some(Payload::Json(json)),
            (None, Some(json)) => Some(json.read().map(Payload::Text).unwrap_or(Payload::Json(json))),
            (None, None) => None,
        };
        Ok(Self {
            id: take("id")?.ok_or("an event needs an id")?,
            source: take("source")?.ok_or("an event needs a source")?,
            kind: take("type")?.ok_or("an event needs a type")?,
            topic: take("subject")?.unwrap_or_default(),
            content_type,
            payload,
            attributes: fields
                .into_iter()
                .map(|(name, json)| Ok((name, json.read()?)))
                .collect::<crate::Result<_>>()?,
        })
    }
}

fn is_json(content_type: &str) -> bool {
    let essence = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    essence.ends_with("/json") || essence.ends_with("+json")
}
