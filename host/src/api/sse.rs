//! Server-sent events, as every protocol sends them.

use std::convert::Infallible;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};

/// Keeps proxies from dropping a quiet stream.
pub const HEARTBEAT: Duration = Duration::from_secs(15);

/// nginx would otherwise hold frames back.
pub const UNBUFFERED: (&str, &str) = ("x-accel-buffering", "no");

/// One frame for each JSON text.
pub fn respond(texts: impl Stream<Item = String> + Send + 'static) -> Response {
    // A caller's JSON may hold line breaks as white space, and the Java client needs one line.
    let events =
        texts.map(|json| Ok::<_, Infallible>(Event::default().data(json.replace(['\r', '\n'], " "))));
    ([UNBUFFERED], Sse::new(events).keep_alive(KeepAlive::new().interval(HEARTBEAT).text("heartbeat")))
        .into_response()
}
