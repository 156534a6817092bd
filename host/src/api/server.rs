//! Accepts connections and speaks HTTP on them.

use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Api;
use super::routes::Front;
use crate::config::Limits;

/// A request's line and headers together.
const MAX_HEAD: usize = 64 << 10;
/// How long a closing connection is still read, so that a client that is still sending gets its
/// refusal rather than a reset.
const LINGER: Duration = Duration::from_secs(2);
/// How long replies get to leave once the gateway has stopped.
const LAST_REPLIES: Duration = Duration::from_secs(2);

struct Server {
    front: Front,
    read_timeout: Duration,
}

/// Serves until `stop` is cancelled and the replies under way have left.
pub async fn serve(listener: TcpListener, api: Arc<Api>, limits: Limits, stop: CancellationToken) {
    let server = Arc::new(Server { front: Front::new(api), read_timeout: limits.read_timeout.0 });
    let places = Arc::new(Semaphore::new(limits.connections));
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("can't accept a connection: {error}");
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let Ok(place) = places.clone().try_acquire_owned() else {
            turn_away(stream);
            continue;
        };
        tune(&stream);
        // A token of its own spares each connection a lock that all would share.
        let (server, stop) = (server.clone(), stop.child_token());
        tokio::spawn(async move {
            server.http1(stream, &stop).await;
            drop(place);
        });
    }
    drop(listener);
    let all = u32::try_from(limits.connections).unwrap_or(u32::MAX);
    // A client that does not read its reply is not waited for.
    let _ = timeout(LAST_REPLIES, places.acquire_many(all)).await;
}

/// Failures here mean that the peer has gone, which the first read finds out.
fn tune(stream: &TcpStream) {
    let _ = stream.set_nodelay(true);
    // Drops a client that takes nothing for a minute, and so frees what it was being sent.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(stream).set_tcp_user_timeout(Some(Duration::from_secs(60)));
}

fn turn_away(stream: TcpStream) {
    let reply = raw_refusal("503 Service Unavailable", "too many connections are open; try again later");
    let _ = socket2::SockRef::from(&stream).send(reply.as_bytes());
}

/// For refusals that come before hyper has a request to answer.
fn raw_refusal(status: &str, text: &str) -> String {
    let body = serde_json::json!({ "error": text }).to_string();
    let headers = "content-type: application/json\r\nconnection: close\r\nretry-after: 1";
    format!("HTTP/1.1 {status}\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

impl Server {
    async fn http1(&self, stream: impl AsyncRead + AsyncWrite + Unpin, stop: &CancellationToken) {
        let mut connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.read_timeout)
            .max_buf_size(MAX_HEAD)
            .serve_connection(
                TokioIo::new(stream),
                service_fn(|request| Box::pin(self.front.handle(request))),
            );
        let ended = match stop.run_until_cancelled(&mut connection).await {
            Some(ended) => ended,
            None => {
                std::pin::Pin::new(&mut connection).graceful_shutdown();
                (&mut connection).await
            }
        };
        let parts = connection.into_parts();
        let mut stream = parts.io.into_inner();
        let closing = async {
            // With nothing read, the connection was merely idle.
            if ended.is_err_and(|error| error.is_timeout()) && !parts.read_buf.is_empty() {
                let reply = raw_refusal("408 Request Timeout", "the request's headers came too slowly");
                stream.write_all(reply.as_bytes()).await?;
            }
            stream.shutdown().await?;
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
        };
        // Whatever fails here, the connection is over.
        let _ = stop.run_until_cancelled(timeout(LINGER, closing)).await;
    }
}
