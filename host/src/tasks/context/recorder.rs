//! Passes each call of a turn through the journal. A call that was made before gets the answer that it
//! had. A new one is recorded, and its start is stored before it has any effect.

use std::future::pending;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Interruption, TurnContext};
use crate::model::text::shorten;
use crate::model::{
    CallKind, CallStart, Digest, EffectId, ErrorCode, Failure, JournalEntry, Json, Reading, RequestText,
    Usage, now_millis,
};
use crate::tasks::journal::{RecordedCall, Replay};
use crate::turn::{CallNumber, CallResult, Lease};

const MAX_TARGET: usize = 300;
/// The most of a request that is kept for operators, unless it is to a model.
pub const MAX_SHOWN: usize = 4 << 10;

/// How far one run of a turn has come.
#[derive(Default)]
pub struct Progress {
    pub replay: Replay,
    pub calls_made: u32,
    /// Until the replay is over.
    pub replay_began: Option<Instant>,
    pub replay_took: Duration,
    /// The sleeps for which this run has kept its instance.
    pub slept: Duration,
    /// For the entries that this run adds.
    lease: Option<Lease>,
}

/// What a call asks for.
pub struct Call {
    pub kind: CallKind,
    pub target: String,
    pub digest: Digest,
    pub request: Option<RequestText>,
}

impl Call {
    /// `request` is all that the target doesn't say.
    pub fn new(kind: CallKind, target: &str, request: &impl Serialize) -> Self {
        let digest =
            Digest::of_written(|hasher| Ok(serde_json::to_writer(hasher, &(kind, target, request))?));
        let target = shorten(target, MAX_TARGET).into_owned();
        Self { kind, target, digest: digest.unwrap_or(Digest([0; 32])), request: None }
    }

    /// Gives it the text that operators are shown as its request.
    pub fn showing(self, text: &str) -> Self {
        Self { request: Some(RequestText::whole(shorten(text, MAX_SHOWN))), ..self }
    }
}

pub enum Begun<T> {
    /// It had this result before.
    Replayed(CallResult<T>),
    Open(OpenCall),
}

/// A call that has yet to be made, or made again.
pub struct OpenCall {
    pub number: u32,
    /// Its entry, until that is in the journal.
    unrecorded: Option<Call>,
    /// Whether it was in flight when the turn stopped, and so may have had its effect.
    pub is_repeat: bool,
    pub bookmark: Option<u64>,
    /// Whether the store knows its outcome already, so that its result can wait for the next write.
    pub has_receipt: bool,
}

impl OpenCall {
    pub fn new(number: u32, call: Call, recorded: Option<&CallStart>) -> Self {
        Self {
            number,
            unrecorded: recorded.is_none().then_some(call),
            is_repeat: recorded.is_some(),
            bookmark: recorded.and_then(|start| start.bookmark),
            has_receipt: false,
        }
    }
}

pub fn not_replayable(why: impl std::fmt::Display) -> Failure {
    Failure::new(ErrorCode::Interrupted, format!("the turn can't be replayed: {why}"))
}

impl TurnContext {
    pub(super) fn number_call(&self) -> CallNumber {
        let mut progress = self.progress.lock();
        progress.calls_made += 1;
        self.notify_if_caught_up(&mut progress);
        CallNumber(progress.calls_made - 1)
    }

    pub(super) fn next_reading(&self) -> Option<Reading> {
        let mut progress = self.progress.lock();
        let reading = progress.replay.next_reading()?;
        self.notify_if_caught_up(&mut progress);
        Some(reading)
    }

    pub(super) fn add_reading(&self, reading: Reading) {
        if self.turn.is_none() {
            return;
        }
        if !self.is_caught_up() {
            return self.diverged("it read a clock where it had made a call");
        }
        let size = self.task.lock().journal.add_reading(reading, self.journal_limit());
        self.charge(size);
    }

    /// It is recorded out of order, since what first needs it depends on the agent's settings.
    pub(super) fn random_seed(&self) -> Digest {
        if let Some(recorded) = self.progress.lock().replay.seed() {
            return recorded;
        }
        let seed = Digest(rand::random());
        if self.turn.is_some() {
            let size = self.task.lock().journal.add_reading(Reading::Seed(seed), self.journal_limit());
            self.charge(size);
        }
        seed
    }

    pub fn is_caught_up(&self) -> bool {
        let progress = self.progress.lock();
        progress.replay.is_over(progress.calls_made)
    }

    fn notify_if_caught_up(&self, progress: &mut Progress) {
        if progress.replay.is_over(progress.calls_made) {
            if let Some(began) = progress.replay_began.take() {
                progress.replay_took = began.elapsed();
            }
            self.caught_up.notify_waiters();
        }
    }

    /// For a call that runs beside the agent, which must have no effect while that is still replayed.
    pub(super) async fn until_caught_up(&self) {
        loop {
            let notified = self.caught_up.notified();
            if self.is_caught_up() {
                return;
            }
            notified.await;
        }
    }

    pub(super) fn diverged(&self, how: &str) {
        self.interrupt(Interruption::Failed(not_replayable(how)));
    }

    /// What was recorded of the call. If that is another call, the turn ends here.
    pub(super) async fn recorded_call(&self, number: u32, call: &Call) -> Option<RecordedCall> {
        let recorded = self.progress.lock().replay.take_call(number);
        if recorded.as_ref().is_some_and(|recorded| recorded.start.digest != call.digest) {
            // The target is for the agent's owners, who have the details.
            self.diverged(&format!("its call number {} is not the one that it made before", number + 1));
        }
        self.unless_interrupted().await;
        recorded
    }

    /// Never returns in a turn that is about to be dropped.
    pub(super) async fn unless_interrupted(&self) {
        if self.is_interrupted() {
            pending::<()>().await;
        }
    }

    /// For a call that the agent waits for.
    pub(super) async fn begin<T: DeserializeOwned>(&self, call: Call) -> Begun<T> {
        let CallNumber(number) = self.number_call();
        let recorded = self.recorded_call(number, &call).await;
        match recorded.as_ref().and_then(|recorded| recorded.result.as_ref()) {
            Some(Err(error)) => return Begun::Replayed(Err(error.clone())),
            Some(Ok(json)) => match json.read() {
                Some(value) => return Begun::Replayed(Ok(value)),
                None => self.diverged("its journal is damaged"),
            },
            None if self.is_caught_up() => {}
            None => self.diverged("it made a call that it had not made before"),
        }
        self.unless_interrupted().await;
        Begun::Open(OpenCall::new(number, call, recorded.as_ref().map(|recorded| &recorded.start)))
    }

    /// Makes a call that has nothing more to it than `work`, unless it has been made.
    pub(super) async fn once<T: Serialize + DeserializeOwned>(
        &self,
        call: Call,
        work: impl AsyncFnOnce(&mut OpenCall) -> CallResult<T>,
    ) -> CallResult<T> {
        match self.begin(call).await {
            Begun::Replayed(result) => result,
            Begun::Open(mut open) => {
                let result = work(&mut open).await;
                self.finish(&mut open, &result, None);
                result
            }
        }
    }

    pub(super) fn record_start(&self, open: &mut OpenCall) {
        let Some(Call { kind, target, digest, mut request }) = open.unrecorded.take() else { return };
        // It stays locked, so that requests enter the journal in the order in which they are compared.
        let mut last_model_request = self.last_model_request.lock();
        if kind == CallKind::Llm {
            let whole = request.unwrap_or_default().restore("");
            request = Some(RequestText::after(&last_model_request, &whole));
            *last_model_request = whole;
        }
        let start = CallStart {
            call: open.number,
            kind,
            target,
            digest,
            time: now_millis(),
            request,
            bookmark: open.bookmark,
        };
        self.add(JournalEntry::Started(start));
    }

    /// Returns once a crash can no longer hide that the call was made.
    pub(super) async fn before_effect(&self, open: &mut OpenCall) -> CallResult<()> {
        let store = &self.tasks.services.store;
        if self.stores_journal() {
            self.tasks.versions.keep(&self.agent).await;
            self.record_start(open);
            self.tracked().save_journal(store).await?;
        } else {
            self.record_start(open);
            self.task.lock().journal.keep();
            self.tracked().store_soon(store);
            self.tracked().until_stored().await?;
        }
        self.unless_interrupted().await;
        Ok(())
    }

    pub(super) fn finish<T: Serialize>(
        &self,
        open: &mut OpenCall,
        result: &CallResult<T>,
        usage: Option<Usage>,
    ) {
        let had_effect = open.unrecorded.is_none();
        self.record_start(open);
        let result = result.as_ref().map(Json::of).map_err(Clone::clone);
        let has_failed = result.is_err();
        self.add(JournalEntry::Finished { call: open.number, time: now_millis(), result, usage });
        if had_effect && !open.has_receipt {
            self.save_soon();
        } else if has_failed {
            // A refused call is what an operator looks for, though it had no effect.
            self.task.lock().journal.keep();
        }
    }

    pub(super) fn save_soon(&self) {
        if self.stores_journal() {
            self.tracked().save_journal_soon(&self.tasks.services.store);
        }
    }

    pub(super) fn add(&self, entry: JournalEntry) {
        let size = self.task.lock().journal.add(entry, self.journal_limit());
        self.charge(size);
    }

    pub(super) fn effect_id(&self, open: &OpenCall) -> Option<EffectId> {
        let turn = self.turn.as_ref()?;
        Some(EffectId { task: self.task.record().summary.id, turn: turn.from, call: open.number })
    }

    /// Whether the turn can give up its instance, and be replayed later.
    pub(super) fn can_pause(&self) -> bool {
        self.turn.is_some() && !self.task.lock().journal.is_full()
    }

    /// Otherwise the journal is stored only when the task changes state.
    pub(super) fn stores_journal(&self) -> bool {
        self.turn.is_some() && self.tasks.services.store.is_durable()
    }

    fn journal_limit(&self) -> usize {
        self.agent.settings().limits.journal.0
    }

    fn charge(&self, size: usize) {
        let charged = self.progress.lock().lease.get_or_insert_with(|| self.new_lease()).charge(size);
        if let Err(failure) = charged {
            self.interrupt(Interruption::Failed(failure));
        }
    }
}
