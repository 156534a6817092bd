//! A task as a stream of A2A events.

use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};

use super::{Artifacts, TaskView};
use crate::model::{Artifact, Part, Record, State, Summary, Work};
use crate::tasks::{Update, Watch};

pub enum Event {
    Task(TaskView),
    /// A completed task's result, with no task around it.
    Message(Arc<Record>),
    Status(Arc<Record>),
    /// A line of progress, which is a message with this id.
    Progress {
        task: Arc<Record>,
        id: String,
        text: String,
    },
    /// Parts of the result. Unless they are appended, they replace what the client has.
    Chunk {
        task: Arc<Record>,
        parts: Vec<Part>,
        append: bool,
    },
    /// The record's whole result, as the last chunk.
    Result(Arc<Record>),
    /// `index` is among the task's named artifacts.
    Artifact {
        task: Arc<Record>,
        index: usize,
        artifact: Artifact,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    /// The task ends or asks for input.
    Settled,
    Ended,
}

struct Follower {
    watch: Watch,
    /// Whether the client has some of the result, so that more is appended.
    has_result: bool,
    /// When the turn began.
    since: u64,
}

/// The task, then its updates.
pub fn events(watch: Watch, history_length: Option<usize>, until: Until) -> impl Stream<Item = Event> {
    let record = watch.opening().clone();
    let since = record.summary.updated_at;
    let artifacts = if record.summary.state.is_final() {
        Artifacts::Stored
    } else {
        Artifacts::SoFar(watch.opening_output())
    };
    let first = TaskView { record, artifacts, history_length };
    let has_result = first.output().is_some_and(|output| !output.parts.is_empty());
    let rest = stream::unfold(Some(Follower { watch, has_result, since }), move |follower| async move {
        let mut follower = follower?;
        let update = follower.watch.next().await?;
        let is_last = match update {
            Update::Asked(_) => until == Until::Settled,
            Update::Ended(_) => true,
            _ => false,
        };
        let events = follower.translate(update);
        Some((stream::iter(events), (!is_last).then_some(follower)))
    });
    stream::iter([Event::Task(first)]).chain(rest.flatten())
}

impl Follower {
    fn translate(&mut self, update: Update) -> Vec<Event> {
        let event = match update {
            Update::Started(time) => {
                self.since = time;
                Event::Status(self.working())
            }
            Update::Status(text) => {
                // Positions begin again when a task is read back from the store.
                let id = format!("{}-note-{}-{}", self.watch.id(), self.since, self.watch.position());
                Event::Progress { task: self.working(), id, text }
            }
            Update::Chunk(text) => self.chunk(vec![Part::text(text)]),
            Update::Part(part) => self.chunk(vec![part]),
            Update::Artifact(index, artifact) => {
                Event::Artifact { task: self.watch.opening().clone(), index, artifact }
            }
            Update::Restarted(record) => {
                self.has_result = false;
                self.chunk(record.reply().to_vec())
            }
            Update::Asked(record) => Event::Status(record),
            Update::Ended(record) => {
                let has_result = self.has_result || !record.work.output.parts.is_empty();
                if record.summary.state == State::Completed && has_result {
                    // The whole result replaces its chunks, since some clients keep only the last one.
                    return vec![Event::Result(record.clone()), Event::Status(record)];
                }
                Event::Status(record)
            }
        };
        vec![event]
    }

    fn working(&self) -> Arc<Record> {
        let summary =
            Summary { state: State::Working, updated_at: self.since, ..self.watch.opening().summary.clone() };
        Arc::new(Record { summary, revision: 0, work: Work::default() })
    }

    fn chunk(&mut self, parts: Vec<Part>) -> Event {
        let append = std::mem::replace(&mut self.has_result, true);
        Event::Chunk { task: self.watch.opening().clone(), parts, append }
    }
}
