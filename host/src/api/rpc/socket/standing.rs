//! The methods that only a socket has, whose effect outlasts their response.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::api::rpc::fault::{Fault, Result};
use crate::api::rpc::incoming::Incoming;
use crate::api::rpc::session::{Handled, Reply, Session};
use crate::api::rpc::topics::{gap, parse_start};
use crate::api::sse::HEARTBEAT;

use crate::gateway::Poll;
use crate::model::Json;
use crate::wire::cloudevent::shared_structured;
use crate::wire::jsonrpc::{self, Message, Request};
use crate::wire::worker;

const MAX_SUBSCRIPTIONS: usize = 256;
/// Unanswered tasks that a socket is given, unless it asks for another number.
const DEFAULT_CONCURRENCY: usize = 64;

#[derive(Default)]
pub struct Standing {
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

async fn send(session: &Session, text: String) {
    if let Some(out) = &session.updates {
        // A closed channel means that the socket is going, and this future with it.
        let _ = out.send(text).await;
    }
}

async fn confirm(session: &Session, request: &Request, result: serde_json::Value) {
    if let Some(id) = &request.id {
        send(session, jsonrpc::response(id, Ok(result))).await;
    }
}

impl Standing {
    pub async fn handle(&self, session: &Session, incoming: Incoming) -> Reply {
        let Incoming::Message(Ok(Message::Request(request))) = &incoming else {
            return session.handle(incoming).await;
        };
        let done = match request.method.as_str() {
            "topic/subscribe" => self.subscribe(session, request).await,
            "topic/unsubscribe" => self.unsubscribe(session, request).await,
            "agent/serve" => serve(session, request).await,
            _ => return session.handle(incoming).await,
        };
        done.map_or_else(
            |fault| Handled { id: request.id.clone(), outcome: Err(fault) }.into_reply(),
            |()| Reply::Accepted(None),
        )
    }

    async fn subscribe(&self, session: &Session, request: &Request) -> Result<()> {
        let (Subscribe { topic, from }, gateway) = (request.params()?, &session.api.gateway);
        let start = parse_start(&from.as_ref().map(Json::text).unwrap_or_default())?;
        let mut reader = gateway.subscribe(&session.caller, vec![topic], start).await?;
        if self.subscriptions.lock().len() >= MAX_SUBSCRIPTIONS {
            return Err(format!("a socket may have {MAX_SUBSCRIPTIONS} subscriptions; end one first").into());
        }
        let (name, ended) =
            ((self.last_number.fetch_add(1, Relaxed) + 1).to_string(), CancellationToken::new());
        self.subscriptions.lock().insert(name.clone(), ended.clone());
        confirm(session, request, json!({ "subscription": name })).await;
        let relay = async {
            loop {
                let scan = reader.next().await?;
                if let Some(mut params) = scan.gap.map(gap) {
                    params["subscription"] = name.clone().into();
                    send(session, jsonrpc::notification("topic/gap", params)).await;
                }
                for event in scan.events {
                    // The copy is made only once there is room for it.
                    let Some(Ok(room)) =
                        OptionFuture::from(session.updates.as_ref().map(|out| out.reserve())).await
                    else {
                        return Ok(());
                    };
                    let offset = json!(Some(event.offset).filter(|offset| *offset > 0));
                    let params = format!(
                        r#"{{"subscription":"{name}","offset":{offset},"event":{}}}"#,
                        shared_structured(&event)
                    );
                    room.send(format!(r#"{{"jsonrpc":"2.0","method":"topic/event","params":{params}}}"#));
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
            send(
                session,
                jsonrpc::notification("topic/ended", json!({ "subscription": name, "error": fault.error })),
            )
            .await;
        }
        Ok(())
    }

    async fn unsubscribe(&self, session: &Session, request: &Request) -> Result<()> {
        let name = request.params::<Unsubscribe>()?.subscription.text();
        let ended = self.subscriptions.lock().remove(&name);
        ended.ok_or_else(|| "this socket has no such subscription".to_owned())?.cancel();
        confirm(session, request, json!({ "ok": true })).await;
        Ok(())
    }
}

async fn serve(session: &Session, request: &Request) -> Result<()> {
    let (Serve { agent, concurrency, ack }, gateway) = (request.params()?, &session.api.gateway);
    let id = gateway.hear_poll(&session.caller, &agent)?;
    confirm(session, request, json!({ "ok": true })).await;
    let places =
        Arc::new(Semaphore::new(concurrency.map_or(DEFAULT_CONCURRENCY, |count| count.get().into())));
    let push_next = async || {
        gateway.hear_poll(&session.caller, &id)?;
        // A worker that is full still counts as alive.
        let Ok(place) = tokio::time::timeout(Duration::from_secs(1), places.clone().acquire_owned()).await
        else {
            return Ok(());
        };
        let poll = Poll { wait: HEARTBEAT, acks: ack, place: place.ok() };
        if let Some((delivery, record)) = gateway.take_task(&session.caller, &id, poll).await? {
            send(session, worker::assignment(&delivery, &record)).await;
        }
        Ok::<_, Fault>(())
    };
    loop {
        if let Err(fault) = push_next().await {
            send(
                session,
                jsonrpc::notification("agent/ended", json!({ "agent": agent, "error": fault.error })),
            )
            .await;
            return Ok(());
        }
    }
}
