//! The bus of a single gateway: its store's log, with the newest events also in memory.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::{Bus, Feed, Filters, Receipt, Scan};
use crate::config::Topics;
use crate::model::{Published, now_millis};
use crate::store::{Result, Store, StoreError};

const MAX_BATCH: usize = 1024;
const TAIL_SIZE: usize = 8 << 20;
/// How long a reader of a quiet topic may lag behind the log.
const CATCH_UP: Duration = Duration::from_secs(5);

type Append = (Published, oneshot::Sender<Result<u64>>);

pub struct LocalBus {
    log: Arc<Log>,
    appends: mpsc::Sender<Append>,
    feed: Arc<Feed>,
}

struct Log {
    store: Arc<dyn Store>,
    settings: Topics,
    tail: RwLock<Tail>,
    /// Take it before `tail`.
    waiters: Mutex<Waiters>,
}

struct Tail {
    kept: Range<u64>,
    /// The end of what is kept.
    events: VecDeque<Arc<Published>>,
    size: usize,
}

/// Readers that have reached the end. Each is told the offset up to which nothing is for it.
#[derive(Default)]
struct Waiters {
    by_filters: HashMap<Filters, Vec<oneshot::Sender<u64>>>,
    /// Counts down to the next clearing out of those that have left.
    until_pruning: usize,
}

impl LocalBus {
    pub async fn start(store: Arc<dyn Store>, settings: Topics) -> Result<Arc<dyn Bus>> {
        let tail = Tail { kept: store.expire_events(0).await?, events: VecDeque::new(), size: 0 };
        let log = Arc::new(Log { store, settings, tail: RwLock::new(tail), waiters: Mutex::default() });
        let (appends, queue) = mpsc::channel(MAX_BATCH);
        tokio::spawn(log.clone().write(queue));
        Ok(Arc::new(Self { log, appends, feed: Arc::default() }))
    }
}

impl Log {
    /// The one writer, so that offsets reach readers in order.
    async fn write(self: Arc<Self>, mut queue: mpsc::Receiver<Append>) {
        let (mut batch, mut catch_up) = (Vec::new(), None);
        loop {
            tokio::select! {
                count = queue.recv_many(&mut batch, MAX_BATCH) => {
                    if count == 0 {
                        return;
                    }
                    self.append(std::mem::take(&mut batch)).await;
                    catch_up.get_or_insert_with(|| Instant::now() + CATCH_UP);
                }
                () = tokio::time::sleep_until(catch_up.unwrap_or_else(Instant::now)), if catch_up.is_some() => {
                    catch_up = None;
                    let (mut waiters, last) = (self.waiters.lock(), self.tail.read().kept.end - 1);
                    waiters.wake(|_| Some(last));
                }
            }
        }
    }

    async fn append(&self, batch: Vec<Append>) {
        let (next, time) = (self.tail.read().kept.end, now_millis());
        let (events, replies): (Vec<_>, Vec<_>) = (batch.into_iter().zip(next..))
            .map(|((event, reply), offset)| (Arc::new(Published { offset, time, ..event }), (reply, offset)))
            .unzip();
        let stored = self.store.append_events(events.clone(), self.settings.max_size.0).await;
        if let Ok(kept) = &stored {
            let mut waiters = self.waiters.lock();
            self.tail.write().extend(&events, kept.clone());
            waiters.wake(|filters| {
                let first =
                    events.iter().find(|event| filters.iter().any(|filter| filter.matches(&event.topic)));
                first.map(|event| event.offset - 1)
            });
        }
        for (reply, offset) in replies {
            // The event stands even if its publisher has gone.
            let _ = reply.send(stored.clone().map(|_| offset));
        }
    }
}

impl Tail {
    fn extend(&mut self, events: &[Arc<Published>], kept: Range<u64>) {
        self.size += events.iter().map(|published| published.event.size()).sum::<usize>();
        self.events.extend(events.iter().cloned());
        self.kept = self.kept.start.max(kept.start)..kept.end;
        while let Some(oldest) =
            self.events.pop_front_if(|oldest| self.size > TAIL_SIZE || oldest.offset < kept.start)
        {
            self.size -= oldest.event.size();
        }
    }

    fn first(&self) -> u64 {
        self.kept.end - self.events.len() as u64
    }
}

impl Waiters {
    fn add(&mut self, filters: &Filters) -> oneshot::Receiver<u64> {
        if self.until_pruning == 0 {
            self.by_filters.values_mut().for_each(|group| group.retain(|waiter| !waiter.is_closed()));
            self.by_filters.retain(|_, group| !group.is_empty());
            self.until_pruning = 1024 + self.by_filters.values().map(Vec::len).sum::<usize>();
        }
        self.until_pruning -= 1;
        let (waiter, woken) = oneshot::channel();
        self.by_filters.entry(filters.clone()).or_default().push(waiter);
        woken
    }

    fn wake(&mut self, position: impl Fn(&Filters) -> Option<u64>) {
        self.by_filters.retain(|filters, group| {
            let Some(position) = position(filters) else { return true };
            for waiter in group.drain(..) {
                let _ = waiter.send(position);
            }
            false
        });
    }
}

fn closed<E>(_: E) -> StoreError {
    StoreError::Unavailable("the bus has stopped".into())
}

#[async_trait]
impl Bus for LocalBus {
    async fn publish(&self, event: Published) -> Result<Receipt> {
        let (reply, stored) = oneshot::channel();
        self.appends.send((event, reply)).await.map_err(closed)?;
        Ok(Box::pin(async { stored.await.map_err(closed)? }))
    }

    async fn kept(&self) -> Result<Range<u64>> {
        Ok(self.log.tail.read().kept.clone())
    }

    async fn read(&self, mut after: u64, filters: &Filters) -> Result<Scan> {
        let woken = {
            let mut waiters = self.log.waiters.lock();
            (after + 1 >= self.log.tail.read().kept.end).then(|| waiters.add(filters))
        };
        if let Some(woken) = woken {
            after = woken.await.map_err(closed)?.max(after);
        }
        {
            let tail = self.log.tail.read();
            if after + 1 >= tail.first() {
                return Ok(Scan::over(&tail.events, tail.first(), after, filters));
            }
        }
        self.log.store.scan_events(after, filters.clone()).await
    }

    async fn sweep(&self, now: u64) -> Result<()> {
        let cutoff = now.saturating_sub(self.log.settings.retention.0.as_millis() as u64);
        let first = self.log.store.expire_events(cutoff).await?.start;
        let mut tail = self.log.tail.write();
        let end = tail.kept.end;
        tail.extend(&[], first.min(end)..end);
        Ok(())
    }

    fn feed(&self) -> &Arc<Feed> {
        &self.feed
    }
}
