//! CloudEvents, and their offsets on a topic.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;

use super::Principal;

/// Each is a string, an integer or a boolean.
pub type Attributes = BTreeMap<String, Value>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    pub attributes: Attributes,
    pub data: Data,
}

/// The bytes as they came, and how the JSON format shows them.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Data {
    #[default]
    None,
    /// Valid JSON, with its white space.
    Json(String),
    Text(String),
    Bytes(Vec<u8>),
}

#[derive(Debug)]
pub struct Published {
    /// 0 for an event that is live only.
    pub offset: u64,
    pub topic: String,
    /// How many agents' calls and events led to it.
    pub depth: usize,
    /// On whose behalf it was published. Absent for the gateway's own events.
    pub publisher: Option<Principal>,
    pub time: u64,
    pub event: Event,
    /// Its structured form, made once however many read it.
    pub encoded: OnceLock<String>,
}

pub fn attribute_text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

impl Event {
    pub fn get(&self, name: &str) -> Option<Cow<'_, str>> {
        self.attributes.get(name).map(attribute_text)
    }

    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.attributes.insert(name.to_owned(), Value::String(value.into()));
        self
    }

    pub fn size(&self) -> usize {
        const ATTRIBUTE_OVERHEAD: usize = 64;
        let each = |(name, value): (&String, &Value)| {
            ATTRIBUTE_OVERHEAD + name.len() + value.as_str().map_or(0, str::len)
        };
        self.attributes.iter().map(each).sum::<usize>() + self.data.bytes().len()
    }
}

impl Data {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::None => &[],
            Self::Json(text) | Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

impl Published {
    /// An event for the topic that its `subject` names.
    pub fn new(event: Event, depth: usize) -> Self {
        let topic = event.get("subject").unwrap_or_default().into_owned();
        let time = super::now_millis();
        Self { offset: 0, topic, depth, publisher: None, time, event, encoded: OnceLock::new() }
    }

    /// The caller whose share of the log it counts against. The gateway's own events use the empty id.
    pub fn owner(&self) -> Arc<str> {
        self.publisher.as_ref().map(|publisher| publisher.id.clone()).unwrap_or_default()
    }

    /// Gives the event a `time`, unless its producer has.
    pub fn stamped(mut self) -> Self {
        let time = UNIX_EPOCH + Duration::from_millis(self.time);
        let text = || humantime::format_rfc3339_millis(time).to_string().into();
        self.event.attributes.entry("time".into()).or_insert_with(text);
        self
    }

    pub fn by(self, publisher: Option<Principal>) -> Self {
        Self { publisher, ..self }
    }
}
