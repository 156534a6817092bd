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
use crate::api::error::{HttpError, Result};
use crate::api::query::Mode;
use crate::api::routes::Sender;
use crate::api::sse::HEARTBEAT;
use crate::error::Error;
use crate::model::Caller;

const MAX_IN_FLIGHT: usize = 1024;
/// The capacity of the queue of outgoing frames. Senders wait while it is full, which bounds memory.
const MAX_UNSENT: usize = 8;
/// The limit on responses that wait for room in that queue, as a multiple of the body size limit.
const MAX_BACKLOG: usize = 8;
/// A body size limit below this does not shrink the backlog.
const MIN_BACKLOG_UNIT: usize = 1 << 20;
/// How long the remaining frames and the close frame get to be sent.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// A peer that sends nothing, not even a pong, or reads nothing for this long is dropped.
const PEER_TIMEOUT: Duration = Duration::from_secs(60);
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
        .map_err(|why| HttpError::invalid(format!("this route is a WebSocket, over HTTP/1.1: {why}")))?;
    let limit = api.bodies.limit.0;
    let is_async = Mode::of(&uri)? == Mode::Async;
    let upgrade = upgrade
        .protocols(["skep"])
        .read_buffer_size(READ_BUFFER)
        .max_message_size(limit)
        .max_frame_size(limit);
    Ok(upgrade.on_upgrade(async move |socket| {
        let (sink, source) = socket.split();
        let backlog = Arc::new(Semaphore::new(MAX_BACKLOG * limit.max(MIN_BACKLOG_UNIT)));
        let (out, unsent) = mpsc::channel(MAX_UNSENT);
        let socket =
            Socket { api, headers: headers.into(), is_async, out, standing: Arc::default(), backlog };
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

/// The code and the text of a close frame.
type CloseReason = (u16, &'static str);

const REVOKED: CloseReason = (close_code::POLICY, "the key or token is no longer valid");

/// Writes frames and pings until `reading` ends, and then sends a close frame with its reason.
async fn write(
    mut sink: SplitSink<WebSocket, Message>,
    mut unsent: mpsc::Receiver<String>,
    reading: impl Future<Output = CloseReason>,
) {
    let writing = async {
        let mut pings = interval_at(Instant::now() + HEARTBEAT, HEARTBEAT);
        let mut texts = Vec::new();
        loop {
            let ping = tokio::select! {
                _ = pings.tick() => Some(Message::Ping(Default::default())),
                1.. = unsent.recv_many(&mut texts, MAX_UNSENT) => None,
            };
            let mut frames =
                futures_util::stream::iter(texts.drain(..).map(Message::text).chain(ping).map(Ok));
            if !matches!(timeout(PEER_TIMEOUT, sink.send_all(&mut frames)).await, Ok(Ok(()))) {
                return;
            }
        }
    };
    let (code, reason) = tokio::select! {
        end = reading => end,
        () = writing => return,
    };
    let closing = async {
        while let Ok(text) = unsent.try_recv() {
            // After the peer's own close frame these fail, and the flush below still answers it.
            let _ = sink.feed(Message::text(text)).await;
        }
        let _ = sink.feed(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await;
        sink.close().await
    };
    let _ = timeout(CLOSE_TIMEOUT, closing).await;
}

struct Socket {
    api: Arc<Api>,
    headers: Arc<HeaderMap>,
    is_async: bool,
    out: mpsc::Sender<String>,
    standing: Arc<Standing>,
    /// One permit for each byte of the responses that wait for room in `out`. It is closed when the
    /// permits run out, which ends the socket.
    backlog: Arc<Semaphore>,
}

impl Socket {
    async fn read_until_revoked(self, source: SplitStream<WebSocket>, caller: Arc<Caller>) -> CloseReason {
        let api = self.api.clone();
        let revocation = self.api.auth.revocation(&self.headers).checking_at_once();
        tokio::select! {
            biased;
            _ = revocation.wait(caller.clone()) => REVOKED,
            () = api.gateway.until_revoked(&caller) => REVOKED,
            end = self.read(source) => end,
        }
    }

    /// Messages are begun in the order in which they came, which keeps chunks and events in order.
    async fn read(self, mut source: SplitStream<WebSocket>) -> CloseReason {
        const UNREAD: CloseReason = (close_code::POLICY, "responses are not being read");
        let mut in_flight = FuturesUnordered::new();
        let mut last_received = Instant::now();
        let publish_queue = Arc::<tokio::sync::Mutex<()>>::default();
        let mut checks = interval_at(last_received + HEARTBEAT, HEARTBEAT);
        loop {
            let frame = tokio::select! {
                Some(()) = in_flight.next() => {
                    if self.backlog.is_closed() {
                        return UNREAD;
                    }
                    continue;
                },
                frame = source.next() => frame,
                _ = checks.tick() => {
                    if last_received.elapsed() > PEER_TIMEOUT {
                        return (close_code::AWAY, "no pong came");
                    }
                    continue;
                },
            };
            last_received = Instant::now();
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
            let api = self.api.clone();
            let headers = self.headers.clone();
            let updates = Some(self.out.clone());
            let session = |caller| Session {
                api,
                caller,
                headers,
                is_async: self.is_async,
                idempotency_key: None,
                address: None,
                updates,
                publish_queue: publish_queue.clone(),
            };
            in_flight.push(self.answer(admitted.map(session), incoming));
        }
    }

    fn answer(&self, session: Result<Session, Fault>, incoming: Result<Incoming>) -> BoxFuture<'static, ()> {
        let out = self.out.clone();
        let standing = self.standing.clone();
        let backlog = self.backlog.clone();
        Box::pin(async move {
            let reply: Reply = match (session, incoming) {
                (_, Err(refusal)) => refusal.into(),
                (Err(fault), Ok(Incoming::Message(message))) => refused(message, fault).into_reply(),
                (Err(fault), Ok(_)) => fault.refusal.into(),
                (Ok(session), Ok(incoming)) => standing.handle(&session, incoming).await,
            };
            let Some(text) = reply.into_text() else { return };
            let Err(TrySendError::Full(text)) = out.try_send(text) else { return };
            match backlog.try_acquire_many(u32::try_from(text.len()).unwrap_or(u32::MAX)) {
                // A closed channel means that the socket is closing.
                Ok(_permit) => drop(out.send(text).await),
                Err(_) => backlog.close(),
            }
        })
    }
}
