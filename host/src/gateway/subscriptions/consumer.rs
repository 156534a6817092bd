//! Reads one subscriber's events, hands them over in order per topic, and keeps its place.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::Subscriber;
use super::backlog::{Backlog, Due, Held, Progress};
use crate::bus::{Reader, Scan, Start};
use crate::gateway::notes::Notes;
use crate::gateway::retry::{Refusal, RefusalKind};
use crate::gateway::{Error, Gateway, Result};
use crate::model::text::printable;

const STORE_RETRY: Duration = Duration::from_secs(1);
/// A subscriber that is away is looked for at the pause of this many failures, at the slowest.
const MAX_WAITS: usize = 5;

pub struct Consumer {
    gateway: Arc<Gateway>,
    subscriber: Subscriber,
    reader: Reader,
    backlog: Backlog,
    /// Where to read from after a restart, and what to pass over then.
    places: Notes<u64>,
    progress: Notes<Progress>,
    stored_place: Option<u64>,
    stored_progress: Progress,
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
    /// Goes on from the stored place. A new subscriber starts from now.
    pub async fn open(gateway: &Arc<Gateway>, subscriber: &Subscriber) -> Self {
        loop {
            match Self::try_open(gateway, subscriber).await {
                Ok(consumer) => return consumer,
                Err(error) => tracing::warn!("can't read the place of {}: {error}", subscriber.key()),
            }
            sleep(STORE_RETRY).await;
        }
    }

    async fn try_open(gateway: &Arc<Gateway>, subscriber: &Subscriber) -> Result<Self> {
        let key = subscriber.key();
        let (places, progress) =
            (Notes::new(&gateway.store, "places"), Notes::new(&gateway.store, "progress"));
        let (stored_place, stored_progress) = tokio::try_join!(places.get(&key), progress.get(&key))?;
        let (start, end) = (stored_place.map_or(Start::Now, Start::After), gateway.bus.kept().await?.end);
        let mut consumer = Self {
            gateway: gateway.clone(),
            subscriber: subscriber.clone(),
            reader: Reader::open(&gateway.bus, subscriber.filters(), start).await?,
            backlog: Backlog::default(),
            places,
            progress,
            stored_place,
            stored_progress: stored_progress.filter(|it: &Progress| it.reached < end).unwrap_or_default(),
            paused_until: Instant::now(),
            is_away: false,
            has_missed: false,
        };
        if stored_place.is_none() {
            // Another node may just have stored one. If this write fails, the next is soon.
            let place = consumer.reader.position();
            consumer.stored_place = consumer.places.swap(&key, None, Some(&place)).await.ok().map(|_| place);
        }
        Ok(consumer)
    }

    pub async fn run(mut self) {
        let mut tries = JoinSet::new();
        loop {
            let is_paused = Instant::now() < self.paused_until;
            while !is_paused && let Some(due) = self.backlog.next_due() {
                tries.spawn(try_once(self.gateway.clone(), self.subscriber.clone(), due));
            }
            self.store_place().await;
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
            // A sink starts no task, so no loop runs through it.
            if event.depth > self.gateway.call_depth && matches!(self.subscriber, Subscriber::Agent(..)) {
                tracing::debug!("{} skips an event that is past `limits.call_depth`", self.subscriber.key());
            } else if !self.stored_progress.is_done(&event) && !self.backlog.add(event) {
                self.warn_of_missed(1);
            }
        }
    }

    /// Once, until the subscriber has had an event again.
    fn warn_of_missed(&mut self, count: u64) {
        if !std::mem::replace(&mut self.has_missed, true) {
            let key = self.subscriber.key();
            tracing::warn!(missed = count, "{key} fell behind what is kept, and may have missed events");
        }
    }

    fn note(&mut self, mut due: Due, tried: Tried) {
        let refusal = match tried {
            Tried::Done => {
                (self.is_away, self.has_missed) = (false, false);
                return self.backlog.finish(due);
            }
            Tried::Missed => {
                self.warn_of_missed(1);
                return self.backlog.finish(due);
            }
            Tried::Refused(refusal) => refusal,
        };
        let (policy, now) = (self.gateway.rules.load().retry, Instant::now());
        let asked_for = refusal.retry_after.unwrap_or_default();
        let pause = if refusal.kind == RefusalKind::Away {
            if !std::mem::replace(&mut self.is_away, true) && !self.gateway.is_stopping() {
                let (key, why) = (self.subscriber.key(), printable(&refusal.why));
                tracing::warn!("{key} is away, and its events wait: {why}");
            }
            // All its topics wait a little, or a subscriber with many would be flooded while it is down.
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
    async fn store_place(&mut self) {
        let (key, read) = (self.subscriber.key(), self.reader.position());
        let (place, progress) = (self.backlog.place(read), self.backlog.progress(read));
        let has_moved = self.stored_place != Some(place);
        // Until the reader is back where it was before a restart, the stored progress says more.
        let says_more = read >= self.stored_progress.reached && progress != self.stored_progress;
        let (is_place_stored, is_progress_stored) =
            tokio::join!(async { has_moved && self.places.put(&key, &place).await.is_ok() }, async {
                says_more && place < read && self.progress.put(&key, &progress).await.is_ok()
            },);
        if is_place_stored {
            self.stored_place = Some(place);
        }
        if is_progress_stored {
            self.stored_progress = progress;
        }
    }
}

async fn try_once(gateway: Arc<Gateway>, subscriber: Subscriber, due: Due) -> (Due, Tried) {
    let event = match &due.event.held {
        Held::Stored(offset) => gateway.bus.event(*offset).await,
        Held::Live(event) => Ok(Some(event.clone())),
    };
    let tried = match event {
        Ok(Some(event)) => gateway
            .deliver(&subscriber, &event, due.failures)
            .await
            .map_or_else(Tried::Refused, |()| Tried::Done),
        Ok(None) => Tried::Missed,
        Err(error) => Tried::Refused(Error::Store(error).into()),
    };
    (due, tried)
}
