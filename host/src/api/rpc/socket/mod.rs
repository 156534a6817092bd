//! `GET /a2a/ws`: the same messages as `/a2a/rpc`, many in flight on one socket.

mod push;
mod write;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::SEC_WEBSOCKET_PROTOCOL;
use axum::http::{HeaderMap, HeaderValue};
use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, SplitStream};
use futures_util::{FutureExt, StreamExt};
use hyper_util::rt::TokioIo;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, interval_at};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use self::push::Pusher;
use self::write::{MAX_UNSENT, Writer};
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
use crate::large::{Outgoing, lane};
use crate::model::Caller;

const MAX_IN_FLIGHT: usize = 1024;
/// The limit on responses that wait for room in the outgoing queue, as a multiple of the body size limit.
const MAX_BACKLOG: usize = 8;
/// A body size limit below this does not shrink the backlog.
const MIN_BACKLOG_UNIT: usize = 1 << 20;
/// A peer that sends nothing, not even a pong, or reads nothing for this long is dropped.
const PEER_TIMEOUT: Duration = Duration::from_secs(60);
const READ_BUFFER: usize = 8 << 10;

const SUBPROTOCOL: &str = "skep";

type WebSocket = WebSocketStream<TokioIo<hyper::upgrade::Upgraded>>;

/// The code and the text of a close frame.
type CloseReason = (CloseCode, &'static str);

const REVOKED: CloseReason = (CloseCode::Policy, "the key or token is no longer valid");

pub async fn upgrade(State(api): State<Arc<Api>>, Sender(caller): Sender, mut request: Request) -> Result {
    let mut response = create_response_with_body(&request, Body::empty)
        .map_err(|why| HttpError::invalid(format!("this route is a WebSocket, over HTTP/1.1: {why}")))?;
    let offers =
        request.headers().get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|list| list.to_str().ok());
    if offers.flat_map(|list| list.split(',')).any(|offered| offered.trim() == SUBPROTOCOL) {
        response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(SUBPROTOCOL));
    }
    let is_async = Mode::of(request.uri())? == Mode::Async;
    let upgrading = hyper::upgrade::on(&mut request);
    let connection = request.extensions_mut().remove::<Upgraded>();
    let headers = Arc::new(request.into_parts().0.headers);
    let limit = api.bodies.limit.0;
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER)
        .max_message_size(Some(limit))
        .max_frame_size(Some(limit));
    lane::spawn(async move {
        let Ok(stream) = upgrading.await else { return };
        let (sink, source) =
            WebSocket::from_raw_socket(TokioIo::new(stream), Role::Server, Some(config)).await.split();
        let backlog = Arc::new(Semaphore::new(MAX_BACKLOG * limit.max(MIN_BACKLOG_UNIT)));
        let (out, replies) = mpsc::channel(MAX_UNSENT);
        let (push, pushed) = mpsc::channel(MAX_UNSENT);
        let outgoing = api.gateway.outgoing().clone();
        let pusher = Arc::new(Pusher::new(push, outgoing.clone()));
        let socket = Socket { api, headers, is_async, out, pusher, backlog };
        let stop = connection.as_ref().map(|connection| connection.stop.clone()).unwrap_or_default();
        let reading = stop.run_until_cancelled(socket.read_until_revoked(source, caller));
        let reading = reading.map(|end| end.unwrap_or((CloseCode::Restart, "the gateway is stopping")));
        Writer { sink, outgoing, replies, pushed }.run(reading).await;
    });
    Ok(response)
}

struct Socket {
    api: Arc<Api>,
    headers: Arc<HeaderMap>,
    is_async: bool,
    out: mpsc::Sender<String>,
    pusher: Arc<Pusher>,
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
        const UNREAD: CloseReason = (CloseCode::Policy, "responses are not being read");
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
                        return (CloseCode::Away, "no pong came");
                    }
                    continue;
                },
            };
            last_received = Instant::now();
            if let Some(Ok(message)) = &frame {
                lane::enter_for(message.len()).await;
            }
            let incoming = match frame {
                Some(Ok(Message::Text(text))) => {
                    Incoming::of_text(text.trim_start_matches('\u{feff}'), self.api.max_batch)
                }
                Some(Ok(Message::Binary(bytes))) => {
                    Incoming::of_request(&HeaderMap::new(), bytes.into(), self.api.max_batch)
                }
                Some(Ok(Message::Ping(_) | Message::Pong(_) | Message::Frame(_))) => continue,
                Some(Ok(Message::Close(_))) | None => return (CloseCode::Normal, ""),
                Some(Err(_)) => {
                    return (CloseCode::Size, "a frame was malformed, or larger than `limits.body`");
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
        let pusher = self.pusher.clone();
        let backlog = self.backlog.clone();
        Box::pin(async move {
            let reply: Reply = match (session, incoming) {
                (_, Err(refusal)) => refusal.into(),
                (Err(fault), Ok(Incoming::Message(message))) => refused(message, fault).into_reply(),
                (Err(fault), Ok(_)) => fault.refusal.into(),
                (Ok(session), Ok(incoming)) => pusher.handle(&session, incoming).await,
            };
            let Some(text) = reply.into_text() else { return };
            let join_backlog = |size: usize| {
                backlog
                    .try_acquire_many(u32::try_from(size).unwrap_or(u32::MAX))
                    .inspect_err(|_| backlog.close())
            };
            if text.len() >= Outgoing::MIN_SIZE {
                let Ok(_permit) = join_backlog(text.len()) else { return };
                return pusher.send_large(text, &out).await;
            }
            let Err(TrySendError::Full(text)) = out.try_send(text) else { return };
            if let Ok(_permit) = join_backlog(text.len()) {
                // A closed channel means that the socket is closing.
                let _ = out.send(text).await;
            }
        })
    }
}
