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
    /// It has an id, by which NATS drops a second copy if it is sent again.
    pub fn new(subject: String, body: impl Into<Bytes>) -> Self {
        let mut headers = HeaderMap::new();
        headers.insert(NATS_MESSAGE_ID, TaskId::generate().to_string());
        Self { subject, headers, body: body.into(), position: 0, time: 0 }
    }

    pub fn labelled(mut self, label: &impl Serialize) -> Self {
        self.headers.insert(LABEL, BASE64_STANDARD.encode(Json::of(label).as_str()));
        self
    }

    /// It is stored only if its subject's last item is at `position`, or 0 for none.
    pub fn after(mut self, position: u64) -> Self {
        self.headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, position.to_string());
        self
    }

    /// The same content, to be stored in place of this.
    pub fn again(mut self) -> Self {
        self.headers.insert(NATS_MESSAGE_ID, TaskId::generate().to_string());
        let position = self.position;
        self.after(position)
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
