//! Accepts connections.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Api;
use super::connection::{Connection, raw_refusal};
use super::routes::HttpService;
use crate::config::Limits;
use crate::large::lane;

/// How long responses in flight get to finish once the gateway has stopped.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// Serves until `stop` is cancelled and the responses in flight have been sent.
pub async fn serve(listener: TcpListener, api: Arc<Api>, limits: Limits, stop: CancellationToken) {
    let front = Arc::new(HttpService::new(api));
    let permits = Arc::new(Semaphore::new(limits.connections));
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("can't accept a connection: {error}");
                sleep(ACCEPT_RETRY_DELAY).await;
                continue;
            }
        };
        let Ok(permit) = permits.clone().try_acquire_owned() else {
            reject(stream);
            continue;
        };
        set_socket_options(&stream);
        // Each connection gets a child token, so that connections don't contend for one token's lock.
        let connection = Connection {
            front: front.clone(),
            read_timeout: limits.read_timeout.0,
            stop: stop.child_token(),
            permit: permit.into(),
        };
        lane::spawn(connection.serve(stream));
    }
    drop(listener);
    let all = u32::try_from(limits.connections).unwrap_or(u32::MAX);
    // A client that does not read its reply is not waited for.
    let _ = timeout(DRAIN_TIMEOUT, permits.acquire_many(all)).await;
}

/// Failures here mean that the peer has gone, which the first read finds out.
fn set_socket_options(stream: &TcpStream) {
    let _ = stream.set_nodelay(true);
    // Drops a client that reads nothing for a minute, which frees the data buffered for it.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(stream).set_tcp_user_timeout(Some(Duration::from_secs(60)));
}

fn reject(stream: TcpStream) {
    let reply = raw_refusal("503 Service Unavailable", "too many connections are open; try again later");
    let _ = socket2::SockRef::from(&stream).send(reply.as_bytes());
}
