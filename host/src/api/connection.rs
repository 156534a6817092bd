//! Speaks HTTP on one connection.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::Body;
use futures_util::TryFutureExt;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::routes::HttpService;
use super::unread::Unread;
use crate::large::lane;

/// A request's line and headers together.
const MAX_HEAD: u32 = 64 << 10;
const MAX_HTTP2_STREAMS: u32 = 256;
/// An HTTP/2 connection with no new request for this long is asked to close.
const HTTP2_IDLE: Duration = Duration::from_secs(60);
/// How long a closing connection is still read, so that a client that is still sending gets its
/// refusal rather than a reset.
const LINGER: Duration = Duration::from_secs(2);
const TLS_HANDSHAKE_BYTE: u8 = 0x16;
/// How a client begins that speaks HTTP/2 without TLS, as gRPC's do.
const HTTP2_PREFACE_START: [u8; 3] = *b"PRI";

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

/// Starts the task that serves one stream of an HTTP/2 connection.
#[derive(Clone)]
struct StreamSpawner;

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for StreamSpawner {
    fn execute(&self, stream: F) {
        lane::spawn(stream);
    }
}

pub struct Connection {
    pub front: Arc<HttpService>,
    pub read_timeout: Duration,
    pub stop: CancellationToken,
    pub permit: Arc<OwnedSemaphorePermit>,
}

/// What a WebSocket takes over from its connection.
#[derive(Clone)]
pub struct Upgraded {
    pub stop: CancellationToken,
    pub _permit: Arc<OwnedSemaphorePermit>,
}

impl Connection {
    pub async fn serve(self, stream: TcpStream) {
        if self.front.api.tls.is_some() {
            return Box::pin(self.secure(stream)).await;
        }
        let mut start = [0; HTTP2_PREFACE_START.len()];
        let peeked = self.stop.run_until_cancelled(timeout(self.read_timeout, stream.peek(&mut start))).await;
        match peeked {
            Some(Ok(Ok(_))) if start == HTTP2_PREFACE_START => Box::pin(self.http2(stream)).await,
            Some(Ok(Ok(_))) => self.http1(stream).await,
            _ => {}
        }
    }

    async fn secure(&self, stream: TcpStream) {
        let handshake = async {
            let mut first = [0];
            if stream.peek(&mut first).await.ok()? == 1 && first != [TLS_HANDSHAKE_BYTE] {
                self.close(stream, &raw_refusal("400 Bad Request", "this port speaks TLS; use https://"))
                    .await;
                return None;
            }
            self.front.api.tls.as_ref()?.acceptor().accept(stream).await.ok()
        };
        match timeout(self.read_timeout, handshake).await {
            Ok(Some(stream)) if stream.get_ref().1.alpn_protocol() == Some(b"h2") => self.http2(stream).await,
            Ok(Some(stream)) => self.http1(stream).await,
            _ => {}
        }
    }

    async fn http1(&self, stream: impl Stream) {
        let unread = Unread::default();
        let mut connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.read_timeout)
            .max_buf_size(MAX_HEAD as usize)
            .serve_connection(
                TokioIo::new(stream),
                service_fn(|mut request: Request<Incoming>| {
                    if request.headers().contains_key(hyper::header::UPGRADE) {
                        request
                            .extensions_mut()
                            .insert(Upgraded { stop: self.stop.clone(), _permit: self.permit.clone() });
                    }
                    let response = self.front.handle(request.map(|body| unread.watch(body)));
                    Box::pin(response.map_ok(|response| unread.close_if_unread(response)))
                }),
            )
            .with_upgrades();
        let ended = match self.stop.run_until_cancelled(&mut connection).await {
            Some(ended) => ended,
            None => {
                Pin::new(&mut connection).graceful_shutdown();
                (&mut connection).await
            }
        };
        let Some(parts) = connection.into_parts() else { return };
        // With nothing read, the connection was merely idle.
        let stalled = ended.is_err_and(|error| error.is_timeout()) && !parts.read_buf.is_empty();
        let final_response = if stalled {
            raw_refusal("408 Request Timeout", "the request's headers came too slowly")
        } else {
            String::new()
        };
        self.close(parts.io.into_inner(), &final_response).await;
    }

    async fn http2(&self, stream: impl Stream) {
        let was_used = AtomicBool::new(false);
        let service = service_fn(|request: Request<Incoming>| {
            was_used.store(true, Ordering::Relaxed);
            let front = self.front.clone();
            async move { front.handle(request.map(Body::new)).await }
        });
        let connection = http2::Builder::new(StreamSpawner)
            .timer(TokioTimer::new())
            .max_concurrent_streams(MAX_HTTP2_STREAMS)
            .max_header_list_size(MAX_HEAD)
            .keep_alive_interval(HTTP2_IDLE)
            .serve_connection(TokioIo::new(stream), service);
        let mut connection = pin!(connection);
        let mut idle_timeout = self.read_timeout;
        let mut ever_used = false;
        loop {
            match self.stop.run_until_cancelled(timeout(idle_timeout, &mut connection)).await {
                Some(Ok(_)) => return,
                Some(Err(_)) => {
                    let had_request = was_used.swap(false, Ordering::Relaxed);
                    if !had_request {
                        break;
                    }
                    idle_timeout = HTTP2_IDLE;
                    ever_used = true;
                }
                None => break,
            }
        }
        if ever_used || was_used.load(Ordering::Relaxed) {
            // Requests under way, such as streams, go on to their end.
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }

    async fn close(&self, mut stream: impl Stream, final_response: &str) {
        let closing = async {
            stream.write_all(final_response.as_bytes()).await?;
            stream.shutdown().await?;
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
        };
        // Whatever fails here, the connection is over.
        let _ = self.stop.run_until_cancelled(timeout(LINGER, closing)).await;
    }
}

/// For refusals that come before hyper has a request to answer.
pub fn raw_refusal(status: &str, text: &str) -> String {
    let body = serde_json::json!({ "error": text }).to_string();
    let headers = "content-type: application/json\r\nconnection: close\r\nretry-after: 1";
    format!("HTTP/1.1 {status}\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}
