//! Server-sent events, as every protocol sends them.

use std::borrow::Cow;
use std::convert::Infallible;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{FutureExt, Stream, StreamExt, stream};
use tokio::sync::mpsc;

/// Keeps proxies from dropping a quiet stream.
pub const HEARTBEAT: Duration = Duration::from_secs(15);

/// How long a response may keep its headers back.
const MAX_HEADER_DELAY: Duration = Duration::from_secs(1);

/// nginx would otherwise hold frames back.
pub const UNBUFFERED: (&str, &str) = ("x-accel-buffering", "no");

/// JSON with nothing that a client might take for the end of a line. Python's `splitlines` also
/// ends one at three characters that JSON allows raw in a string.
pub fn on_one_line(json: &str) -> Cow<'_, str> {
    let breaks =
        [("\r", " "), ("\n", " "), ("\u{85}", "\\u0085"), ("\u{2028}", "\\u2028"), ("\u{2029}", "\\u2029")];
    let mut json = Cow::Borrowed(json);
    for (raw, safe) in breaks {
        if json.contains(raw) {
            json = Cow::Owned(json.replace(raw, safe));
        }
    }
    json
}

/// One frame for each JSON text.
pub fn respond(texts: impl Stream<Item = String> + Send + 'static) -> Response {
    let events = texts.map(|json| Ok::<_, Infallible>(Event::default().data(on_one_line(&json))));
    ([UNBUFFERED], Sse::new(events).keep_alive(KeepAlive::new().interval(HEARTBEAT).text("heartbeat")))
        .into_response()
}

/// Runs `work`, which may send notifications. If it ends within [`MAX_HEADER_DELAY`] and has sent none,
/// `plain` makes the response. Otherwise the response is a stream, and `last` makes its final frame.
pub async fn respond_as_needed<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
    work: impl FnOnce(mpsc::Sender<String>) -> F,
    plain: fn(T) -> Response,
    last: fn(T) -> Option<String>,
) -> Response {
    let (updates, mut sent) = mpsc::channel(1);
    let mut working = work(updates).boxed();
    let first = tokio::select! {
        biased;
        outcome = &mut working => match sent.try_recv() {
            Ok(only) => return respond(stream::iter([only].into_iter().chain(last(outcome)))),
            Err(_) => return plain(outcome),
        },
        Some(first) = sent.recv() => Some(first),
        () = async { tokio::time::sleep(MAX_HEADER_DELAY).await } => None,
    };
    let rest =
        stream::unfold((sent, Some(working), None), move |(mut sent, mut working, mut end)| async move {
            if let Some(running) = &mut working {
                tokio::select! {
                    biased;
                    Some(update) = sent.recv() => return Some((update, (sent, working, end))),
                    outcome = running => {
                        end = last(outcome);
                        working = None;
                    }
                }
            }
            let next = sent.try_recv().ok().or_else(|| end.take())?;
            Some((next, (sent, working, end)))
        });
    respond(stream::iter(first).chain(rest))
}
