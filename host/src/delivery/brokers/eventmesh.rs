//! An EventMesh broker, through the `/events` routes of its `UniHttpServer`. `docs/eventmesh.md` names
//! the commit that this follows.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use parking_lot::Mutex;
use reqwest::{Method, Request};
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;
use url::Url;

use super::{Batch, Broker, Delivered, Position, Reader};
use crate::config::{self, EventMode, Size, Span, WebServer};
use crate::delivery::retry::{Refusal, RefusalKind};
use crate::model::text::shorten;
use crate::model::{Digest, Event, Json};
use crate::outbound::{self, OutboundError, Reach};
use crate::wire::cloudevent::{self, STRUCTURED};
use crate::wire::record::Record;

const TIMEOUT: Span = Span::secs(15);
const POLL_MILLIS: &str = "1000";
const MAX_POLLED: &str = "64";
/// A poll's events, of 1 MiB each at most, with room for base64.
const MAX_REPLY: Size = Size::mib(128);
const CONCURRENT_ACKS: usize = 16;
/// The broker drops a subscription after 90 s, and a poll doesn't renew it.
const RENEW_AFTER: Duration = Duration::from_secs(60);
/// The broker tries a delivery six times, over a few minutes.
const REDELIVERY_WINDOW: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct EventMesh(pub WebServer);

struct Reply {
    status: StatusCode,
    body: Vec<u8>,
}

struct Subscriber {
    client_id: String,
    topic: String,
    subscription: Mutex<Subscription>,
}

#[derive(Clone)]
struct Subscription {
    /// The instance that holds this client's events.
    instance: EventMesh,
    made_at: Instant,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subscribed {
    #[serde(rename = "subscriptionId")]
    _id: String,
    instance_url: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Polled {
    delivery_id: String,
    event: Json,
}

impl Reply {
    fn problem(&self) -> String {
        let hint = match self.status.as_u16() {
            401 | 403 => "; see the broker's `key_env` or `key_file`",
            404 => "; the URL must be that of EventMesh's traffic port, in a version that has /events",
            _ => "",
        };
        format!("it answered {} {}{hint}", self.status, shorten(&String::from_utf8_lossy(&self.body), 200))
    }

    fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, String> {
        if !self.status.is_success() {
            return Err(self.problem());
        }
        serde_json::from_slice(&self.body).map_err(|error| format!("its reply is not EventMesh's: {error}"))
    }
}

impl EventMesh {
    /// `body` is a media type and a text. Without one, the request is a GET.
    async fn call(
        &self,
        route: &str,
        query: &[(&str, &str)],
        body: Option<(&'static str, String)>,
    ) -> Result<Reply, String> {
        let mut url = self.0.url.0.clone();
        url.set_path(&format!("{}/events/{route}", url.path().trim_end_matches('/')));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let exchange = async {
            let mut request = Request::new(if body.is_some() { Method::POST } else { Method::GET }, url);
            *request.headers_mut() = outbound::headers_for(&self.0).await?;
            if let Some((media_type, text)) = body {
                request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
                *request.body_mut() = Some(text.into());
            }
            let response = outbound::send(request, Reach::Private).await?;
            let status = response.status();
            let body = outbound::read_body(response, MAX_REPLY, |_| Ok(())).await?;
            if status.is_success() {
                return Ok(Reply { status, body });
            }
            // An error may quote the key.
            Ok(Reply { status, body: self.0.redact(&String::from_utf8_lossy(&body)).into() })
        };
        outbound::within(TIMEOUT, exchange).await.map_err(|error: OutboundError| error.to_string())
    }

    async fn post_json(&self, route: &str, body: serde_json::Value) -> Result<Reply, String> {
        self.call(route, &[], Some(("application/json", body.to_string()))).await
    }

    async fn subscribe(&self, client_id: &str, topic: &str) -> Result<Subscription, String> {
        // With LOAD_BALANCE, the gateway would take events away from the topic's other subscribers.
        let request = json!({ "clientId": client_id, "topic": topic, "mode": "BROADCAST" });
        let subscribed: Subscribed = self.post_json("subscribe", request).await?.json()?;
        let mut instance = self.clone();
        // The key goes there too, so https must not turn into http.
        let named = subscribed.instance_url.and_then(|url| Url::parse(&url).ok());
        if let Some(url) = named.filter(|url| url.scheme() == self.0.url.0.scheme()) {
            instance.0.url.0 = url;
        }
        Ok(Subscription { instance, made_at: Instant::now() })
    }
}

#[async_trait]
impl Broker for EventMesh {
    async fn read(&self, source: &config::Source, _: Position) -> Result<Box<dyn Reader>, String> {
        let client_id = format!("skep.{}", source.name);
        let subscription = self.subscribe(&client_id, &source.from).await?.into();
        Ok(Box::new(Subscriber { client_id, topic: source.from.clone(), subscription }))
    }

    async fn send(&self, topic: &str, event: &Event, _: EventMode) -> Result<(), Refusal> {
        let body = Some((STRUCTURED, cloudevent::structured(event)));
        let reply = self.call("publish", &[("topic", topic)], body).await.map_err(Refusal::away)?;
        match reply.status.as_u16() {
            200..300 => Ok(()),
            400 | 413 => Err(Refusal::new(RefusalKind::Final, reply.problem())),
            // Its 500 means that its own storage is away.
            _ => Err(Refusal::away(reply.problem())),
        }
    }

    /// The traffic port has no route for health. A GET of `publish` changes nothing, and gets a 405.
    async fn check(&self, _: &str) -> Result<(), String> {
        let reply = self.call("publish", &[], None).await?;
        if reply.status == StatusCode::METHOD_NOT_ALLOWED { Ok(()) } else { Err(reply.problem()) }
    }
}

fn delivered(polled: Polled) -> Delivered {
    let fields = polled.event.fields();
    // A delivery's id may change when it is made again. Callers of JSON-RPC reuse an event's id, so the
    // data counts too.
    let identity = ["source", "id", "targetagent", "data", "data_base64"].map(|name| fields.get(name));
    Delivered {
        id: Digest::of(Json::of(&identity).as_str().as_bytes()).to_string(),
        partition: 0,
        receipt: Some(polled.delivery_id),
        why_unreadable: None,
        record: Record::of_structured(polled.event.into_string()),
    }
}

#[async_trait]
impl Reader for Subscriber {
    async fn next(&self) -> Result<Batch, String> {
        let mut subscription = self.subscription.lock().clone();
        if subscription.made_at.elapsed() >= RENEW_AFTER {
            // At the same instance, which may hold events for this client.
            subscription = subscription.instance.subscribe(&self.client_id, &self.topic).await?;
            *self.subscription.lock() = subscription.clone();
        }
        let query = [("clientId", &*self.client_id), ("max", MAX_POLLED), ("timeoutMs", POLL_MILLIS)];
        let polled: Vec<Polled> = subscription.instance.call("poll", &query, None).await?.json()?;
        Ok(Batch { records: polled.into_iter().map(delivered).collect(), ..Batch::default() })
    }

    async fn confirm(&self, batch: &Batch) -> Result<(), String> {
        let instance = &self.subscription.lock().instance.clone();
        let ack = async |receipt: String| {
            let reply = instance.post_json("ack", json!({ "deliveryId": receipt })).await?;
            // 404: it has been acknowledged already, or will be delivered again.
            let is_done = reply.status.is_success() || reply.status == StatusCode::NOT_FOUND;
            if is_done { Ok(()) } else { Err(reply.problem()) }
        };
        let acks = Vec::from_iter(batch.records.iter().filter_map(|record| record.receipt.clone()).map(ack));
        stream::iter(acks).buffer_unordered(CONCURRENT_ACKS).try_collect().await
    }

    async fn lag(&self) -> Result<Option<u64>, String> {
        Ok(None)
    }

    fn may_repeat(&self, _: &str, age: Duration, _: &Position) -> bool {
        age < REDELIVERY_WINDOW
    }

    /// It gives up on a delivery that isn't acknowledged within minutes.
    fn keeps_backlog(&self) -> bool {
        false
    }
}
