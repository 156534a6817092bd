//! Conditional writes. Each item on a subject has a version number, and of those that have the same
//! one, the first in the stream counts. A writer reads back which that is.
//!
//! nats-server 2.9 has conditions of its own, but with replicas they can't be relied on. It checks an
//! expected position before it orders writes, so two can pass; that serves here only to turn most
//! losers away. And a replica that has refused a duplicate or a second creation loses count of that
//! if it is killed, and then numbers messages unlike the others; so neither is ever asked for.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_nats::header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE;
use tokio::time::Instant;

use super::{Item, Shelf, Stored, unavailable};
use crate::model::TaskId;
use crate::store::Result;

const NUMBER: &str = "Skep-Version";
/// A position before which the item has no rival, so that none is searched for there.
const FLOOR: &str = "Skep-Floor";
/// Tells one write from every other.
const WRITE: &str = "Skep-Write";

/// How long an item that no longer counts is left for its writer to read back.
pub const KEPT_FOR_WRITERS: Duration = Duration::from_secs(30);

/// What a write follows.
#[derive(Clone, Default)]
pub struct Version {
    number: u64,
    /// The position of the subject's last item, which may be a loser's, or 0.
    last: u64,
    floor: u64,
    pub pieces: Vec<u64>,
}

impl Version {
    pub fn position(&self) -> u64 {
        self.last
    }
}

impl Item {
    pub fn version(&self) -> u64 {
        self.header(NUMBER).and_then(|number| number.parse().ok()).unwrap_or(1)
    }
}

impl Shelf {
    /// The item that counts, without any pieces.
    pub async fn current(&self, subject: &str) -> Result<(Option<Item>, Version)> {
        let floor = self.floor();
        let Some(last) = self.latest(subject).await? else {
            return Ok((None, Version { floor, ..Version::default() }));
        };
        let (end, mut best) = (last.position, None::<Item>);
        let mut after = last.header(FLOOR).and_then(|floor| floor.parse().ok()).unwrap_or(end);
        while after < end
            && let Some(item) = self.next_on(subject, after).await?
        {
            after = item.position;
            if item.version() > best.as_ref().map_or(last.version().saturating_sub(1), Item::version) {
                best = Some(item);
            }
        }
        let item = best.unwrap_or(last);
        let version = Version { number: item.version(), last: after.max(end), floor, pieces: item.pieces() };
        Ok((Some(item), version))
    }

    /// Stores `item` as the version after `before`. `None` if the subject has changed since that.
    pub async fn replace(&self, before: &Version, item: &Item) -> Result<Option<Version>> {
        let (began, number, write) = (Instant::now(), before.number + 1, TaskId::generate().to_string());
        let floor = if before.last == 0 { before.floor } else { before.last.max(self.floor()) };
        let mut item = item.clone();
        item.headers = item
            .headers
            .iter()
            .filter(|(name, _)| **name != NATS_EXPECTED_LAST_SUBJECT_SEQUENCE)
            .filter_map(|(name, values)| Some((name.clone(), values.first()?.clone())))
            .collect();
        for (name, value) in
            [(NUMBER, number.to_string()), (FLOOR, floor.to_string()), (WRITE, write.clone())]
        {
            item.headers.insert(name, value);
        }
        if before.last > 0 {
            item.headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, before.last.to_string());
        }

        let was_sent = AtomicBool::new(false);
        let send = || async {
            let is_repeat = was_sent.swap(true, Relaxed);
            match self.stored(self.send(&item).await?).await? {
                Stored::Refused => Ok(is_repeat),
                Stored::At(_) => Ok(true),
                Stored::NotTaken => Err(unavailable("the stream has no leader")),
            }
        };
        let (may_be_stored, mut after) = (self.link.persist(send).await?, floor);
        if !may_be_stored {
            return Ok(None);
        }
        let winner = loop {
            match self.next_on(&item.subject, after).await? {
                Some(earlier) if earlier.version() < number => after = earlier.position,
                first => break first,
            }
        };
        match winner {
            Some(winner) if winner.header(WRITE) == Some(&write) => {
                Ok(Some(Version { number, last: winner.position, floor, pieces: item.pieces() }))
            }
            Some(_) if began.elapsed() < KEPT_FOR_WRITERS => Ok(None),
            _ => Err(unavailable("it is not known whether a write was stored")),
        }
    }

    /// For the only version of a subject that nobody else can know of yet. A second copy is harmless.
    pub async fn create(&self, item: &Item) -> Result<()> {
        let send = || async {
            match self.stored(self.send(item).await?).await? {
                Stored::At(_) => Ok(()),
                _ => Err(unavailable("the stream has no leader")),
            }
        };
        self.link.persist(send).await
    }
}
