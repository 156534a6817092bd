//! A task that is in progress, as its driver, its agent and its watchers share it.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Notify, oneshot, watch};

use super::Watch;
use super::journal::Recording;
use crate::config::Size;
use crate::error::{Error, Result, StoreError};
use crate::model::{
    AgentLog, Content, ErrorCode, Failure, Level, Message, Output, Part, Record, Report, State, TaskUsage,
    Work,
};

/// Calls to `output` in one task. Each takes an entry in the log, however little it carries.
const MAX_REPORTS: usize = 1 << 20;
/// Artifacts, metadata keys and parts other than plain text, in one task.
const MAX_ITEMS: usize = 100_000;

pub struct Live {
    shared: Mutex<Shared>,
    /// Held for each write to the store. It holds the record that was last written.
    pub(super) write_lock: tokio::sync::Mutex<Option<Arc<Record>>>,
    /// The log grew, or `progressed` fired.
    pub(super) logged: Notify,
    /// Anything but the log changed.
    pub(super) progressed: Notify,
    /// There is an order for the driver.
    pub ordered: Notify,
}

pub struct Shared {
    /// What callers may be told. Once the task is stored, this changes only after a write.
    pub record: Arc<Record>,
    /// All that the agent has sent. Runs of plain text are joined.
    pub(super) output: Output,
    pub(super) log: Vec<Entry>,
    /// The record whose output the log goes on from.
    pub(super) base: Arc<Record>,
    /// Ahead of the record's while a turn runs.
    pub agent_log: Option<Arc<AgentLog>>,
    /// These too.
    pub journal: Recording,
    pub usage: TaskUsage,
    /// How many times the log has been begun again.
    pub(super) restarts: u32,
    /// The latest record that ended the task or asked for input.
    pub(super) last_settled: Option<Arc<Record>>,
    /// How many such records have followed the one that it began with.
    pub(super) times_settled: u32,
    pub stored: bool,
    /// Why the latest write failed, if it did.
    pub last_error: Option<StoreError>,
    /// The driver has let go of the task, whether or not it ended.
    pub closed: bool,
    pub order: Option<Order>,
    pub answer: Answering,
    /// Dropped at the next update. Its receivers don't keep the task in memory.
    pub(super) change_signal: Option<watch::Sender<()>>,
    pub(super) spent: Spent,
}

pub enum Entry {
    /// What was sent before counts no more. The record has what is left of it.
    Restarted(Arc<Record>),
    /// With its time.
    Started(u64),
    Status(Box<str>),
    /// A range of one part's text.
    Chunk(usize, Range<usize>),
    Artifact(usize),
    Asked(Arc<Record>),
    Ended,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Cancel,
    /// The gateway is stopping, or the task can't be stored.
    Halt,
    /// Another node has taken the task over.
    Yield,
}

/// An answer on its way to the driver. Only one is taken for each question.
pub enum Answering {
    None,
    Offered(Box<Message>, oneshot::Sender<Result<Watch>>),
    BeingStored,
}

/// What the task has used of its limits on output.
#[derive(Clone, Copy, Default)]
pub(super) struct Spent {
    bytes: usize,
    items: usize,
    reports: usize,
}

impl Spent {
    fn on(output: &Output) -> Self {
        Self { bytes: output.size() - size_of_val(&*output.parts), items: output.parts.len(), reports: 0 }
    }

    pub fn add_parts(&mut self, parts: &[Part], limit: Size) -> Result<(), Failure> {
        self.add(parts.iter().map(Part::size).sum(), parts.len(), limit)
    }

    fn add(&mut self, bytes: usize, items: usize, limit: Size) -> Result<(), Failure> {
        self.bytes += bytes;
        self.items += items;
        let excess = if self.bytes > limit.0 {
            format!("{limit}; `limits.output` in its settings allows more")
        } else if self.items > MAX_ITEMS {
            format!("{MAX_ITEMS} separate parts; it must join some")
        } else if self.reports > MAX_REPORTS {
            format!("{MAX_REPORTS} chunks and notes; it must join some")
        } else {
            return Ok(());
        };
        Err(Failure::new(ErrorCode::OutputLimit, format!("the agent sent more than {excess}")))
    }
}

impl Live {
    pub fn new(record: Arc<Record>) -> Arc<Self> {
        // An ended task is read from its record.
        let output =
            if record.summary.state.is_final() { Output::default() } else { record.work.output.clone() };
        let shared = Shared {
            last_settled: record.summary.state.is_settled().then(|| record.clone()),
            times_settled: 0,
            change_signal: None,
            stored: record.revision > 0,
            spent: Spent::on(&output),
            output,
            log: Vec::new(),
            base: record.clone(),
            agent_log: record.work.agent_log.clone(),
            journal: Recording::of(&record.work.journal),
            usage: record.work.usage,
            restarts: 0,
            last_error: None,
            closed: false,
            order: None,
            answer: Answering::None,
            record,
        };
        Arc::new(Self {
            write_lock: shared.stored.then(|| shared.record.clone()).into(),
            shared: Mutex::new(shared),
            logged: Notify::new(),
            progressed: Notify::new(),
            ordered: Notify::new(),
        })
    }

    /// For a task that has no driver here, so that nothing waits for it to change.
    pub fn closed(record: Arc<Record>) -> Arc<Self> {
        let task = Self::new(record);
        task.close();
        task
    }

    pub fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock()
    }

    pub fn record(&self) -> Arc<Record> {
        self.lock().record.clone()
    }

    /// Changes the task and wakes all who wait on it.
    pub fn update<T>(&self, change: impl FnOnce(&mut Shared) -> T) -> T {
        let mut shared = self.lock();
        let value = change(&mut shared);
        shared.change_signal = None;
        drop(shared);
        self.progressed.notify_waiters();
        self.logged.notify_waiters();
        value
    }

    /// Waits until `found` gives something. It is asked again after each [`Self::update`].
    pub async fn until<T>(&self, mut found: impl FnMut(&mut Shared) -> Option<T>) -> T {
        loop {
            let progressed = self.progressed.notified();
            if let Some(value) = found(&mut self.lock()) {
                return value;
            }
            progressed.await;
        }
    }

    /// Says whether this order is the first. Only the first is obeyed.
    pub fn order(&self, order: Order) -> bool {
        let mut shared = self.lock();
        let first = shared.order.is_none();
        shared.order.get_or_insert(order);
        self.ordered.notify_one();
        first
    }

    /// Nothing will change it any more.
    pub fn close(&self) {
        self.update(|shared| {
            shared.closed = true;
            shared.answer = Answering::None;
        });
    }

    /// Hands over an answer or a decision for what `asking` waits for, and waits until that is stored.
    pub async fn hand_answer(&self, asking: &Arc<Record>, message: Box<Message>) -> Result<Watch> {
        let (reply, taken) = oneshot::channel();
        self.update(|shared| {
            // The same record means the same question.
            let is_wanted = match message.decision {
                Some(_) => asking.awaits_approval(),
                None => asking.summary.state == State::InputRequired,
            };
            let is_open = Arc::ptr_eq(&shared.record, asking) && is_wanted;
            if is_open && !shared.closed && matches!(shared.answer, Answering::None) {
                shared.answer = Answering::Offered(message, reply);
            }
        });
        taken.await.map_err(|_| Error::NotWaiting(self.record().summary.state))?
    }

    /// No other answer is taken until `answer` is set back.
    pub async fn offered_answer(&self) -> (Box<Message>, oneshot::Sender<Result<Watch>>) {
        let taken = |shared: &mut Shared| match std::mem::replace(&mut shared.answer, Answering::None) {
            Answering::Offered(message, reply) => {
                shared.answer = Answering::BeingStored;
                Some((message, reply))
            }
            _ => None,
        };
        self.until(taken).await
    }

    pub fn report(&self, report: Report, limit: Size) -> Result<(), Failure> {
        let mut shared = self.lock();
        shared.spent.reports += 1;
        shared.spent.add(report.size(), report.items(), limit)?;
        shared.append(report);
        drop(shared);
        self.logged.notify_waiters();
        Ok(())
    }
}

impl Shared {
    /// Roughly the memory that the task holds while it waits.
    pub fn size(&self) -> usize {
        self.record.size() + self.output_size()
    }

    pub fn output_size(&self) -> usize {
        self.spent.bytes + size_of_val(&*self.log)
    }

    pub fn agent_log(&mut self) -> &mut AgentLog {
        Arc::make_mut(self.agent_log.get_or_insert_default())
    }

    pub fn append(&mut self, report: Report) {
        match report {
            Report::Status(note) => {
                self.agent_log().statuses.push(Level::Info, &note);
                self.log.push(Entry::Status(note.into()));
            }
            Report::Artifact(artifact) => {
                self.log.push(Entry::Artifact(self.output.artifacts.len()));
                self.output.artifacts.push(artifact);
            }
            Report::AsMessage => self.output.as_message = true,
            Report::Metadata(entries) => self.output.metadata.extend(entries),
            Report::Chunk(part) => {
                let length = part.as_text().len();
                let parts = &mut self.output.parts;
                let open = parts.last_mut().filter(|last| last.is_plain_text() && part.is_plain_text());
                let start = match open.map(|last| &mut last.content) {
                    Some(Content::Text(text)) => {
                        text.push_str(part.as_text());
                        text.len() - length
                    }
                    _ => {
                        parts.push(part);
                        0
                    }
                };
                self.log.push(Entry::Chunk(parts.len() - 1, start..start + length));
            }
        }
    }

    /// `next` with the journal and the usage as they are now. Call it under the write lock.
    pub(super) fn with_journal(&self, mut next: Record) -> Record {
        next.work.journal = self.journal.kept().clone();
        next.work.usage = self.usage;
        next
    }

    /// Forgets what the current turn has sent, because it will run again.
    pub fn discard_turn(&mut self) {
        self.begin_again(self.record.clone());
    }

    pub fn begin_again(&mut self, base: Arc<Record>) {
        self.output = base.work.output.clone();
        self.spent = Spent::on(&self.output);
        self.log = vec![Entry::Restarted(base.clone())];
        self.base = base;
        self.restarts += 1;
    }

    pub(super) fn note_settled(&mut self, record: Arc<Record>) {
        self.times_settled += 1;
        self.last_settled = Some(record);
    }

    /// What to tell a caller whose task was let go before it settled.
    pub(super) fn why_closed(&self) -> Error {
        self.last_error.clone().map_or(Error::Stopping, Error::Store)
    }

    /// Shows `record` to callers.
    pub fn publish(&mut self, record: Arc<Record>) {
        let state = record.summary.state;
        match state {
            _ if state.is_final() => self.log.push(Entry::Ended),
            State::InputRequired => {
                // Without the output, or each question would hold another copy of it.
                let work = Work { messages: record.work.messages.clone(), ..Work::default() };
                self.log
                    .push(Entry::Asked(Record { summary: record.summary.clone(), work, ..*record }.into()));
            }
            _ if record.work.running => self.log.push(Entry::Started(record.summary.updated_at)),
            _ => {}
        }
        if state.is_settled() {
            self.note_settled(record.clone());
        }
        self.record = record;
    }
}
