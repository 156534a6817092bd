//! Accepts connections.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Api;
use super::connection::{Connection, raw_refusal};
use super::routes::Front;
use crate::config::Limits;

/// How long replies get to leave once the gateway has stopped.
const LAST_REPLIES: Duration = Duration::from_secs(2);

/// Serves until `stop` is cancelled and the replies under way have left.
pub async fn serve(listener: TcpListener, api: Arc<Api>, limits: Limits, stop: CancellationToken) {
    let front = Arc::new(Front::new(api));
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
        let connection = Connection {
            front: front.clone(),
            read_timeout: limits.read_timeout.0,
            stop: stop.child_token(),
            place: place.into(),
        };
        tokio::spawn(connection.serve(stream));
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
