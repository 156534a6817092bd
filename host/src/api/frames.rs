//! A task's stream, in the frames that REST sends and that JSON-RPC wraps as `task/update`.

use futures_util::{Stream, StreamExt, stream};

use crate::model::{Json, State, joined_text};
use crate::tasks::{Update, Watch};
use crate::wire::Frame;

/// Ends when the task ends or asks for input.
pub fn frames(watch: Watch) -> impl Stream<Item = String> {
    let opening = watch.opening();
    let mut first = vec![text(Frame::snapshot(opening, &joined_text(&watch.opening_output().parts)))];
    if opening.summary.state == State::InputRequired {
        first.push(text(Frame::question(watch.id(), opening.reply())));
    }
    let unsettled = (!opening.summary.state.is_settled()).then_some(watch);
    stream::iter(first).chain(stream::unfold(unsettled, next))
}

async fn next(watch: Option<Watch>) -> Option<(String, Option<Watch>)> {
    let mut watch = watch?;
    let id = watch.id();
    let mut update = watch.next().await?;
    // Artifacts come with the last frame.
    while matches!(update, Update::Artifact(..)) {
        update = watch.next().await?;
    }
    Some(match update {
        Update::Restarted(record) => {
            (text(Frame::snapshot(&record, &joined_text(record.reply()))), Some(watch))
        }
        Update::Started(_) | Update::Artifact(..) => (text(Frame::status(id, None)), Some(watch)),
        Update::Status(note) => (text(Frame::status(id, Some(&note))), Some(watch)),
        Update::Chunk(chunk) => (text(Frame::chunk(id, &chunk)), Some(watch)),
        Update::Part(part) => (text(Frame::chunk(id, part.as_text())), Some(watch)),
        Update::Asked(record) => (text(Frame::question(id, record.reply())), None),
        Update::Ended(record) => (text(Frame::end(&record)), None),
    })
}

fn text(frame: Frame<'_>) -> String {
    Json::of(&frame).into_string()
}
