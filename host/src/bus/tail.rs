//! The newest events, in memory, and the readers that wait for more.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::sync::oneshot;

use crate::model::topic::Filters;
use crate::model::{Published, Scan};

const MAX_SIZE: usize = 8 << 20;
/// At least this many waiters are added between two prunings.
const MIN_PRUNING_INTERVAL: usize = 1024;
/// How long a reader of a quiet topic may lag behind the log.
pub const CATCH_UP: Duration = Duration::from_secs(5);

pub struct Tail {
    recent: RwLock<Recent>,
    /// Lock order: `waiters`, then `recent`.
    waiters: Mutex<Waiters>,
}

struct Recent {
    /// The offsets for which `events` is complete.
    span: Range<u64>,
    events: VecDeque<Arc<Published>>,
    size: usize,
}

/// Readers that have reached the end. Each is woken with the last offset that it can skip.
#[derive(Default)]
struct Waiters {
    by_filters: HashMap<Filters, Vec<oneshot::Sender<u64>>>,
    /// How many more waiters to add before removing those whose readers have gone.
    until_pruning: usize,
}

impl Tail {
    pub fn new(next: u64) -> Self {
        Self {
            recent: RwLock::new(Recent { span: next..next, events: VecDeque::new(), size: 0 }),
            waiters: Mutex::default(),
        }
    }

    /// The offset after its last event.
    pub fn end(&self) -> u64 {
        self.recent.read().span.end
    }

    pub fn event(&self, offset: u64) -> Option<Arc<Published>> {
        let events = &self.recent.read().events;
        events.get(events.binary_search_by_key(&offset, |event| event.offset).ok()?).cloned()
    }

    /// Adds the log's next events, and forgets those before `first`.
    pub fn extend(&self, events: &[Arc<Published>], first: u64) {
        let mut waiters = self.waiters.lock();
        self.recent.write().extend(events, first);
        waiters.wake(|filters| {
            let first = events.iter().find(|event| filters.iter().any(|filter| filter.matches(&event.topic)));
            first.map(|event| event.offset - 1)
        });
    }

    /// Jumps to `next` without the events before it. Readers get those from the stored log.
    pub fn skip_to(&self, next: u64) {
        let mut waiters = self.waiters.lock();
        let last = self.end() - 1;
        self.recent.write().extend(&[], next);
        waiters.wake(|_| Some(last));
    }

    /// Lets the readers of quiet topics move up to the end.
    pub fn wake_all(&self) {
        let mut waiters = self.waiters.lock();
        let last = self.end() - 1;
        waiters.wake(|_| Some(last));
    }

    /// Waits until the log has gone past `after`. If the next events are no longer in memory, the
    /// error is the offset after which to read the stored log.
    pub async fn read(&self, mut after: u64, filters: &Filters) -> Result<Scan, u64> {
        let woken = {
            let mut waiters = self.waiters.lock();
            let is_caught_up = after + 1 >= self.end();
            if is_caught_up { Some(waiters.add(filters)) } else { None }
        };
        if let Some(woken) = woken {
            after = woken.await.unwrap_or(after).max(after);
        }
        let Recent { span, events, .. } = &*self.recent.read();
        if after + 1 >= span.start { Ok(Scan::over(events, span.start, after, filters)) } else { Err(after) }
    }
}

impl Recent {
    fn extend(&mut self, events: &[Arc<Published>], first: u64) {
        self.size += events.iter().map(|published| published.event.size()).sum::<usize>();
        self.events.extend(events.iter().cloned());
        let end = events.last().map_or(self.span.end.max(first), |last| last.offset + 1);
        self.span = self.span.start.max(first)..end;
        while let Some(oldest) =
            self.events.pop_front_if(|oldest| self.size > MAX_SIZE || oldest.offset < first)
        {
            self.size -= oldest.event.size();
            self.span.start = self.span.start.max(oldest.offset + 1);
        }
    }
}

impl Waiters {
    fn add(&mut self, filters: &Filters) -> oneshot::Receiver<u64> {
        if self.until_pruning == 0 {
            for group in self.by_filters.values_mut() {
                group.retain(|waiter| !waiter.is_closed());
            }
            self.by_filters.retain(|_, group| !group.is_empty());
            self.until_pruning = MIN_PRUNING_INTERVAL + self.by_filters.values().map(Vec::len).sum::<usize>();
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
