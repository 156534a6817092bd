//! Ordered streams: numbered tasks that run one at a time, in order, however they arrive.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::notes::Notes;
use super::resting::Resting;
use super::{Error, Gateway, NewTask, Result};
use crate::model::{Caller, Digest, ErrorCode, Failure, Json, Sequence, Shares, TaskId, now_millis};
use crate::store::Store;

pub const GAP_WAIT: Duration = Duration::from_secs(30);
pub const IDLE: Duration = Duration::from_secs(300);
const MAX_STREAMS: usize = 100_000;
const MAX_AHEAD: u64 = 10_000;

pub struct Streams {
    open: Mutex<HashMap<String, Stream>>,
    /// How many of those are each caller's. Take it after `open`.
    open_by_caller: Mutex<Shares>,
    pub notes: Notes<Note>,
    pub resting: Resting,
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

    /// Whether this number goes on with an idle stream, rather than begins another under its key. A
    /// sender that lost its last reply sends that number again.
    pub fn is_continued_by(&self, number: u64) -> bool {
        number > 1 && number + 1 >= self.next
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
    fn new(note: Note, stored: Option<Note>, active: Instant) -> Self {
        Self { note, stored, present: BTreeMap::new(), active }
    }

    fn touch(&mut self) {
        (self.active, self.note.active_at) = (Instant::now(), now_millis());
    }

    fn is_idle(&self) -> bool {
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
        let (notes, resting) = (Notes::new(store, "streams"), Resting::new(store));
        let (open, open_by_caller) = Default::default();
        Arc::new(Self { open, open_by_caller, notes, resting, store: store.clone() })
    }

    async fn join(&self, caller: &Caller, sequence: &Sequence, context: Option<String>) -> Result<Note> {
        let Sequence { stream: key, number } = sequence;
        // An idle stream can go to rest at any moment, so its note is taken along.
        let known = self.open.lock().get(key).map(|stream| stream.note.clone());
        let earlier = match known {
            Some(note) => Some(note).filter(|note| note.is_continued_by(*number)),
            None => self.resting.continued_by(key, *number).await?,
        };
        let (note, is_stored) = {
            let mut open = self.open.lock();
            let note = || earlier.clone().unwrap_or_else(|| Note::new(caller, context.clone()));
            let stream = match open.entry(key.clone()) {
                Entry::Occupied(place) => place.into_mut(),
                Entry::Vacant(place) => {
                    let mut by_caller = self.open_by_caller.lock();
                    if !by_caller.has_room_for_one(&caller.id, MAX_STREAMS) {
                        return Err(Error::Busy(format!("{MAX_STREAMS} ordered streams are open")));
                    }
                    by_caller.add(&caller.id, 1);
                    place.insert(Stream::new(note(), None, Instant::now()))
                }
            };
            if stream.is_idle() && earlier.is_none() {
                *stream = Stream::new(note(), None, Instant::now());
            }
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

    /// Stores how far each stream has come, and puts the idle ones to rest.
    pub async fn sweep(&self) -> Result<()> {
        let stale = |stream: &Stream| stream.is_idle() || stream.stored.as_ref() != Some(&stream.note);
        let keys: Vec<_> =
            self.open.lock().iter().filter(|(_, stream)| stale(stream)).map(|(key, _)| key.clone()).collect();
        for key in keys {
            let current = self.open.lock().get(&key).map(|stream| (stream.note.clone(), stream.is_idle()));
            match current {
                Some((note, true)) => self.put_to_rest(&key, &note).await?,
                Some((note, false)) => self.save(&key, note).await?,
                None => {}
            }
        }
        Ok(())
    }

    /// It stays open until it can be found among the resting.
    async fn put_to_rest(&self, key: &str, note: &Note) -> Result<()> {
        self.resting.put(key, note).await?;
        self.notes.delete(key).await?;
        let mut open = self.open.lock();
        match open.get_mut(key) {
            Some(stream) if !stream.is_idle() => stream.stored = None,
            _ => open.remove(key).iter().for_each(|_| self.open_by_caller.lock().remove(&note.caller, 1)),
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
            self.open_by_caller.lock().add(&note.caller, 1);
            self.open.lock().insert(key, Stream::new(note.clone(), Some(note), active));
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
