//! The waits for which a turn gives up its instance: for an answer, and for a time.

use std::future::pending;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::recorder::{Begun, Call, OpenCall};
use super::{Interruption, TurnContext};
use crate::model::{CallKind, Part, Wait, joined_text, now_millis};
use crate::turn::{CallError, CallResult};

/// A turn with no effect has its readings stored once it has run this long, so that it needn't start over.
const FIRST_CHECKPOINT: Duration = Duration::from_secs(1);
/// Later ones come after this part of its time so far.
const CHECKPOINT_DIVISOR: u32 = 10;
/// A turn gives up its instance for a sleep that is this many times as long as its last replay.
const SLEEP_PER_REPLAY: u32 = 10;

impl TurnContext {
    pub(super) async fn ask_caller(&self, question: Vec<Part>) -> CallResult<Vec<Part>> {
        let call = Call::new(CallKind::Ask, "caller", &question).showing(&joined_text(&question));
        let mut open = match self.begin(call).await {
            Begun::Replayed(result) => return result,
            Begun::Open(open) => open,
        };
        let record = self.task.record();
        let index = *open.bookmark.get_or_insert(record.work.messages.len() as u64) as usize;
        self.record_start(&mut open);
        let result = match record.work.messages.get(index + 1) {
            Some(answer) => Ok(answer.parts.clone()),
            None if self.can_pause() => return self.pause(Interruption::Asks(question)).await,
            None => Err(self.cannot_ask()),
        };
        self.finish(&mut open, &result, None);
        result
    }

    fn cannot_ask(&self) -> CallError {
        let why = match self.turn {
            Some(_) => "its journal has passed `limits.journal`",
            None => "the agent has `reuse` or a writable folder",
        };
        CallError::Failed(format!(
            "this turn can't wait for an answer, since {why}; end it with the question instead"
        ))
    }

    pub(super) async fn sleep_for(&self, time: Duration) -> CallResult<()> {
        let call = Call::new(CallKind::Sleep, &humantime::format_duration(time).to_string(), &());
        self.once(call, async |open: &mut OpenCall| {
            let limit = self.agent.settings().limits.sleep;
            if time > limit.0 {
                let text =
                    format!("a sleep may last {limit}; `limits.sleep` in the agent's settings allows more");
                return Err(CallError::OverLimit(text));
            }
            let until = *open.bookmark.get_or_insert(now_millis().saturating_add(time.as_millis() as u64));
            let left = Duration::from_millis(until.saturating_sub(now_millis()));
            if self.can_pause() && !self.sleeps_in_place(left) {
                self.record_start(open);
                return self.pause(Interruption::Waits(Wait::Sleep { call: open.number, until })).await;
            }
            self.before_effect(open).await?;
            sleep(left).await;
            Ok(())
        })
        .await
    }

    /// Says whether a sleep is too short to be worth a replay, and if so counts it. Otherwise a loop that
    /// polls would take time by the square of its rounds.
    fn sleeps_in_place(&self, time: Duration) -> bool {
        let mut progress = self.progress.lock();
        let is_short = time < progress.replay_took * SLEEP_PER_REPLAY;
        // So that sleeps hold no slot for ever.
        let fits = progress.slept + time < self.agent.settings().limits.deadline.0;
        if is_short && fits {
            progress.slept += time;
        }
        is_short && fits
    }

    /// Has the driver drop the turn. It never returns.
    pub(super) async fn pause<T>(&self, interruption: Interruption) -> T {
        // A request that is dropped in flight might not be safe to send again.
        let _no_request = self.requests_in_flight.write().await;
        if self.stores_journal() {
            self.tasks.versions.keep(&self.agent).await;
        }
        self.interrupt(interruption);
        pending().await
    }

    /// Stores the readings of a long turn now and then. It never returns.
    pub(super) async fn make_checkpoints(&self) {
        let began = Instant::now();
        while self.stores_journal() {
            sleep(FIRST_CHECKPOINT.max(began.elapsed() / CHECKPOINT_DIVISOR)).await;
            if self.task.lock().journal.has_loose_entries() {
                // If it fails, the task has been told to stop.
                let _ = self.tracked().save_journal(&self.tasks.services.store).await;
                self.tasks.versions.keep(&self.agent).await;
            }
        }
        pending().await
    }
}
