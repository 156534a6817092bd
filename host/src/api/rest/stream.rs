//! A task as server-sent events.

use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};

use crate::gateway::{Update, Watch};
use crate::model::State;
use crate::wire::Frame;

/// Keeps proxies from dropping a quiet stream.
const HEARTBEAT: Duration = Duration::from_secs(15);

type Sent = serde_json::Result<Event>;

pub fn respond(watch: Watch) -> Response {
    let opening = watch.opening();
    let mut first = vec![event(Frame::snapshot(opening, &watch.opening_text()))];
    if opening.summary.state == State::InputRequired {
        first.push(event(Frame::question(watch.id(), opening.reply())));
    }
    let unsettled = (!opening.summary.state.is_settled()).then_some(watch);
    let events = stream::iter(first).chain(stream::unfold(unsettled, next));
    let sse = Sse::new(events).keep_alive(KeepAlive::new().interval(HEARTBEAT).text("heartbeat"));
    // nginx would otherwise hold frames back.
    ([("x-accel-buffering", "no")], sse).into_response()
}

async fn next(watch: Option<Watch>) -> Option<(Sent, Option<Watch>)> {
    let mut watch = watch?;
    let id = watch.id();
    Some(match watch.next().await? {
        Update::Started => (event(Frame::status(id, None)), Some(watch)),
        Update::Status(note) => (event(Frame::status(id, Some(&note))), Some(watch)),
        Update::Chunk(text) => (event(Frame::chunk(id, &text)), Some(watch)),
        Update::Asked(question) => (event(Frame::question(id, &question.parts)), None),
        Update::Ended(record) => (event(Frame::end(&record)), None),
    })
}

fn event(frame: Frame<'_>) -> Sent {
    // A caller's JSON may hold line breaks as white space, and the Java client needs one line.
    Ok(Event::default().data(serde_json::to_string(&frame)?.replace(['\r', '\n'], " ")))
}
