//! Ordered streams: numbered tasks that run one at a time, in order, however they arrive.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::notes::Notes;
use super::{Error, NewTask, Result};
use crate::model::{Caller, Digest, ErrorCode, Failure, Json, Sequence, TaskId, now_millis};
use crate::store::Store;

const GAP_WAIT: Duration = Duration::from_secs(30);
const IDLE: Duration = Duration::from_secs(300);
const MAX_STREAMS: usize = 100_000;
const MAX_AHEAD: u64 = 10_000;

pub struct Streams {
    open: Mutex<HashMap<String, Stream>>,
    notes: Notes<Note>,
    store: Arc<dyn Store>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Note {
    caller: Arc<str>,
    /// Tells this stream from an earlier one with the same key.
    epoch: TaskId,
    context: String,
    /// Every lower number has had its turn.
    next: u64,
    active_at: u64,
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
    /// Repeats are told apart by idempotency keys. No header can hold this one.
    fn key(&self, number: u64) -> String {
        format!("\n{}/{number}", self.epoch)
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

    /// Puts `task` in its stream's context, and returns the idempotency key of its number.
    pub async fn join(&self, caller: &Caller, task: &mut NewTask) -> Result<Option<String>> {
        let Some(sequence) = &mut task.sequence else { return Ok(None) };
        sequence.stream =
            Digest::of(Json::of(&(&caller.id, &task.agent, &sequence.stream)).as_str().as_bytes())
                .to_string();
        let (note, is_stored) = {
            let mut open = self.open.lock();
            if open.get(&sequence.stream).is_none_or(Stream::is_forgotten) {
                if open.len() >= MAX_STREAMS {
                    return Err(Error::Busy(format!("{MAX_STREAMS} ordered streams are open")));
                }
                open.remove(&sequence.stream);
            }
            let stream = open.entry(sequence.stream.clone()).or_insert_with(|| {
                let epoch = TaskId::generate();
                let context = task.context_id.take().unwrap_or_else(|| epoch.to_string());
                let note = Note { caller: caller.id.clone(), epoch, context, next: 1, active_at: 0 };
                Stream { note, stored: None, present: BTreeMap::new(), active: Instant::now() }
            });
            stream.touch();
            (stream.note.clone(), stream.stored.is_some())
        };
        let key = note.key(sequence.number);
        task.context_id = Some(note.context.clone());
        if !is_stored {
            self.save(&sequence.stream, note).await?;
        }
        Ok(Some(key))
    }

    pub fn take_place(self: &Arc<Self>, sequence: &Sequence) -> Result<Place> {
        let (mut open, number) = (self.open.lock(), sequence.number);
        let stream = open
            .get_mut(&sequence.stream)
            .ok_or_else(|| Error::Busy("the stream has just expired".into()))?;
        let next = stream.note.next;
        if number < next || stream.present.contains_key(&number) {
            return Err(Error::Invalid(format!("number {number} of this stream has been handled already")));
        }
        if number - next > MAX_AHEAD {
            return Err(Error::Invalid(format!(
                "number {number} is over {MAX_AHEAD} ahead; this stream is at {next}"
            )));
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
                && (task.summary.state.is_settled() || task.work.messages.len() > 1)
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
                let text = format!(
                    "number {missing} of this stream did not come within 30s; send the rest as a new stream"
                );
                return Err(Failure::new(ErrorCode::Deadline, text));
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
