//! Ordered streams: numbered tasks that run one at a time, in order, however and on whichever node
//! they arrive. The store has each stream's state, and each task waits for the one before it.

mod arrivals;
mod idle;
mod open;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use self::arrivals::Arrivals;
use self::idle::IdleStreams;
use self::open::OpenStreams;
use super::{NewTask, Tasks};
use crate::error::{Error, Result};
use crate::model::{Caller, Digest, ErrorCode, Failure, Json, Record, Sequence, TaskId, now_millis};
use crate::store::{Metadata, Store};

const GAP_TIMEOUT: Duration = Duration::from_secs(30);
const IDLE_AFTER: Duration = Duration::from_secs(300);
const MAX_AHEAD: u64 = 10_000;
/// A stream's time is not brought up to date more often than this, in milliseconds.
const TOUCH_INTERVAL: u64 = 5000;
/// A predecessor may arrive on another node, so a task that waits for one polls, less and less often.
const FIRST_POLL: Duration = Duration::from_millis(5);
const SLOWEST_POLL: Duration = Duration::from_millis(500);

pub struct Streams {
    store: Arc<dyn Store>,
    open: OpenStreams,
    arrivals: Arrivals,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Stream {
    caller: Arc<str>,
    /// Tells this stream from an earlier one with the same key.
    epoch: TaskId,
    context: String,
    /// Every lower number has had its turn.
    next: u64,
    active_at: u64,
}

/// A number that did not come in time.
pub struct Gap(pub u64);

enum Predecessor {
    /// It and all before it have had their turns.
    Done,
    /// It ended before it began, which says nothing of those before it.
    NeverStarted(Arc<Record>),
    Missing,
}

impl Stream {
    fn new(caller: &Caller, context: Option<String>) -> Self {
        let epoch = TaskId::generate();
        let context = context.unwrap_or_else(|| epoch.to_string());
        Self { caller: caller.id.clone(), epoch, context, next: 1, active_at: 0 }
    }

    /// Repeats are told apart by idempotency keys. No header can hold this one.
    fn key(&self, number: u64) -> String {
        format!("\n{}/{number}", self.epoch)
    }

    /// Whether this number goes on with an idle stream, rather than begins another under its key. A
    /// sender that lost its last reply sends that number again.
    fn is_continued_by(&self, number: u64) -> bool {
        number > 1 && number + 1 >= self.next
    }

    async fn task(&self, tasks: &Tasks, number: u64) -> Result<Option<Arc<Record>>> {
        tasks.record_by_key(&self.caller, &self.key(number)).await
    }

    async fn is_idle(&self, tasks: &Tasks) -> Result<bool> {
        if now_millis().saturating_sub(self.active_at) < IDLE_AFTER.as_millis() as u64 {
            return Ok(false);
        }
        // `next` stays behind at a task that ended before its turn came.
        let mut number = self.next;
        while let Some(task) = self.task(tasks, number).await? {
            if task.holds_up_stream() {
                return Ok(false);
            }
            number += 1;
        }
        Ok(true)
    }

    /// Whether a task may have this number, as a new one or as a repeat.
    async fn check(&self, tasks: &Tasks, number: u64) -> Result<()> {
        let problem = match number.checked_sub(self.next) {
            Some(..=MAX_AHEAD) => return Ok(()),
            Some(_) => format!("number {number} is over {MAX_AHEAD} ahead; this stream is at {}", self.next),
            None if self.task(tasks, number).await?.is_some() => return Ok(()),
            None => format!("number {number} of this stream has been handled already"),
        };
        Err(Error::Invalid(problem))
    }
}

impl Gap {
    pub fn failure(&self) -> Failure {
        let text = format!(
            "number {} of this stream did not come within 30s; send the rest as a new stream",
            self.0
        );
        Failure::new(ErrorCode::Deadline, text)
    }
}

impl Streams {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, open: OpenStreams::default(), arrivals: Arrivals::default() }
    }

    fn active(&self) -> Metadata<'_, Stream> {
        Metadata::new(&*self.store, "streams")
    }

    fn idle(&self) -> IdleStreams<'_> {
        IdleStreams::new(&*self.store)
    }

    /// Puts `task` in its stream's context, and returns the idempotency key of its number.
    pub async fn join(&self, tasks: &Tasks, caller: &Caller, task: &mut NewTask) -> Result<Option<String>> {
        let Some(sequence) = &mut task.sequence else { return Ok(None) };
        let full_name = Json::of(&(&caller.id, &task.agent, &sequence.stream));
        sequence.stream = Digest::of(full_name.as_str().as_bytes()).to_string();
        self.open.touch(&sequence.stream, &caller.id)?;
        let stream = self.open_stored(tasks, sequence, Stream::new(caller, task.context_id.take())).await?;
        stream.check(tasks, sequence.number).await?;
        let key = stream.key(sequence.number);
        task.context_id = Some(stream.context);
        Ok(Some(key))
    }

    /// The stream that this number belongs to, which is `new` unless it goes on with an earlier one.
    async fn open_stored(&self, tasks: &Tasks, sequence: &Sequence, new: Stream) -> Result<Stream> {
        let Sequence { stream: key, number, .. } = sequence;
        loop {
            let stored = self.active().get(key).await?;
            let now = now_millis();
            let stream = match &stored {
                Some(stream) if stream.active_at + TOUCH_INTERVAL > now => return Ok(stream.clone()),
                Some(stream) if stream.is_continued_by(*number) || !stream.is_idle(tasks).await? => {
                    stream.clone()
                }
                Some(_) => new.clone(),
                None => self.idle().continued_by(key, *number).await?.unwrap_or_else(|| new.clone()),
            };
            let stream = Stream { active_at: now, ..stream };
            if self.active().swap(key, stored.as_ref(), Some(&stream)).await? {
                return Ok(stream);
            }
        }
    }

    /// Wakes the task that waits for this one. Call it once the task can be found by its key.
    pub fn notify_arrival(&self, sequence: &Sequence) {
        self.arrivals.of(&sequence.stream, sequence.number).notify_waiters();
    }

    /// Waits until every lower number has had its turn.
    pub async fn wait_for_turn(&self, tasks: &Arc<Tasks>, sequence: &Sequence) -> Result<(), Gap> {
        let deadline = Instant::now() + GAP_TIMEOUT;
        let mut before = sequence.number - 1;
        let mut pause = FIRST_POLL;
        while before > 0 {
            let arrival = self.arrivals.of(&sequence.stream, before).notified();
            let wake_at = match self.wait_for(tasks, &sequence.stream, before).await {
                Ok(Predecessor::Done) => break,
                Ok(Predecessor::NeverStarted(task)) => {
                    let missing = task.work.sequence.as_ref().and_then(|sequence| sequence.missing);
                    // One that failed behind a gap found that none in between had started either.
                    before = missing.unwrap_or(before - 1);
                    continue;
                }
                Ok(Predecessor::Missing) if Instant::now() >= deadline => return Err(Gap(before)),
                Ok(Predecessor::Missing) => deadline.min(Instant::now() + pause),
                Err(_) => Instant::now() + pause,
            };
            // Either way, it is time to look again.
            let _ = timeout_at(wake_at, arrival).await;
            pause = SLOWEST_POLL.min(pause * 2);
        }
        Ok(())
    }

    /// If the task of this number has come, waits until it no longer holds up the stream.
    async fn wait_for(&self, tasks: &Arc<Tasks>, key: &str, number: u64) -> Result<Predecessor> {
        let Some(stream) = self.active().get(key).await?.filter(|stream| stream.next <= number) else {
            return Ok(Predecessor::Done);
        };
        let Some(mut task) = stream.task(tasks, number).await? else { return Ok(Predecessor::Missing) };
        if task.holds_up_stream() {
            task = tasks.until(task.summary.id, |record| !record.holds_up_stream()).await?;
        }
        Ok(if task.has_started() { Predecessor::Done } else { Predecessor::NeverStarted(task) })
    }

    /// Notes that a task no longer holds up its stream, which stays true once the task has expired.
    pub async fn pass_turn(&self, sequence: &Sequence, has_started: bool) -> Result<()> {
        let Sequence { stream: key, number, .. } = sequence;
        // One that never started may have ended while lower numbers still wait.
        let is_behind = |stream: &Stream| stream.next == *number || (has_started && stream.next < *number);
        while let Some(stream) = self.active().get(key).await?.filter(is_behind) {
            let passed = Stream { next: number + 1, active_at: now_millis(), ..stream.clone() };
            if self.active().swap(key, Some(&stream), Some(&passed)).await? {
                break;
            }
        }
        Ok(())
    }

    /// Frees this gateway's count of the streams that have gone idle.
    pub fn forget_idle(&self) {
        self.open.forget_idle();
    }

    /// Moves the idle streams out of the active ones, and deletes those that have been idle too long.
    pub async fn sweep(&self, tasks: &Tasks) -> Result<()> {
        for key in self.active().keys("", usize::MAX).await? {
            if let Some(stream) = self.active().get(&key).await?
                && stream.is_idle(tasks).await?
            {
                self.idle().put(&key, &stream).await?;
                self.active().swap(&key, Some(&stream), None).await?;
            }
        }
        self.idle().sweep().await
    }
}

#[cfg(test)]
impl Tasks {
    /// Makes it `millis` longer since each active stream was last used.
    pub async fn age_streams(&self, millis: u64) {
        let active = self.streams.active();
        for key in active.keys("", usize::MAX).await.unwrap() {
            let mut stream = active.get(&key).await.unwrap().unwrap();
            stream.active_at -= millis;
            active.put(&key, &stream).await.unwrap();
        }
    }
}
