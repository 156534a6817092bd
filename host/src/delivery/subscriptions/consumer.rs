//! Reads one sink's events, hands them over in order per topic, and stores its offset.

use std::sync::Arc;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::Subscriptions;
use super::backlog::{Backlog, Due, Held};
use crate::bus::Reader;
use crate::delivery::dead_letters::filters_with_resent;
use crate::delivery::retry::{Refusal, RefusalKind};
use crate::delivery::sinks::Sink;
use crate::error::{Error, Result};
use crate::model::Scan;
use crate::model::text::printable;
use crate::model::topic::Start;
use crate::store::Offset;
use crate::store::STORE_RETRY;

/// While a sink is unavailable, the backoff stops growing after this many tries.
const MAX_WAITS: usize = 5;

pub struct Consumer {
    subscriptions: Arc<Subscriptions>,
    sink: Arc<dyn Sink>,
    reader: Reader,
    backlog: Backlog,
    /// Where to read from after a restart, and what to pass over then.
    stored: Offset,
    /// No try starts before this.
    paused_until: Instant,
    is_away: bool,
    has_missed: bool,
}

/// How one try went.
enum Tried {
    Done,
    /// Retention took the event before its turn came.
    Missed,
    Refused(Refusal),
}

impl Consumer {
    /// Goes on from the stored offset. A new sink starts from now.
    pub async fn open(subscriptions: &Arc<Subscriptions>, sink: &Arc<dyn Sink>) -> Self {
        loop {
            match Self::try_open(subscriptions, sink).await {
                Ok(consumer) => return consumer,
                Err(error) => tracing::warn!("can't read the offset of {}: {error}", sink.key()),
            }
            sleep(STORE_RETRY).await;
        }
    }

    async fn try_open(subscriptions: &Arc<Subscriptions>, sink: &Arc<dyn Sink>) -> Result<Self> {
        let store = &subscriptions.shared.services.store;
        let bus = &subscriptions.bus;
        let mut stored = store.offset(&sink.key()).await?;
        // Progress beyond the log's end was made in another log.
        if stored.progress.reached >= bus.kept().await?.end {
            stored.progress = Default::default();
        }
        let reader =
            Reader::open(bus, filters_with_resent(&**sink), stored.position.map_or(Start::Now, Start::After))
                .await?;
        if stored.position.is_none() {
            // A full disk must not hold up the other sinks. If this fails, `run` stores the offset.
            let _ = store.create_position(&sink.key(), reader.position()).await;
        }
        Ok(Self {
            subscriptions: subscriptions.clone(),
            sink: sink.clone(),
            reader,
            backlog: Backlog::default(),
            stored,
            paused_until: Instant::now(),
            is_away: false,
            has_missed: false,
        })
    }

    pub async fn run(mut self) {
        let mut tries = JoinSet::new();
        loop {
            let is_paused = Instant::now() < self.paused_until;
            while !is_paused && let Some(due) = self.backlog.next_due() {
                tries.spawn(try_once(self.subscriptions.clone(), self.sink.clone(), due));
            }
            self.sink.note_backlog(self.backlog.count());
            self.store_offset().await;
            let wake = if is_paused { Some(self.paused_until) } else { self.backlog.next_wake() };

            tokio::select! {
                scan = self.reader.next(), if self.backlog.has_room() => match scan {
                    Ok(scan) => self.take(scan),
                    Err(_) => sleep(STORE_RETRY).await,
                },
                Some(Ok((due, tried))) = tries.join_next() => self.note(due, tried),
                () = sleep_until(wake.unwrap_or(self.paused_until)), if wake.is_some() => {}
                else => return,
            }
            while let Some(Ok((due, tried))) = tries.try_join_next() {
                self.note(due, tried);
            }
        }
    }

    fn take(&mut self, scan: Scan) {
        if let Some(gap) = scan.gap {
            self.warn_of_missed(gap.end - gap.start);
        }
        for event in scan.events {
            if event.depth > self.subscriptions.call_depth && self.sink.may_loop() {
                tracing::debug!("{} skips an event that is past `limits.call_depth`", self.sink.key());
            } else if !self.stored.progress.is_done(&event) && !self.backlog.add(event) {
                self.warn_of_missed(1);
            }
        }
    }

    /// Once, until the sink has had an event again.
    fn warn_of_missed(&mut self, count: u64) {
        if !std::mem::replace(&mut self.has_missed, true) {
            let key = self.sink.key();
            tracing::warn!(missed = count, "{key} fell behind what is kept, and may have missed events");
        }
    }

    fn note(&mut self, mut due: Due, tried: Tried) {
        let refusal = match tried {
            Tried::Done => {
                self.is_away = false;
                self.has_missed = false;
                return self.backlog.finish(due);
            }
            Tried::Missed => {
                self.warn_of_missed(1);
                return self.backlog.finish(due);
            }
            Tried::Refused(refusal) => refusal,
        };
        let policy = self.subscriptions.shared.retry_policy();
        let now = Instant::now();
        let asked_for = refusal.retry_after.unwrap_or_default();
        let pause = if refusal.kind == RefusalKind::Away {
            if !std::mem::replace(&mut self.is_away, true) && !self.subscriptions.shared.tasks.is_stopping() {
                let key = self.sink.key();
                let why = printable(&refusal.why);
                tracing::warn!("{key} is away, and its events wait: {why}");
            }
            // All its topics wait a little, or a sink with many would be flooded while it is down.
            self.paused_until = self.paused_until.max(now + asked_for.max(policy.pause_after(1) / 10));
            due.waits += 1;
            policy.pause_after(due.waits.min(MAX_WAITS))
        } else {
            due.failures += 1;
            policy.pause_after(due.failures)
        };
        self.backlog.retry_at(now + pause.max(asked_for), due);
    }

    /// A failed write only means that a sink may get repeats.
    async fn store_offset(&mut self) {
        let store = &self.subscriptions.shared.services.store;
        let key = self.sink.key();
        let read = self.reader.position();
        let position = self.backlog.position(read);
        let progress = self.backlog.progress(read);
        let has_moved = self.stored.position != Some(position);
        // Until the reader is back where it was before a restart, the stored progress says more.
        let has_progressed =
            position < read && read >= self.stored.progress.reached && progress != self.stored.progress;
        let storing_position = async { has_moved && store.put_position(&key, position).await.is_ok() };
        let storing_progress = async { has_progressed && store.put_progress(&key, &progress).await.is_ok() };
        let (is_position_stored, is_progress_stored) = tokio::join!(storing_position, storing_progress);
        if is_position_stored {
            self.stored.position = Some(position);
        }
        if is_progress_stored {
            self.stored.progress = progress;
        }
    }
}

async fn try_once(subscriptions: Arc<Subscriptions>, sink: Arc<dyn Sink>, due: Due) -> (Due, Tried) {
    let event = match &due.event.held {
        Held::Stored(offset) => subscriptions.bus.event(*offset).await,
        Held::Live(event) => Ok(Some(event.clone())),
    };
    let tried = match event {
        Ok(Some(event)) => match subscriptions.deliver(&*sink, &event, due.failures).await {
            Ok(()) => Tried::Done,
            Err(refusal) => Tried::Refused(refusal),
        },
        Ok(None) => Tried::Missed,
        Err(error) => Tried::Refused(Error::Store(error).into()),
    };
    (due, tried)
}
