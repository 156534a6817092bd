//! One reader's place in a task's log. It holds no queue, so a slow reader delays nobody.

use std::sync::Arc;

use super::live::{Entry, Live, Shared};
use super::permissions::Guard;
use super::{Error, Result};
use crate::model::{Artifact, Caller, Content, Output, Part, Record, TaskId};

/// Chunks that a reader is behind on are joined, up to this size.
const MAX_JOINED: usize = 64 << 10;
/// A reader is behind once this many entries wait for it.
const BACKLOG: usize = 256;

#[derive(Clone)]
pub struct Watch {
    pub(super) task: Arc<Live>,
    /// The task when the watch began.
    opening: Arc<Record>,
    /// How many parts it had sent by then, how much of the last, and how many artifacts.
    sent: (usize, usize, usize),
    cursor: usize,
    restarts: u32,
    /// The count of `Shared::settled` that answers [`Self::settled`].
    awaited: u32,
    /// Absent for the call that sent the work, which is owed its result.
    guard: Option<Arc<Guard>>,
}

#[derive(Debug)]
pub enum Update {
    /// The turn runs again. The record's output takes the place of all that was sent.
    Restarted(Arc<Record>),
    /// A turn began, at this time.
    Started(u64),
    Status(String),
    /// Plain text.
    Chunk(String),
    /// A chunk of any other kind.
    Part(Part),
    /// With its place among the task's artifacts.
    Artifact(usize, Artifact),
    /// The record has the messages, but not the output.
    Asked(Arc<Record>),
    Ended(Arc<Record>),
}

impl Watch {
    pub(super) fn new(task: &Arc<Live>) -> Self {
        let shared = task.lock();
        let parts = &shared.output.parts;
        Self {
            task: task.clone(),
            opening: shared.record.clone(),
            sent: (
                parts.len(),
                parts.last().map_or(0, |last| last.as_text().len()),
                shared.output.artifacts.len(),
            ),
            cursor: shared.log.len(),
            restarts: shared.restarts,
            awaited: shared.settled.0 + u32::from(!shared.record.summary.state.is_settled()),
            guard: None,
        }
    }

    pub(super) fn guarded_by(self, guard: Guard) -> Self {
        Self { guard: Some(guard.into()), ..self }
    }

    /// Waits for `work`, unless the watch's caller loses the right to read the task.
    async fn while_readable<T>(guard: &Guard, task: &Record, work: impl Future<Output = T>) -> Result<T> {
        let may_read =
            |caller: &Caller| caller.may_read(&task.summary).then_some(()).ok_or(Error::NoSuchTask);
        Box::pin(guard.allowing(may_read, work)).await
    }

    /// For a watch that began at a question: the watch of whoever answered it.
    pub(super) fn past_answer(self, answered: Arc<Record>) -> Self {
        Self { opening: answered, awaited: self.awaited + 1, ..self }
    }

    pub fn id(&self) -> TaskId {
        self.opening.summary.id
    }

    /// The task as it was when the watch began.
    pub fn opening(&self) -> &Arc<Record> {
        &self.opening
    }

    /// What the agent had sent when the watch began. The updates continue it.
    pub fn opening_output(&self) -> Output {
        let shared = self.task.lock();
        // After a restart, the first update has it all.
        let (parts, last_length, artifacts) =
            if shared.restarts == self.restarts { self.sent } else { (0, 0, 0) };
        let (mut parts, artifacts) =
            (shared.output.parts[..parts].to_vec(), shared.output.artifacts[..artifacts].to_vec());
        if let Some(Content::Text(text)) = parts.last_mut().map(|last| &mut last.content) {
            text.truncate(last_length);
        }
        Output { parts, artifacts, ..Output::default() }
    }

    /// Names the latest update, alike for every reader.
    pub fn position(&self) -> usize {
        self.cursor
    }

    pub fn current(&self) -> Arc<Record> {
        self.task.record()
    }

    /// Waits until the task ends or asks for input.
    pub async fn settled(&self) -> Result<Arc<Record>> {
        let found = |shared: &mut Shared| match &shared.settled {
            (count, Some(record)) if *count >= self.awaited => Some(Ok(record.clone())),
            _ => shared.closed.then(|| Err(shared.why_closed())),
        };
        match &self.guard {
            Some(guard) => Self::while_readable(guard, &self.opening, self.task.until(found)).await?,
            None => self.task.until(found).await,
        }
    }

    /// The next update, or `None` if there will be no more from this gateway.
    pub async fn next(&mut self) -> Option<Update> {
        match self.guard.clone() {
            Some(guard) => {
                Self::while_readable(&guard, &self.opening.clone(), self.next_update()).await.ok()?
            }
            None => self.next_update().await,
        }
    }

    async fn next_update(&mut self) -> Option<Update> {
        let task = self.task.clone();
        loop {
            let logged = task.logged.notified();
            {
                let shared = task.lock();
                let update = self.read(&shared);
                if update.is_some() || shared.closed || shared.record.summary.state.is_final() {
                    return update;
                }
            }
            logged.await;
        }
    }

    fn read(&mut self, shared: &Shared) -> Option<Update> {
        let text_of = |entry: &Entry| match entry {
            Entry::Chunk(part, range) if shared.output.parts[*part].is_plain_text() => {
                Some(&shared.output.parts[*part].as_text()[range.clone()])
            }
            _ => None,
        };
        if self.restarts != shared.restarts {
            (self.restarts, self.cursor, self.sent) = (shared.restarts, 0, (0, 0, 0));
        }
        let entry = shared.log.get(self.cursor)?;
        self.cursor += 1;
        Some(match entry {
            Entry::Restarted(record) => Update::Restarted(record.clone()),
            Entry::Started(time) => Update::Started(*time),
            Entry::Status(note) => Update::Status(note.to_string()),
            Entry::Asked(question) => Update::Asked(question.clone()),
            Entry::Ended => Update::Ended(shared.record.clone()),
            Entry::Artifact(place) => Update::Artifact(*place, shared.output.artifacts[*place].clone()),
            Entry::Chunk(part, _) if text_of(entry).is_none() => {
                Update::Part(shared.output.parts[*part].clone())
            }
            Entry::Chunk(..) => {
                let mut text = text_of(entry)?.to_owned();
                let unread = &shared.log[self.cursor..];
                for more in unread.iter().take_while(|_| unread.len() > BACKLOG).map_while(text_of) {
                    if text.len() + more.len() > MAX_JOINED {
                        break;
                    }
                    text.push_str(more);
                    self.cursor += 1;
                }
                Update::Chunk(text)
            }
        })
    }
}

impl Shared {
    /// What to tell a caller whose task was let go before it settled.
    pub(super) fn why_closed(&self) -> Error {
        self.trouble.clone().map_or(Error::Stopping, Error::Store)
    }
}
