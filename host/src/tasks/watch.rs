//! One reader's cursor in a task's log. It holds no queue, so a slow reader delays nobody.

use std::sync::{Arc, OnceLock};

use super::live::{Entry, Live, Shared};
use crate::access::Guard;
use crate::error::{Error, Result};
use crate::large::lane;
use crate::model::{Artifact, Caller, Content, Output, Part, Record, TaskId};

/// Chunks that a reader is behind on are joined, up to this size.
const MAX_JOINED: usize = 64 << 10;
/// A reader is behind once this many entries wait for it.
const BACKLOG: usize = 256;

#[derive(Clone)]
pub struct Watch {
    /// Empty for a task that had ended when the watch began, unless it has been asked for.
    task: OnceLock<Arc<Live>>,
    /// The task when the watch began.
    opening: Arc<Record>,
    sent: Sent,
    cursor: usize,
    restarts: u32,
    /// The count of `Shared::times_settled` that answers [`Self::settled`].
    awaited: u32,
    /// Absent for the call that sent the work, which is owed its result.
    guard: Option<Arc<Guard>>,
}

/// How much output the task had when the watch began.
#[derive(Clone, Copy, Default)]
struct Sent {
    parts: usize,
    /// The length of the last part's text.
    last_length: usize,
    artifacts: usize,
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
    /// With its index among the task's artifacts.
    Artifact(usize, Artifact),
    /// The record has the messages, but not the output.
    Asked(Arc<Record>),
    Ended(Arc<Record>),
}

impl Watch {
    pub fn new(task: &Arc<Live>) -> Self {
        let shared = task.lock();
        let parts = &shared.output.parts;
        Self {
            task: task.clone().into(),
            opening: shared.record.clone(),
            sent: Sent {
                parts: parts.len(),
                last_length: parts.last().map_or(0, |last| last.as_text().len()),
                artifacts: shared.output.artifacts.len(),
            },
            cursor: shared.log.len(),
            restarts: shared.restarts,
            awaited: shared.times_settled + u32::from(!shared.record.summary.state.is_settled()),
            guard: None,
        }
    }

    pub(super) fn of_ended(record: Arc<Record>) -> Self {
        let sent = Sent::default();
        Self { task: OnceLock::new(), opening: record, sent, cursor: 0, restarts: 0, awaited: 0, guard: None }
    }

    /// The watch ends if its caller loses the right to read the task.
    pub fn guarded_by(self, guard: Guard) -> Self {
        Self { guard: Some(guard.into()), ..self }
    }

    /// Waits for `work`, unless the watch's caller loses the right to read the task.
    async fn while_readable<T>(guard: &Guard, task: &Record, work: impl Future<Output = T>) -> Result<T> {
        let may_read =
            |caller: &Caller| caller.may_read(&task.summary).then_some(()).ok_or(Error::NoSuchTask);
        Box::pin(guard.allowing(may_read, work)).await
    }

    /// For a watch that began at a question: the watch of whoever answered it.
    pub fn past_answer(self, answered: Arc<Record>) -> Self {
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
        let shared = self.task().lock();
        // After a restart, the first update has it all.
        let sent = if shared.restarts == self.restarts { self.sent } else { Sent::default() };
        let mut parts = shared.output.parts[..sent.parts].to_vec();
        let artifacts = shared.output.artifacts[..sent.artifacts].to_vec();
        if let Some(Content::Text(text)) = parts.last_mut().map(|last| &mut last.content) {
            text.truncate(sent.last_length);
        }
        Output { parts, artifacts, ..Output::default() }
    }

    /// Names the latest update, alike for every reader.
    pub fn position(&self) -> usize {
        self.cursor
    }

    pub fn task(&self) -> &Arc<Live> {
        self.task.get_or_init(|| Live::closed(self.opening.clone()))
    }

    pub fn current(&self) -> Arc<Record> {
        self.task.get().map_or_else(|| self.opening.clone(), |task| task.record())
    }

    /// Waits until the task ends or asks for input.
    pub async fn settled(&self) -> Result<Arc<Record>> {
        let found = |shared: &mut Shared| match &shared.last_settled {
            Some(record) if shared.times_settled >= self.awaited => Some(Ok(record.clone())),
            _ => shared.closed.then(|| Err(shared.why_closed())),
        };
        let record = match (self.task.get(), &self.guard) {
            (None, _) => self.opening.clone(),
            (Some(task), Some(guard)) => {
                Self::while_readable(guard, &self.opening, task.until(found)).await??
            }
            (Some(task), None) => task.until(found).await?,
        };
        // Whoever waits for it is about to encode it.
        lane::enter_for(record.size()).await;
        Ok(record)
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
        let task = self.task().clone();
        loop {
            let logged = task.logged.notified();
            // The last update has the whole result, which its reader is about to encode.
            let result_size = self.size_if_ending(&task.lock());
            lane::enter_for(result_size).await;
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

    fn size_if_ending(&self, shared: &Shared) -> usize {
        let is_ending = matches!(shared.log.get(self.cursor), Some(Entry::Ended));
        if is_ending { shared.record.size() } else { 0 }
    }

    fn read(&mut self, shared: &Shared) -> Option<Update> {
        let text_of = |entry: &Entry| match entry {
            Entry::Chunk(part, range) if shared.output.parts[*part].is_plain_text() => {
                Some(&shared.output.parts[*part].as_text()[range.clone()])
            }
            _ => None,
        };
        if self.restarts != shared.restarts {
            self.restarts = shared.restarts;
            self.cursor = 0;
            self.sent = Sent::default();
        }
        let entry = shared.log.get(self.cursor)?;
        self.cursor += 1;
        Some(match entry {
            Entry::Restarted(record) => Update::Restarted(record.clone()),
            Entry::Started(time) => Update::Started(*time),
            Entry::Status(note) => Update::Status(note.to_string()),
            Entry::Asked(question) => Update::Asked(question.clone()),
            Entry::Ended => Update::Ended(shared.record.clone()),
            Entry::Artifact(index) => Update::Artifact(*index, shared.output.artifacts[*index].clone()),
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
