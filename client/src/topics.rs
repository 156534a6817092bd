//! Publishing and subscribing.

use std::collections::BTreeMap;

use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::retry::Backoff;
use crate::sse::Frames;
use crate::transport::header_number;
use crate::{Client, Error, Event, Json, Result};

/// Where a subscription begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Now,
    /// At the oldest event that is kept.
    Earliest,
    /// After this offset.
    After(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Delivery {
    /// An event on a topic that is live only has no offset.
    Event { offset: Option<u64>, event: Box<Event> },
    /// Retention deleted events before they were read. The oldest that is left comes next.
    Gap,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Published {
    pub event_id: String,
    pub offset: u64,
}

#[derive(Serialize)]
struct Call<'a> {
    jsonrpc: &'static str,
    id: String,
    method: &'a str,
    params: BTreeMap<String, Json>,
}

impl Client {
    /// Returns once the event is stored.
    pub async fn publish(&self, event: &Event) -> Result<()> {
        let post = self.transport.request(Method::POST, &["rpc"]);
        let post = post.header(CONTENT_TYPE, "application/cloudevents+json").json(event);
        self.transport.send(post).await.map(drop)
    }

    /// Publishes a JSON-RPC request, whose method and params a subscribed agent gets as its task.
    pub async fn publish_call(
        &self,
        topic: &str,
        method: &str,
        params: impl Into<Json>,
    ) -> Result<Published> {
        let not_an_object = |_| Error::Invalid("params must be a JSON object".into());
        let mut params: BTreeMap<String, Json> = params.into().read().map_err(not_an_object)?;
        params.insert("_topic".into(), Json::of(topic)?);
        let call = Call { jsonrpc: "2.0", id: Uuid::new_v4().to_string(), method, params };
        self.transport.rpc(&call).await?.ok_or_else(|| self.transport.unexpected("its reply has no result"))
    }

    /// In `filter`, `*` matches one level and a final `>` the rest. Whatever is published once this has
    /// returned is delivered.
    pub async fn subscribe(&self, filter: impl Into<String>, start: Start) -> Result<Subscription> {
        let mut subscription = Subscription {
            client: self.clone(),
            filter: filter.into(),
            position: start,
            frames: None,
            backoff: Backoff::new(self.transport.reconnect_for),
        };
        subscription.connect().await?;
        Ok(subscription)
    }
}

/// Events in the order of their offsets. After a dropped connection it resumes where it was.
pub struct Subscription {
    client: Client,
    filter: String,
    position: Start,
    frames: Option<Frames>,
    backoff: Backoff,
}

impl Subscription {
    /// Where a later subscription should start, to go on from here.
    pub fn position(&self) -> Start {
        self.position
    }

    /// It is safe to cancel, and to call again after an error.
    pub async fn next(&mut self) -> Result<Delivery> {
        loop {
            match self.receive().await {
                Ok(Some(delivery)) => return Ok(delivery),
                Ok(None) => {}
                Err(error) => {
                    self.frames = None;
                    self.backoff.after(error).await?;
                }
            }
        }
    }

    async fn connect(&mut self) -> Result<()> {
        let transport = &self.client.transport;
        let get =
            transport.request_without_timeout(Method::GET, &["events"]).query(&[("topic", &self.filter)]);
        let get = match self.position {
            Start::Now => get,
            Start::Earliest => get.query(&[("from", "earliest")]),
            Start::After(offset) => get.header("last-event-id", offset),
        };
        let response = transport.send(get).await?;
        // Fix the start offset, or a connection that drops before its first event would miss those
        // published until it reconnects.
        if let (Start::Now, Some(offset)) = (self.position, header_number(&response, "skep-offset")) {
            self.position = Start::After(offset);
        }
        self.frames = Some(Frames::of(response, transport)?);
        self.backoff.reset();
        Ok(())
    }

    async fn receive(&mut self) -> Result<Option<Delivery>> {
        let transport = &self.client.transport;
        let Some(frames) = &mut self.frames else { return self.connect().await.map(|()| None) };
        let frame = frames.next(transport).await?;
        let offset = frame.id.and_then(|id| id.parse().ok());
        // Advance before parsing, so that a malformed event is reported once and then skipped.
        if let Some(offset) = offset {
            self.position = Start::After(offset);
        }
        Ok(match (frame.event.as_deref(), frame.data) {
            (Some("gap"), _) => Some(Delivery::Gap),
            (None | Some("message"), Some(json)) => {
                Some(Delivery::Event { offset, event: transport.parse(json.as_bytes())? })
            }
            _ => None,
        })
    }
}
