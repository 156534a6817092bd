//! One subscriber's place on the bus.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use tokio::sync::broadcast::{self, error::RecvError};

use super::{Bus, Filters, Scan};
use crate::model::{Data, Published};
use crate::store::Result;

/// How many live events a listener may be behind, and the data that each may carry.
const FEED_LENGTH: usize = 1024;
const FEED_DATA: usize = 64 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Start {
    #[default]
    Now,
    Earliest,
    After(u64),
}

pub struct Feed {
    sender: broadcast::Sender<Arc<Published>>,
    /// Cheaper to ask than the sender, which takes a lock.
    listeners: AtomicUsize,
    /// This gateway's events, for the listeners on other nodes while there are any.
    pub outward: broadcast::Sender<Arc<Published>>,
    pub is_wanted_elsewhere: AtomicBool,
}

impl Default for Feed {
    fn default() -> Self {
        let (sender, outward) = (broadcast::Sender::new(FEED_LENGTH), broadcast::Sender::new(FEED_LENGTH));
        Self { sender, listeners: AtomicUsize::new(0), outward, is_wanted_elsewhere: AtomicBool::new(false) }
    }
}

impl Feed {
    pub fn has_listeners(&self) -> bool {
        self.listeners.load(Relaxed) > 0
    }

    /// `event` is made only if someone listens.
    pub fn send(&self, event: impl FnOnce() -> Published) {
        let goes_out = self.is_wanted_elsewhere.load(Relaxed);
        if self.has_listeners() || goes_out {
            let mut published = event();
            if published.event.data.bytes().len() > FEED_DATA {
                published.event.data = Data::None;
            }
            let published = Arc::new(published);
            if goes_out {
                let _ = self.outward.send(published.clone());
            }
            self.show(published);
        }
    }

    /// To this gateway's listeners alone.
    pub fn show(&self, published: Arc<Published>) {
        let _ = self.sender.send(published);
    }
}

pub struct Reader {
    bus: Arc<dyn Bus>,
    filters: Filters,
    position: u64,
    /// Its start was in a log that is gone, as after a restart with the memory store.
    is_lost: bool,
    live: Option<broadcast::Receiver<Arc<Published>>>,
}

impl Reader {
    pub async fn open(bus: &Arc<dyn Bus>, filters: Filters, start: Start) -> Result<Self> {
        let (kept, before_all) = (bus.kept().await?, bus.origin() - 1);
        let (position, is_lost) = match start {
            Start::Now => (kept.end - 1, false),
            Start::After(0) => (before_all, false),
            Start::After(offset) if (before_all..kept.end).contains(&offset) => (offset, false),
            Start::After(_) | Start::Earliest => (kept.start - 1, start != Start::Earliest),
        };
        let live = filters.iter().any(|filter| filter.hears_tasks()).then(|| bus.feed().sender.subscribe());
        bus.feed().listeners.fetch_add(usize::from(live.is_some()), Relaxed);
        Ok(Self { bus: bus.clone(), filters, position, is_lost, live })
    }

    /// The last offset that it has passed.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The next step, which may be empty. A gap is empty too where its offsets are unknown.
    /// Dropping the call loses nothing.
    pub async fn next(&mut self) -> Result<Scan> {
        let mut scan = Scan::starting(self.position, 0);
        if std::mem::take(&mut self.is_lost) {
            scan.gap = Some(0..0);
            return Ok(scan);
        }
        // Steps over a long run of other topics are ready at once, and must not hog the thread.
        tokio::task::consume_budget().await;
        let stored = self.bus.read(self.position, &self.filters);
        match &mut self.live {
            None => scan = stored.await?,
            Some(live) => tokio::select! {
                stored = stored => scan = stored?,
                heard = live.recv() => match heard {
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
        self.bus.feed().listeners.fetch_sub(usize::from(self.live.is_some()), Relaxed);
    }
}
