//! The bus of a single gateway: its store's log, with the newest events also in memory.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use async_trait::async_trait;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::tail::{CATCH_UP, Tail};
use super::{Append, Bus, Feed, Filters, MAX_BATCH, Receipt, Scan, enqueue};
use crate::config::Topics;
use crate::model::{Published, now_millis};
use crate::store::{EventStore, Result};

/// Groups of events are combined into one write until it has this many bytes, since a large write holds
/// up every other write to the store.
const TARGET_WRITE_SIZE: usize = 1 << 20;

pub struct LocalBus {
    log: Arc<Log>,
    appends: mpsc::Sender<Vec<Append>>,
    feed: Arc<Feed>,
}

struct Log {
    store: Arc<dyn EventStore>,
    settings: Topics,
    origin: u64,
    first_kept: AtomicU64,
    tail: Tail,
}

impl LocalBus {
    pub async fn start(store: Arc<dyn EventStore>, settings: Topics) -> Result<Arc<dyn Bus>> {
        let kept = store.expire_events(0).await?;
        let origin = store.origin().await?;
        let tail = Tail::new(kept.end);
        let log = Arc::new(Log { store, settings, origin, first_kept: kept.start.into(), tail });
        let (appends, queue) = mpsc::channel(MAX_BATCH);
        tokio::spawn(log.clone().write(queue));
        Ok(Arc::new(Self { log, appends, feed: Arc::default() }))
    }
}

impl Log {
    /// The one writer, so that offsets reach readers in order.
    async fn write(self: Arc<Self>, mut queue: mpsc::Receiver<Vec<Append>>) {
        let mut batch = Vec::new();
        // When to wake the readers of quiet topics, so that they advance past the new events.
        let mut catch_up = None;
        loop {
            tokio::select! {
                count = queue.recv_many(&mut batch, MAX_BATCH) => {
                    if count == 0 {
                        return;
                    }
                    self.append_groups(batch.drain(..)).await;
                    catch_up.get_or_insert_with(|| Instant::now() + CATCH_UP);
                }
                () = tokio::time::sleep_until(catch_up.unwrap_or_else(Instant::now)), if catch_up.is_some() => {
                    catch_up = None;
                    self.tail.wake_all();
                }
            }
        }
    }

    /// A group is never split, but large ones get a write each.
    async fn append_groups(&self, groups: impl Iterator<Item = Vec<Append>>) {
        let mut together = Vec::new();
        let mut size = 0;
        for group in groups {
            size += group.iter().map(|(published, _)| published.event.size()).sum::<usize>();
            together.extend(group);
            if size >= TARGET_WRITE_SIZE {
                self.append(std::mem::take(&mut together)).await;
                size = 0;
            }
        }
        if !together.is_empty() {
            self.append(together).await;
        }
    }

    async fn append(&self, batch: Vec<Append>) {
        let next = self.tail.end();
        let time = now_millis();
        let mut events = Vec::with_capacity(batch.len());
        let mut replies = Vec::with_capacity(batch.len());
        for ((event, reply), offset) in batch.into_iter().zip(next..) {
            events.push(Arc::new(Published { offset, time, ..event }));
            replies.push((reply, offset));
        }
        let stored = self.store.append_events(events.clone(), self.settings.max_size.0).await;
        if let Ok(kept) = &stored {
            self.keep(&events, kept.start);
        }
        for (reply, offset) in replies {
            // The event stands even if its publisher has gone.
            let _ = reply.send(stored.clone().map(|_| offset));
        }
    }

    fn keep(&self, events: &[Arc<Published>], first: u64) {
        self.tail.extend(events, first);
        self.first_kept.fetch_max(first, Relaxed);
    }
}

#[async_trait]
impl Bus for LocalBus {
    async fn publish_all(&self, events: Vec<Published>) -> Result<Vec<Receipt>> {
        enqueue(&self.appends, events).await
    }

    fn origin(&self) -> u64 {
        self.log.origin
    }

    async fn event(&self, offset: u64) -> Result<Option<Arc<Published>>> {
        match self.log.tail.event(offset) {
            None => self.log.store.event(offset).await,
            recent => Ok(recent),
        }
    }

    async fn kept(&self) -> Result<Range<u64>> {
        Ok(self.log.first_kept.load(Relaxed)..self.log.tail.end())
    }

    async fn read(&self, after: u64, filters: &Filters) -> Result<Scan> {
        match self.log.tail.read(after, filters).await {
            Ok(scan) => Ok(scan),
            Err(after) => self.log.store.scan_events(after, filters.clone()).await,
        }
    }

    async fn sweep(&self, now: u64) -> Result<()> {
        let first = self.log.store.expire_events(self.log.settings.cutoff(now)).await?.start;
        self.log.keep(&[], first.min(self.log.tail.end()));
        Ok(())
    }

    fn feed(&self) -> &Arc<Feed> {
        &self.feed
    }
}
