//! A task's stream, in the frames that REST sends and that JSON-RPC wraps as `task/update`.

use futures_util::{Stream, StreamExt, stream};

use crate::gateway::{Update, Watch};
use crate::model::{Json, State, joined_text};
use crate::wire::Frame;

/// Ends when the task ends or asks for input.
pub fn frames(watch: Watch) -> impl Stream<Item = String> {
    let opening = watch.opening();
    let mut first = vec![text(Frame::snapshot(opening, &watch.opening_text()))];
    if opening.summary.state == State::InputRequired {
        first.push(text(Frame::question(watch.id(), opening.reply())));
    }
    let unsettled = (!opening.summary.state.is_settled()).then_some(watch);
    stream::iter(first).chain(stream::unfold(unsettled, next))
}

async fn next(watch: Option<Watch>) -> Option<(String, Option<Watch>)> {
    let mut watch = watch?;
    let id = watch.id();
    Some(match watch.next().await? {
        Update::Restarted(record) => {
            (text(Frame::snapshot(&record, &joined_text(record.reply()))), Some(watch))
        }
        Update::Started => (text(Frame::status(id, None)), Some(watch)),
        Update::Status(note) => (text(Frame::status(id, Some(&note))), Some(watch)),
        Update::Chunk(chunk) => (text(Frame::chunk(id, &chunk)), Some(watch)),
        Update::Asked(question) => (text(Frame::question(id, &question.parts)), None),
        Update::Ended(record) => (text(Frame::end(&record)), None),
    })
}

fn text(frame: Frame<'_>) -> String {
    Json::of(&frame).into_string()
}
