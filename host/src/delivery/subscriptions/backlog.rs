//! A sink's events that are read and not done, in a queue for each topic.
//!
//! Only their offsets are held, so a topic that is stuck takes no room from the others.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use tokio::time::Instant;

use super::ready::Ready;
use crate::model::Published;
use crate::store::Progress;

const MAX_TOPICS: usize = 100_000;
/// Events that are not in the log, and so must be held whole.
const MAX_LIVE: usize = 1024;
/// How many topics that lag behind the rest are stored by name.
const MAX_LAGGING: usize = 128;

#[derive(Clone)]
pub struct Pending {
    /// Empty for the gateway's own events.
    pub publisher: Arc<str>,
    pub held: Held,
}

#[derive(Clone)]
pub enum Held {
    Stored(u64),
    Live(Arc<Published>),
}

/// The first event of a topic, when its time has come.
pub struct Due {
    pub topic: Arc<str>,
    pub event: Pending,
    /// The tries that it has used, and how often its sink has been away for it.
    pub failures: usize,
    pub waits: usize,
}

#[derive(Default)]
pub struct Backlog {
    /// The first of each is under way, in `ready` or in `delayed`.
    topics: HashMap<Arc<str>, VecDeque<Pending>>,
    /// The offset of each topic's first event.
    firsts: BTreeSet<(u64, Arc<str>)>,
    ready: Ready,
    delayed: BTreeMap<(Instant, Arc<str>), Due>,
    live: usize,
    count: usize,
}

impl Backlog {
    /// How many events it holds.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn has_room(&self) -> bool {
        self.topics.len() < MAX_TOPICS
    }

    /// Says whether there was room for it.
    pub fn add(&mut self, event: Arc<Published>) -> bool {
        let topic: Arc<str> = event.topic.as_str().into();
        let publisher = event.publisher.as_ref().map(|it| it.id.clone()).unwrap_or_default();
        let held = match event.offset {
            0 if self.live == MAX_LIVE => return false,
            0 => {
                self.live += 1;
                Held::Live(event)
            }
            offset => Held::Stored(offset),
        };
        self.count += 1;
        let pending = Pending { publisher, held };
        let queue = self.topics.entry(topic.clone()).or_default();
        queue.push_back(pending.clone());
        if queue.len() == 1 {
            self.put_first(topic, pending);
        }
        true
    }

    fn put_first(&mut self, topic: Arc<str>, event: Pending) {
        if let Held::Stored(offset) = event.held {
            self.firsts.insert((offset, topic.clone()));
        }
        self.ready.push(Due { topic, event, failures: 0, waits: 0 });
    }

    pub fn next_due(&mut self) -> Option<Due> {
        let now = Instant::now();
        while let Some(delayed) = self.delayed.first_entry().filter(|first| first.key().0 <= now) {
            self.ready.push(delayed.remove());
        }
        self.ready.take()
    }

    pub fn next_wake(&self) -> Option<Instant> {
        self.delayed.keys().next().map(|(time, _)| *time)
    }

    pub fn retry_at(&mut self, time: Instant, due: Due) {
        self.ready.release(&due);
        self.delayed.insert((time, due.topic.clone()), due);
    }

    pub fn finish(&mut self, due: Due) {
        self.ready.release(&due);
        let Due { topic, event, .. } = due;
        match event.held {
            Held::Stored(offset) => drop(self.firsts.remove(&(offset, topic.clone()))),
            Held::Live(_) => self.live -= 1,
        }
        let Some(queue) = self.topics.get_mut(&topic) else { return };
        queue.pop_front();
        self.count -= 1;
        match queue.front().cloned() {
            Some(next) => self.put_first(topic, next),
            None => drop(self.topics.remove(&topic)),
        }
    }

    /// Just before the oldest event that isn't done, for a reader that has come as far as `read`.
    pub fn position(&self, read: u64) -> u64 {
        self.firsts.first().map_or(read, |(oldest, _)| oldest - 1)
    }

    pub fn progress(&self, read: u64) -> Progress {
        let mut firsts = self.firsts.iter();
        let lagging = firsts.by_ref().take(MAX_LAGGING).map(|(offset, topic)| (topic.to_string(), *offset));
        let lagging = lagging.collect();
        Progress { reached: firsts.next().map_or(read, |(unnamed, _)| unnamed - 1), lagging }
    }
}
