//! A task as a stream of A2A events.

use std::slice;

use futures_util::{Stream, StreamExt, stream};

use crate::gateway::{Update, Watch};
use crate::model::{A2aVersion, Json, Part, Record, State, Summary, Work};
use crate::wire::a2a::{self, Piece, RESULT};

struct Follower {
    version: A2aVersion,
    watch: Watch,
    /// Whether the client has some of the result, so that more is appended.
    has_result: bool,
    /// When the turn began.
    since: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    /// The task ends or asks for input.
    Settled,
    Ended,
}

/// The task, then its updates.
pub fn events(
    version: A2aVersion,
    watch: Watch,
    history: Option<usize>,
    until: Until,
) -> impl Stream<Item = Json> {
    let (opening, so_far) = (watch.opening(), watch.opening_output());
    let output = if opening.summary.state.is_final() { &opening.work.output } else { &so_far };
    let first = a2a::task_event(version, opening, output, history);
    let follower =
        Follower { version, has_result: !output.parts.is_empty(), since: opening.summary.updated_at, watch };
    let rest = stream::unfold(Some(follower), move |follower| async move {
        let mut follower = follower?;
        let update = follower.watch.next().await?;
        let goes_on = !matches!((&update, until), (Update::Asked(_), Until::Settled) | (Update::Ended(_), _));
        Some((stream::iter(follower.translate(update)), goes_on.then_some(follower)))
    });
    stream::iter([first]).chain(rest.flatten())
}

impl Follower {
    fn translate(&mut self, update: Update) -> Vec<Json> {
        let version = self.version;
        vec![match update {
            Update::Started(time) => {
                self.since = time;
                a2a::status_update(version, &self.working(), None)
            }
            Update::Status(note) => a2a::status_update(
                version,
                &self.working(),
                Some((format!("{}-note-{}", self.watch.id(), self.watch.position()), &note)),
            ),
            Update::Chunk(text) => self.result(&[Part::text(text)], false),
            Update::Part(part) => self.result(slice::from_ref(&part), false),
            Update::Artifact(place, artifact) => {
                let piece = Piece {
                    place: Some(place),
                    name: &artifact.name,
                    parts: &artifact.parts,
                    append: false,
                    is_last: true,
                };
                a2a::artifact_update(version, &self.watch.opening().summary, piece)
            }
            Update::Restarted(record) => {
                self.has_result = false;
                self.result(record.reply(), false)
            }
            Update::Asked(record) => a2a::status_update(version, &record, None),
            Update::Ended(record) => {
                let parts = &record.work.output.parts;
                let has_end =
                    record.summary.state == State::Completed && (self.has_result || !parts.is_empty());
                // The whole result replaces its pieces, since some clients keep only the last chunk.
                self.has_result = false;
                let end = has_end.then(|| self.result(parts, true));
                return end.into_iter().chain([a2a::status_update(version, &record, None)]).collect();
            }
        }]
    }

    fn working(&self) -> Record {
        let summary =
            Summary { state: State::Working, updated_at: self.since, ..self.watch.opening().summary.clone() };
        Record { summary, revision: 0, work: Work::default() }
    }

    fn result(&mut self, parts: &[Part], is_last: bool) -> Json {
        let append = std::mem::replace(&mut self.has_result, true);
        a2a::artifact_update(
            self.version,
            &self.watch.opening().summary,
            Piece { place: None, name: RESULT, parts, append, is_last },
        )
    }
}
