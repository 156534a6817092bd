//! A message in a stream.

use async_nats::HeaderMap;
use async_nats::header::{NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, NATS_MESSAGE_ID};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::unavailable;
use crate::model::{Json, TaskId};
use crate::store::Result;

/// What readers that leave the body alone need to know. It is JSON in base64, because nats-server
/// 2.9 would take `Nats-Rollup:` in a caller's text for a header of its own.
const LABEL: &str = "Skep-Label";
/// Tells one write from every other.
const WRITE: &str = "Skep-Write";

#[derive(Clone, Debug)]
pub struct Item {
    pub subject: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Its place in the stream, once it is stored.
    pub position: u64,
    /// When NATS stored it, in milliseconds.
    pub time: u64,
}

impl Item {
    pub fn new(subject: String, body: impl Into<Bytes>) -> Self {
        Self { subject, headers: HeaderMap::new(), body: body.into(), position: 0, time: 0 }
    }

    pub fn labelled(mut self, label: &impl Serialize) -> Self {
        self.headers.insert(LABEL, BASE64_STANDARD.encode(Json::of(label).as_str()));
        self
    }

    /// It is stored only if its subject's last item is at `position`, or 0 for none.
    ///
    /// With replicas, nats-server 2.9 checks a position before it orders writes, so two can pass. It
    /// checks message ids afterwards, so all successors of one item have the same id.
    pub fn after(mut self, position: u64) -> Self {
        let write = TaskId::generate().to_string();
        let id = if position == 0 { write.clone() } else { format!("after {position}") };
        self.headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, position.to_string());
        self.headers.insert(NATS_MESSAGE_ID, id);
        self.headers.insert(WRITE, write);
        self
    }

    /// The same content, to be stored in place of this.
    pub fn again(self) -> Self {
        let position = self.position;
        self.after(position)
    }

    /// Whether this stored item is `sent`, if it took the place that `sent` was for.
    pub fn is_outcome_of(&self, sent: &Self) -> Option<bool> {
        let [own, sent_after] =
            [self, sent].map(|item| item.headers.get(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE));
        (own == sent_after).then(|| self.header(WRITE) == sent.header(WRITE))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.as_str())
    }

    pub fn label<T: DeserializeOwned>(&self) -> Result<T> {
        self.read(&BASE64_STANDARD.decode(self.header(LABEL).unwrap_or_default()).unwrap_or_default())
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.read(&self.body)
    }

    fn read<T: DeserializeOwned>(&self, json: &[u8]) -> Result<T> {
        serde_json::from_slice(json)
            .map_err(|error| unavailable(format_args!("a message on {} is damaged: {error}", self.subject)))
    }
}
