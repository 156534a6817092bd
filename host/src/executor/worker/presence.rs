//! A remote agent's card, and when its workers were last heard.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::model::{Card, Registration};

pub struct Remote {
    pub name: Arc<str>,
    pub registration: Arc<Registration>,
    pub card: Arc<Card>,
    /// Absent until the first sign of life since the gateway started.
    heard: Mutex<Option<Instant>>,
    listed: Instant,
    /// The Java client registers a card and never asks for work.
    has_polled: AtomicBool,
}

impl Remote {
    /// It is offline until it is heard.
    pub fn new(registration: Arc<Registration>, card: Card) -> Self {
        Self {
            name: registration.identity.name().into(),
            registration,
            card: card.into(),
            heard: Mutex::new(None),
            listed: Instant::now(),
            has_polled: AtomicBool::new(false),
        }
    }

    pub fn hear(&self) {
        *self.heard.lock() = Some(Instant::now());
    }

    /// Says whether this poll is its first.
    pub fn record_poll(&self) -> bool {
        self.hear();
        !self.has_polled.swap(true, Relaxed)
    }

    /// Notes that another node heard it. Says whether that tells of its first poll.
    pub fn was_heard(&self, ago: Duration, has_polled: bool) -> bool {
        let mut heard = self.heard.lock();
        *heard = (*heard).max(Instant::now().checked_sub(ago));
        has_polled && !self.has_polled.swap(true, Relaxed)
    }

    pub fn last_heard(&self) -> Option<Duration> {
        self.heard.lock().map(|heard| heard.elapsed())
    }

    pub fn has_polled(&self) -> bool {
        self.has_polled.load(Relaxed)
    }

    pub fn was_heard_within(&self, time: Duration) -> bool {
        self.heard.lock().is_some_and(|heard| heard.elapsed() < time)
    }

    pub fn silence(&self) -> Duration {
        self.heard.lock().unwrap_or(self.listed).elapsed()
    }
}
