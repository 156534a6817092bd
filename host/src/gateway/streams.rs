//! Ordered streams: numbered tasks that run one at a time, in order, however they arrive.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::notes::Notes;
use super::{Error, Gateway, NewTask, Result};
use crate::model::{Caller, Digest, ErrorCode, Failure, Json, Sequence, TaskId, now_millis};
use crate::store::Store;

pub const GAP_WAIT: Duration = Duration::from_secs(30);
pub const IDLE: Duration = Duration::from_secs(300);
const MAX_STREAMS: usize = 100_000;
const MAX_AHEAD: u64 = 10_000;

pub struct Streams {
    open: Mutex<HashMap<String, Stream>>,
    pub notes: Notes<Note>,
    store: Arc<dyn Store>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub caller: Arc<str>,
    /// Tells this stream from an earlier one with the same key.
    pub epoch: TaskId,
    pub context: String,
    /// Every lower number has had its turn.
    pub next: u64,
    pub active_at: u64,
}

struct Stream {
    note: Note,
    stored: Option<Note>,
    /// Numbers from `next` on that have come. `None` has had its turn, or has given it up.
    present: BTreeMap<u64, Option<Arc<Notify>>>,
    active: Instant,
}

/// A number's hold on its stream. Dropping it unfinished frees the number, as if it never came.
pub struct Place {
    streams: Arc<Streams>,
    sequence: Sequence,
    turn: Arc<Notify>,
}

impl Note {
    pub fn new(caller: &Caller, context: Option<String>) -> Self {
        let epoch = TaskId::generate();
        Self {
            caller: caller.id.clone(),
            epoch,
            context: context.unwrap_or_else(|| epoch.to_string()),
            next: 1,
            active_at: 0,
        }
    }

    /// Repeats are told apart by idempotency keys. No header can hold this one.
    pub fn key(&self, number: u64) -> String {
        format!("\n{}/{number}", self.epoch)
    }

    /// Whether a new task may have this number.
    pub fn check(&self, number: u64) -> Result<()> {
        match number.checked_sub(self.next) {
            None => Err(handled(number)),
            Some(..=MAX_AHEAD) => Ok(()),
            Some(_) => Err(Error::Invalid(format!(
                "number {number} is over {MAX_AHEAD} ahead; this stream is at {}",
                self.next
            ))),
        }
    }
}

fn handled(number: u64) -> Error {
    Error::Invalid(format!("number {number} of this stream has been handled already"))
}

pub fn gap(missing: u64) -> Failure {
    let text =
        format!("number {missing} of this stream did not come within 30s; send the rest as a new stream");
    Failure::new(ErrorCode::Deadline, text)
}

impl Gateway {
    /// Puts `task` in its stream's context, and returns the idempotency key of its number.
    pub(super) async fn join_stream(&self, caller: &Caller, task: &mut NewTask) -> Result<Option<String>> {
        let Some(sequence) = &mut task.sequence else { return Ok(None) };
        sequence.stream =
            Digest::of(Json::of(&(&caller.id, &task.agent, &sequence.stream)).as_str().as_bytes())
                .to_string();
        let note = match self.peers {
            Some(_) => self.join_shared(caller, sequence, task.context_id.take()).await?,
            None => self.streams.join(caller, sequence, task.context_id.take()).await?,
        };
        let key = note.key(sequence.number);
        task.context_id = Some(note.context);
        Ok(Some(key))
    }
}

impl Stream {
    fn touch(&mut self) {
        (self.active, self.note.active_at) = (Instant::now(), now_millis());
    }

    fn is_forgotten(&self) -> bool {
        self.active.elapsed() >= IDLE && self.present.values().all(Option::is_none)
    }

    fn finish(&mut self, number: u64) {
        self.present.insert(number, None);
        while let Some(first) = self.present.first_entry().filter(|first| *first.key() <= self.note.next) {
            if let Some(turn) = first.get() {
                return turn.notify_one();
            }
            self.note.next = self.note.next.max(first.remove_entry().0 + 1);
        }
    }
}

impl Streams {
    pub fn new(store: &Arc<dyn Store>) -> Arc<Self> {
        Arc::new(Self { open: Mutex::default(), notes: Notes::new(store, "streams"), store: store.clone() })
    }

    async fn join(&self, caller: &Caller, sequence: &Sequence, context: Option<String>) -> Result<Note> {
        let (note, is_stored) = {
            let mut open = self.open.lock();
            if open.get(&sequence.stream).is_none_or(Stream::is_forgotten) {
                if open.len() >= MAX_STREAMS {
                    return Err(Error::Busy(format!("{MAX_STREAMS} ordered streams are open")));
                }
                open.remove(&sequence.stream);
            }
            let stream = open.entry(sequence.stream.clone()).or_insert_with(|| {
                let note = Note::new(caller, context);
                Stream { note, stored: None, present: BTreeMap::new(), active: Instant::now() }
            });
            stream.touch();
            (stream.note.clone(), stream.stored.is_some())
        };
        if !is_stored {
            self.save(&sequence.stream, note.clone()).await?;
        }
        Ok(note)
    }

    pub fn take_place(self: &Arc<Self>, sequence: &Sequence) -> Result<Place> {
        let (mut open, number) = (self.open.lock(), sequence.number);
        let stream = open
            .get_mut(&sequence.stream)
            .ok_or_else(|| Error::Busy("the stream has just expired".into()))?;
        stream.note.check(number)?;
        if stream.present.contains_key(&number) {
            return Err(handled(number));
        }
        let turn = Arc::new(Notify::new());
        stream.present.insert(number, Some(turn.clone()));
        Ok(Place { streams: self.clone(), sequence: sequence.clone(), turn })
    }

    async fn save(&self, key: &str, note: Note) -> Result<()> {
        self.notes.put(key, &note).await?;
        self.open.lock().get_mut(key).into_iter().for_each(|stream| stream.stored = Some(note.clone()));
        Ok(())
    }

    /// Stores how far each stream has come, and forgets the idle ones.
    pub async fn sweep(&self) -> Result<()> {
        let stale = |stream: &Stream| stream.is_forgotten() || stream.stored.as_ref() != Some(&stream.note);
        let keys: Vec<_> =
            self.open.lock().iter().filter(|(_, stream)| stale(stream)).map(|(key, _)| key.clone()).collect();
        for key in keys {
            let note = {
                let mut open = self.open.lock();
                let note =
                    open.get(&key).filter(|stream| !stream.is_forgotten()).map(|stream| stream.note.clone());
                if note.is_none() {
                    open.remove(&key);
                }
                note
            };
            match note {
                Some(note) => self.save(&key, note).await?,
                None => self.notes.delete(&key).await?,
            }
        }
        Ok(())
    }

    /// Opens the stored streams. `lag` is how long before a crash their notes may be from.
    pub async fn restore(&self, lag: Duration) -> Result<()> {
        for key in self.notes.keys("", usize::MAX).await? {
            let Some(mut note) = self.notes.get(&key).await? else { continue };
            while let Some(task) = self.store.task_by_key(&note.caller, &note.key(note.next)).await?
                && !task.holds_up_stream()
            {
                (note.next, note.active_at) = (note.next + 1, note.active_at.max(task.summary.updated_at));
            }
            let idle = Duration::from_millis(now_millis().saturating_sub(note.active_at)).saturating_sub(lag);
            let active = Instant::now().checked_sub(idle.min(IDLE)).unwrap_or_else(Instant::now);
            self.open
                .lock()
                .insert(key, Stream { stored: Some(note.clone()), note, present: BTreeMap::new(), active });
        }
        Ok(())
    }
}

impl Place {
    fn with<T>(&self, act: impl FnOnce(&mut Stream) -> T) -> Option<T> {
        self.streams.open.lock().get_mut(&self.sequence.stream).map(act)
    }

    /// Waits until every lower number has had its turn.
    pub async fn turn(&self) -> Result<(), Failure> {
        let own = self.sequence.number;
        while self.with(|stream| stream.note.next < own) == Some(true) {
            if timeout(GAP_WAIT, self.turn.notified()).await.is_err()
                && let Some(Some(missing)) =
                    self.with(|it| (it.note.next..own).find(|n| !it.present.contains_key(n)))
            {
                return Err(gap(missing));
            }
        }
        Ok(())
    }

    pub fn finish(self) {
        self.with(|stream| {
            stream.touch();
            stream.finish(self.sequence.number);
        });
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let own = self.sequence.number;
        self.with(|stream| {
            if stream.present.get(&own).is_some_and(Option::is_some) {
                stream.present.remove(&own);
            }
        });
    }
}
