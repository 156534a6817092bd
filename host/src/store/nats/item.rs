//! A message in a stream.

use async_nats::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::unavailable;
use crate::model::Json;
use crate::store::Result;

/// What readers that leave the body alone need to know. It is JSON in base64, because nats-server
/// 2.9 would take `Nats-Rollup:` in a caller's text for a header of its own.
const LABEL: &str = "Skep-Label";

#[derive(Clone, Debug)]
pub struct Item {
    pub subject: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Its sequence number in the stream, once it is stored.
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

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.as_str())
    }

    /// The positions that a header lists.
    pub fn positions_in(&self, name: &str) -> Vec<u64> {
        self.header(name).into_iter().flat_map(|list| list.split(',')).flat_map(str::parse).collect()
    }

    pub fn set_positions(&mut self, name: &'static str, positions: &[u64]) {
        let list: Vec<_> = positions.iter().map(u64::to_string).collect();
        self.headers.insert(name, list.join(","));
    }

    pub fn without_header(&self, unwanted: &str) -> Self {
        let others = self.headers.iter().filter(|(name, _)| AsRef::<str>::as_ref(name) != unwanted);
        let headers = others.filter_map(|(name, values)| Some((name.clone(), values.first()?.clone())));
        Self { headers: headers.collect(), ..self.clone() }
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
