//! The newest events, in memory, and the readers that wait for more.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::sync::oneshot;

use super::{Filters, Scan};
use crate::model::Published;

const MAX_SIZE: usize = 8 << 20;
/// How long a reader of a quiet topic may lag behind the log.
pub const CATCH_UP: Duration = Duration::from_secs(5);

pub struct Tail {
    recent: RwLock<Recent>,
    /// Take it before `recent`.
    waiters: Mutex<Waiters>,
}

struct Recent {
    /// It has every event of these offsets.
    span: Range<u64>,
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

    /// Goes on from `next`, without having seen the events before it. Readers turn to the log.
    pub fn skip_to(&self, next: u64) {
        let (mut waiters, last) = (self.waiters.lock(), self.end() - 1);
        self.recent.write().extend(&[], next);
        waiters.wake(|_| Some(last));
    }

    /// Lets the readers of quiet topics move up to the end.
    pub fn wake_all(&self) {
        let (mut waiters, last) = (self.waiters.lock(), self.end() - 1);
        waiters.wake(|_| Some(last));
    }

    /// Waits until the log has gone past `after`. The error is where to read the log itself from.
    pub async fn read(&self, mut after: u64, filters: &Filters) -> Result<Scan, u64> {
        let woken = {
            let mut waiters = self.waiters.lock();
            (after + 1 >= self.end()).then(|| waiters.add(filters))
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
