//! Server push: the WebSocket-only methods, which go on sending events or tasks after their response.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use crate::api::rpc::fault::{Fault, Result};
use crate::api::rpc::incoming::Incoming;
use crate::api::rpc::session::{Handled, Reply, Session};
use crate::api::rpc::topics::{gap, parse_start};
use crate::api::sse::HEARTBEAT;
use crate::gateway::Poll;
use crate::large::{Held, Outgoing};
use crate::model::Json;
use crate::wire::cloudevent::shared_structured;
use crate::wire::jsonrpc::{self, Message, Request};
use crate::wire::worker;

const MAX_SUBSCRIPTIONS: usize = 256;
/// Unanswered tasks that a socket is given, unless it asks for another number.
const DEFAULT_CONCURRENCY: usize = 64;
/// How often a worker at its concurrency limit is marked as alive.
const BUSY_HEARTBEAT: Duration = Duration::from_secs(1);

pub struct Pusher {
    push: mpsc::Sender<Held>,
    outgoing: Arc<Outgoing>,
    subscriptions: Mutex<HashMap<String, CancellationToken>>,
    last_number: AtomicU64,
}

#[derive(Deserialize)]
struct Subscribe {
    topic: String,
    from: Option<Json>,
}

#[derive(Deserialize)]
struct Unsubscribe {
    subscription: Json,
}

#[derive(Deserialize)]
struct Serve {
    #[serde(default)]
    ack: bool,
    agent: String,
    concurrency: Option<std::num::NonZeroU16>,
}

impl Pusher {
    pub fn new(push: mpsc::Sender<Held>, outgoing: Arc<Outgoing>) -> Self {
        Self { push, outgoing, subscriptions: Mutex::default(), last_number: AtomicU64::new(0) }
    }

    pub async fn handle(&self, session: &Session, incoming: Incoming) -> Reply {
        let Incoming::Message(Ok(Message::Request(request))) = &incoming else {
            return session.handle(incoming).await;
        };
        let done = match request.method.as_str() {
            "topic/subscribe" => self.subscribe(session, request).await,
            "topic/unsubscribe" => self.unsubscribe(request).await,
            "agent/serve" => self.serve(session, request).await,
            _ => return session.handle(incoming).await,
        };
        done.map_or_else(
            |fault| Handled { id: request.id.clone(), outcome: Err(fault) }.into_reply(),
            |()| Reply::Accepted(None),
        )
    }

    async fn subscribe(&self, session: &Session, request: &Request) -> Result<()> {
        let Subscribe { topic, from } = request.params()?;
        let gateway = &session.api.gateway;
        let start = parse_start(&from.as_ref().map(Json::text).unwrap_or_default())?;
        let mut reader = gateway.subscribe(&session.caller, vec![topic], start).await?;
        if self.subscriptions.lock().len() >= MAX_SUBSCRIPTIONS {
            return Err(format!("a socket may have {MAX_SUBSCRIPTIONS} subscriptions; end one first").into());
        }
        let number = self.last_number.fetch_add(1, Relaxed) + 1;
        let name = number.to_string();
        let ended = CancellationToken::new();
        self.subscriptions.lock().insert(name.clone(), ended.clone());
        self.confirm(request, json!({ "subscription": name })).await;
        let relay = async {
            loop {
                let scan = reader.next().await?;
                if let Some(mut params) = scan.gap.map(gap) {
                    params["subscription"] = name.clone().into();
                    self.send(jsonrpc::notification("topic/gap", params)).await;
                }
                for event in scan.events {
                    // The event is copied only once the outgoing queue has room for it.
                    let Ok(permit) = self.push.reserve().await else { return Ok(()) };
                    let offset = json!(Some(event.offset).filter(|offset| *offset > 0));
                    let params = format!(
                        r#"{{"subscription":"{name}","offset":{offset},"event":{}}}"#,
                        shared_structured(&event)
                    );
                    let text = format!(r#"{{"jsonrpc":"2.0","method":"topic/event","params":{params}}}"#);
                    permit.send(self.outgoing.hold(text));
                }
            }
        };
        let stopped: Result<()> = tokio::select! {
            biased;
            () = ended.cancelled() => Ok(()),
            stopped = relay => stopped,
        };
        self.subscriptions.lock().remove(&name);
        if let Err(fault) = stopped {
            self.send(jsonrpc::notification(
                "topic/ended",
                json!({ "subscription": name, "error": fault.error }),
            ))
            .await;
        }
        Ok(())
    }

    async fn unsubscribe(&self, request: &Request) -> Result<()> {
        let name = request.params::<Unsubscribe>()?.subscription.text();
        let ended = self.subscriptions.lock().remove(&name);
        ended.ok_or_else(|| "this socket has no such subscription".to_owned())?.cancel();
        self.confirm(request, json!({ "ok": true })).await;
        Ok(())
    }

    async fn serve(&self, session: &Session, request: &Request) -> Result<()> {
        let Serve { agent, concurrency, ack } = request.params()?;
        let gateway = &session.api.gateway;
        let id = gateway.record_poll(&session.caller, &agent)?;
        self.confirm(request, json!({ "ok": true })).await;
        let permits =
            Arc::new(Semaphore::new(concurrency.map_or(DEFAULT_CONCURRENCY, |count| count.get().into())));
        let push_next = async || {
            gateway.record_poll(&session.caller, &id)?;
            // A worker at its concurrency limit still counts as alive.
            let Ok(permit) = tokio::time::timeout(BUSY_HEARTBEAT, permits.clone().acquire_owned()).await
            else {
                return Ok(());
            };
            let poll = Poll { wait: HEARTBEAT, acks: ack, permit: permit.ok() };
            if let Some(taken) = gateway.take_task(&session.caller, &id, poll).await? {
                self.send(worker::assignment(&taken.id, &taken.record)).await;
            }
            Ok::<_, Fault>(())
        };
        loop {
            if let Err(fault) = push_next().await {
                self.send(jsonrpc::notification(
                    "agent/ended",
                    json!({ "agent": agent, "error": fault.error }),
                ))
                .await;
                return Ok(());
            }
        }
    }

    async fn send(&self, text: String) {
        self.send_held(self.outgoing.hold(text)).await;
    }

    /// Sends a large response, once the updates that come before it have left the queue `replies`.
    pub async fn send_large(&self, text: String, replies: &mpsc::Sender<String>) {
        let held = self.outgoing.hold(text);
        // All of a queue's capacity can be reserved only when it is empty.
        drop(replies.reserve_many(replies.max_capacity()).await);
        self.send_held(held).await;
    }

    async fn send_held(&self, held: Held) {
        // A closed channel means that the socket is closing, which drops this future too.
        let _ = self.push.send(held).await;
    }

    async fn confirm(&self, request: &Request, result: serde_json::Value) {
        if let Some(id) = &request.id {
            self.send(jsonrpc::response(id, Ok(result))).await;
        }
    }
}
