//! The messages to and from other nodes. Each is a CloudEvent.

use std::sync::Arc;
use std::time::Duration;

use async_nats::{Message, Subscriber};
use futures_util::{Stream, StreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::message::{Notice, Refusal, Request};
use crate::bus::{event_of, item_of};
use crate::error::Error;
use crate::model::{Data, Event, Json, NodeId, Published, TaskId};
use crate::store::Result;
use crate::store::nats::{Item, NatsStore, once, unavailable};
use crate::wire::mapping::new_event;

const SOURCE: &str = "skep/nodes/";
const PIECE: &str = "piece.message";
/// The other node fetches each piece of a large request, and may store it again, before it replies.
const WAIT_PER_PIECE: Duration = Duration::from_secs(1);

pub struct Transport {
    me: NodeId,
    store: Arc<NatsStore>,
}

pub struct Subscriptions<S> {
    pub notices: S,
    /// Those for this node.
    pub requests: S,
    pub live_events: S,
}

/// A message that has not been read yet.
pub struct Incoming(Message);

/// Why a request has no reply.
pub enum Unanswered {
    /// The node is not connected, so it never had the request.
    Absent,
    /// It may have done what was asked.
    Unknown,
    Refused(Refusal),
}

impl Transport {
    pub fn new(me: NodeId, store: Arc<NatsStore>) -> Self {
        Self { me, store }
    }

    async fn listen(&self, subject: &str) -> Result<impl Stream<Item = Incoming> + Unpin + use<>> {
        let link = &self.store.link;
        let subscriber: Subscriber =
            link.client.subscribe(link.subject(subject)).await.map_err(unavailable)?;
        Ok(subscriber.map(Incoming))
    }

    pub async fn subscribe(&self) -> Result<Subscriptions<impl Stream<Item = Incoming> + Unpin + use<>>> {
        Ok(Subscriptions {
            notices: self.listen("nodes").await?,
            requests: self.listen(&format!("node.{}", self.me)).await?,
            live_events: self.listen("live").await?,
        })
    }

    async fn item(&self, subject: String, kind: &str, data: &impl Serialize) -> Result<Item> {
        let event = new_event(format!("skep.node.{kind}"), format!("{SOURCE}{}", self.me));
        let event = Event { data: Data::Json(Json::of(data).into_string()), ..event };
        let message = Published::new(event.with("datacontenttype", "application/json"), 0);
        self.store.pieces.chunk(item_of(subject, message), PIECE).await
    }

    /// Nothing waits for it to arrive: what matters is said again.
    async fn send(&self, Item { subject, headers, body, .. }: Item) {
        let sent = self.store.link.client.publish_with_headers(subject, headers, body);
        if let Err(error) = once(async { sent.await.map_err(unavailable) }).await {
            tracing::debug!("a message to other nodes was dropped: {error}");
        }
    }

    pub async fn broadcast(&self, notice: &Notice) {
        if let Ok(item) = self.item(self.store.link.subject("nodes"), notice.kind(), notice).await {
            self.send(item).await;
        }
    }

    /// Returns once NATS has all that was sent.
    pub async fn flush(&self) {
        let _ = once(async { self.store.link.client.flush().await.map_err(unavailable) }).await;
    }

    pub async fn broadcast_live_event(&self, live: &Published) {
        let mut item =
            item_of(self.store.link.subject("live"), Published::new(live.event.clone(), live.depth));
        item.headers.insert("Skep-Node", self.me.to_string());
        self.send(item).await;
    }

    /// Another node's live event.
    pub fn live_event(&self, incoming: Incoming) -> Option<Published> {
        let item =
            Some(item(incoming.0)).filter(|item| item.header("Skep-Node") != Some(&self.me.to_string()))?;
        event_of(item).ok()
    }

    pub async fn ask<T: DeserializeOwned>(
        &self,
        node: NodeId,
        request: &Request,
        wait: Duration,
    ) -> Result<T, Unanswered> {
        let link = &self.store.link;
        link.check().map_err(|_| Unanswered::Absent)?;
        let sent = self.item(link.subject(format!("node.{node}")), request.kind(), request).await;
        let sent = sent.map_err(|_| Unanswered::Absent)?;
        let wait = wait + WAIT_PER_PIECE * sent.pieces().len() as u32;
        let Item { subject, headers, body, .. } = sent;
        let request = async_nats::Request::new().headers(headers).payload(body).timeout(None);
        let reply = match timeout(wait, link.client.send_request(subject, request)).await {
            Ok(Ok(reply)) => reply,
            Ok(Err(error)) if error.kind() == async_nats::RequestErrorKind::NoResponders => {
                return Err(Unanswered::Absent);
            }
            _ => return Err(Unanswered::Unknown),
        };
        let (_, reply) =
            self.read::<Result<T, Refusal>>(&Incoming(reply)).await.map_err(|_| Unanswered::Unknown)?;
        reply.map_err(Unanswered::Refused)
    }

    pub async fn reply(&self, request: &Incoming, reply: &Result<Json, Refusal>) {
        if let Some(subject) = &request.0.reply
            && let Ok(item) = self.item(subject.to_string(), "reply", reply).await
        {
            self.send(item).await;
        }
    }

    /// Gives its sender too.
    pub async fn read<T: DeserializeOwned>(&self, incoming: &Incoming) -> Result<(NodeId, T)> {
        let item = item(incoming.0.clone());
        let pieces = &self.store.pieces;
        let sender = item.header("ce-source").and_then(|source| TaskId::parse(source.strip_prefix(SOURCE)?));
        let sender = sender.ok_or_else(|| unavailable("a message is not from a node"))?;
        let whole = pieces.reassemble(item).await?.ok_or_else(|| unavailable("a message has expired"))?;
        // Others read a notice too, so its pieces are left to the sweep.
        if whole.subject != self.store.link.subject("nodes") {
            pieces.discard(whole.pieces());
        }
        Ok((NodeId(sender), whole.json()?))
    }
}

fn item(Message { subject, headers, payload, .. }: Message) -> Item {
    let subject = subject.to_string();
    let time = crate::model::now_millis();
    Item { subject, headers: headers.unwrap_or_default(), body: payload, position: 0, time }
}

impl From<Unanswered> for Error {
    fn from(unanswered: Unanswered) -> Self {
        match unanswered {
            Unanswered::Refused(Refusal::NotWaiting(state)) => Self::NotWaiting(state),
            Unanswered::Refused(Refusal::TooLate) => Self::TooLate,
            Unanswered::Refused(Refusal::TooLarge(text)) => Self::TooLarge(text),
            Unanswered::Refused(Refusal::Busy(text)) => Self::Busy(text),
            Unanswered::Absent | Unanswered::Unknown | Unanswered::Refused(Refusal::Moving) => {
                Self::Busy("the task's node doesn't answer".into())
            }
        }
    }
}
