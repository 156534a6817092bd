//! `GET /a2a/ws`: the same messages as `/a2a/rpc`, many in flight on one socket.

mod standing;

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::http::{HeaderMap, Uri};
use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, SplitSink, SplitStream};
use futures_util::{FutureExt, SinkExt, StreamExt};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, interval_at, timeout};

use self::standing::Standing;
use super::fault::Fault;
use super::incoming::Incoming;
use super::session::{Reply, Session, refused};
use crate::api::Api;
use crate::api::auth::AuthError;
use crate::api::connection::Upgraded;
use crate::api::error::{Refusal, Result};
use crate::api::query::Mode;
use crate::api::routes::Sender;
use crate::api::sse::HEARTBEAT;
use crate::gateway::Error;
use crate::model::Caller;

const MAX_IN_FLIGHT: usize = 1024;
/// Frames that wait to be written. Whatever would add more waits too, so nothing piles up.
const MAX_UNSENT: usize = 8;
/// Responses that wait behind those, in bodies of the largest size.
const MAX_PARKED: usize = 8;
/// A peer that sends nothing, not even a pong, or takes nothing for this long is dropped.
const PATIENCE: Duration = Duration::from_secs(60);
const READ_BUFFER: usize = 8 << 10;

pub async fn upgrade(
    State(api): State<Arc<Api>>,
    Sender(caller): Sender,
    connection: Option<Extension<Upgraded>>,
    headers: HeaderMap,
    uri: Uri,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result {
    let upgrade = upgrade
        .map_err(|why| Refusal::invalid(format!("this route is a WebSocket, over HTTP/1.1: {why}")))?;
    let (limit, is_async) = (api.bodies.limit.0, Mode::of(&uri)? == Mode::Async);
    let upgrade = upgrade
        .protocols(["skep"])
        .read_buffer_size(READ_BUFFER)
        .max_message_size(limit)
        .max_frame_size(limit);
    Ok(upgrade.on_upgrade(async move |socket| {
        let (sink, source) = socket.split();
        let parked = Arc::new(Semaphore::new(MAX_PARKED * limit.max(1 << 20)));
        let (out, unsent) = mpsc::channel(MAX_UNSENT);
        let socket = Socket { api, headers: headers.into(), is_async, out, standing: Arc::default(), parked };
        let stop = connection.as_ref().map(|connection| connection.stop.clone()).unwrap_or_default();
        let reading = stop.run_until_cancelled(socket.read_until_revoked(source, caller));
        write(
            sink,
            unsent,
            reading.map(|end| end.unwrap_or((close_code::RESTART, "the gateway is stopping"))),
        )
        .await;
    }))
}

type End = (u16, &'static str);

const REVOKED: End = (close_code::POLICY, "the key or token is no longer valid");

/// Writes frames and pings until `reading` ends, and then says why.
async fn write(
    mut sink: SplitSink<WebSocket, Message>,
    mut unsent: mpsc::Receiver<String>,
    reading: impl Future<Output = End>,
) {
    let writing = async {
        let (mut pings, mut texts) = (interval_at(Instant::now() + HEARTBEAT, HEARTBEAT), Vec::new());
        loop {
            let ping = tokio::select! {
                _ = pings.tick() => Some(Message::Ping(Default::default())),
                1.. = unsent.recv_many(&mut texts, MAX_UNSENT) => None,
            };
            let mut frames =
                futures_util::stream::iter(texts.drain(..).map(Message::text).chain(ping).map(Ok));
            if !matches!(timeout(PATIENCE, sink.send_all(&mut frames)).await, Ok(Ok(()))) {
                return;
            }
        }
    };
    let (code, reason) = tokio::select! {
        end = reading => end,
        () = writing => return,
    };
    let last_words = async {
        while let Ok(text) = unsent.try_recv() {
            // After the peer's own close frame these fail, and the flush below still answers it.
            let _ = sink.feed(Message::text(text)).await;
        }
        let _ = sink.feed(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await;
        sink.close().await
    };
    let _ = timeout(Duration::from_secs(1), last_words).await;
}

struct Socket {
    api: Arc<Api>,
    headers: Arc<HeaderMap>,
    is_async: bool,
    out: mpsc::Sender<String>,
    standing: Arc<Standing>,
    /// In bytes. It is closed once the peer has let too much pile up.
    parked: Arc<Semaphore>,
}

impl Socket {
    async fn read_until_revoked(self, source: SplitStream<WebSocket>, caller: Arc<Caller>) -> End {
        let (api, revocation) =
            (self.api.clone(), self.api.auth.revocation(&self.headers).checking_at_once());
        tokio::select! {
            biased;
            _ = revocation.wait(caller.clone()) => REVOKED,
            () = api.gateway.until_revoked(&caller) => REVOKED,
            end = self.read(source) => end,
        }
    }

    /// Messages are begun in the order in which they came, which keeps chunks and events in order.
    async fn read(self, mut source: SplitStream<WebSocket>) -> End {
        const UNREAD: End = (close_code::POLICY, "responses are not being read");
        let (mut in_flight, mut heard) = (FuturesUnordered::new(), Instant::now());
        let line = Arc::<tokio::sync::Mutex<()>>::default();
        let mut checks = interval_at(heard + HEARTBEAT, HEARTBEAT);
        loop {
            let frame = tokio::select! {
                Some(()) = in_flight.next() => match self.parked.is_closed() {
                    true => return UNREAD,
                    false => continue,
                },
                frame = source.next() => frame,
                _ = checks.tick() => match heard.elapsed() > PATIENCE {
                    true => return (close_code::AWAY, "no pong came"),
                    false => continue,
                },
            };
            heard = Instant::now();
            let incoming = match frame {
                Some(Ok(Message::Text(text))) => {
                    Incoming::of_text(text.trim_start_matches('\u{feff}'), self.api.max_batch)
                }
                Some(Ok(Message::Binary(bytes))) => {
                    Incoming::of_request(&HeaderMap::new(), bytes.into(), self.api.max_batch)
                }
                Some(Ok(Message::Ping(_) | Message::Pong(_))) => continue,
                Some(Ok(Message::Close(_))) | None => return (close_code::NORMAL, ""),
                Some(Err(_)) => {
                    return (close_code::SIZE, "a frame was malformed, or larger than `limits.body`");
                }
            };
            let admitted = match self.api.auth.identify(&self.headers).await {
                Err(AuthError::Missing | AuthError::Invalid(_)) => return REVOKED,
                _ if in_flight.len() >= 2 * MAX_IN_FLIGHT => return UNREAD,
                _ if in_flight.len() >= MAX_IN_FLIGHT => {
                    Err(Error::Busy(format!("{MAX_IN_FLIGHT} messages are in flight on this socket")).into())
                }
                caller => caller.map_err(Fault::from),
            };
            let (api, headers, updates) = (self.api.clone(), self.headers.clone(), Some(self.out.clone()));
            let session = |caller| Session {
                api,
                caller,
                headers,
                is_async: self.is_async,
                idempotency_key: None,
                address: None,
                updates,
                line: line.clone(),
            };
            in_flight.push(self.answer(admitted.map(session), incoming));
        }
    }

    fn answer(&self, session: Result<Session, Fault>, incoming: Result<Incoming>) -> BoxFuture<'static, ()> {
        let (out, standing, parked) = (self.out.clone(), self.standing.clone(), self.parked.clone());
        Box::pin(async move {
            let reply: Reply = match (session, incoming) {
                (_, Err(refusal)) => refusal.into(),
                (Err(fault), Ok(Incoming::Message(message))) => refused(message, fault).into_reply(),
                (Err(fault), Ok(_)) => fault.refusal.into(),
                (Ok(session), Ok(incoming)) => standing.handle(&session, incoming).await,
            };
            let Some(Err(TrySendError::Full(text))) = reply.into_text().map(|text| out.try_send(text)) else {
                return;
            };
            match parked.try_acquire_many(u32::try_from(text.len()).unwrap_or(u32::MAX)) {
                // A closed channel means that the socket is going.
                Ok(_room) => drop(out.send(text).await),
                Err(_) => parked.close(),
            }
        })
    }
}
