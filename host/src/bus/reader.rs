//! One subscriber's offset in the log, and the live events that are not stored.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use tokio::sync::broadcast::{self, error::RecvError};

use super::Bus;
use crate::model::Scan;
use crate::model::topic::Filters;
use crate::model::topic::Start;
use crate::model::{Data, Published};
use crate::store::Result;

/// How many live events a listener may be behind, and the data that each may carry.
const FEED_CAPACITY: usize = 1024;
const MAX_FEED_DATA: usize = 64 << 10;

pub struct Feed {
    sender: broadcast::Sender<Arc<Published>>,
    /// Counted here because the sender's `receiver_count` takes a lock.
    listeners: AtomicUsize,
    /// This gateway's events, for the listeners on other nodes while there are any.
    pub outward: broadcast::Sender<Arc<Published>>,
    pub is_wanted_elsewhere: AtomicBool,
}

impl Default for Feed {
    fn default() -> Self {
        Self {
            sender: broadcast::Sender::new(FEED_CAPACITY),
            listeners: AtomicUsize::new(0),
            outward: broadcast::Sender::new(FEED_CAPACITY),
            is_wanted_elsewhere: AtomicBool::new(false),
        }
    }
}

impl Feed {
    pub fn has_listeners(&self) -> bool {
        self.listeners.load(Relaxed) > 0
    }

    /// Whether anyone listens, here or on another node.
    pub fn has_audience(&self) -> bool {
        self.has_listeners() || self.is_wanted_elsewhere.load(Relaxed)
    }

    /// `event` is made only if someone listens.
    pub fn send(&self, event: impl FnOnce() -> Published) {
        if self.has_audience() {
            let mut published = event();
            if published.event.data.bytes().len() > MAX_FEED_DATA {
                published.event.data = Data::None;
            }
            let published = Arc::new(published);
            if self.is_wanted_elsewhere.load(Relaxed) {
                let _ = self.outward.send(published.clone());
            }
            self.show(published);
        }
    }

    /// Sends to this gateway's listeners alone.
    pub fn show(&self, published: Arc<Published>) {
        let _ = self.sender.send(published);
    }
}

pub struct Reader {
    bus: Arc<dyn Bus>,
    filters: Filters,
    position: u64,
    /// Its start was in a log that is gone, as after a restart with the memory store.
    has_lost_start: bool,
    live: Option<broadcast::Receiver<Arc<Published>>>,
}

impl Reader {
    pub async fn open(bus: &Arc<dyn Bus>, filters: Filters, start: Start) -> Result<Self> {
        let kept = bus.kept().await?;
        let before_all = bus.origin() - 1;
        let (position, has_lost_start) = match start {
            Start::Now => (kept.end - 1, false),
            Start::Earliest => (kept.start - 1, false),
            Start::After(0) => (before_all, false),
            Start::After(offset) if (before_all..kept.end).contains(&offset) => (offset, false),
            Start::After(_) => (kept.start - 1, true),
        };
        let mut live = None;
        if filters.iter().any(|filter| filter.matches_task_topics()) {
            live = Some(bus.feed().sender.subscribe());
            bus.feed().listeners.fetch_add(1, Relaxed);
        }
        Ok(Self { bus: bus.clone(), filters, position, has_lost_start, live })
    }

    /// The last offset that it has passed.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The next batch of events, which may be empty. A gap whose offsets are unknown is `0..0`.
    /// Cancel-safe.
    pub async fn next(&mut self) -> Result<Scan> {
        let mut scan = Scan::starting(self.position, 0);
        if self.has_lost_start {
            self.has_lost_start = false;
            scan.gap = Some(0..0);
            return Ok(scan);
        }
        // Reads that skip a long run of other topics never wait, so yield rather than hog the thread.
        tokio::task::consume_budget().await;
        let stored = self.bus.read(self.position, &self.filters);
        match &mut self.live {
            None => scan = stored.await?,
            Some(live) => tokio::select! {
                stored = stored => scan = stored?,
                received = live.recv() => match received {
                    Ok(event) if self.filters.iter().any(|filter| filter.matches(&event.topic)) => scan.events.push(event),
                    Err(RecvError::Lagged(_)) => scan.gap = Some(0..0),
                    _ => {}
                },
            },
        }
        self.position = scan.reached;
        Ok(scan)
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if self.live.is_some() {
            self.bus.feed().listeners.fetch_sub(1, Relaxed);
        }
    }
}
