//! Conditional writes. A subject's last message is its current value, and NATS takes a new one only
//! if that is still the one that the writer read.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_nats::header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE;
use tokio::time::Instant;

use super::stream::leaderless;
use super::{Item, NatsStream, Stored, migrate, unavailable};
use crate::model::TaskId;
use crate::store::Result;

/// Tells one write from every other, for a writer whose acknowledgement was lost.
const WRITE: &str = "Skep-Write";

/// How long a message that has been replaced is left for such a writer to find.
pub const KEPT_FOR_WRITERS: Duration = Duration::from_secs(30);

/// What a write follows.
#[derive(Clone, Default)]
pub struct Version {
    /// Of the subject's last message, or 0 if it has none.
    pub position: u64,
    pub pieces: Vec<u64>,
    /// As [`Item::latest_entries`].
    pub entries: Vec<u64>,
}

impl Version {
    fn of(item: &Item, position: u64) -> Self {
        Self { position, pieces: item.pieces(), entries: item.latest_entries() }
    }
}

impl NatsStream {
    /// The subject's last message, without any pieces.
    pub async fn current(&self, subject: &str) -> Result<(Option<Item>, Version)> {
        let item = self.latest(subject).await?;
        let version = item.as_ref().map(|item| Version::of(item, item.position));
        Ok((item, version.unwrap_or_default()))
    }

    /// Stores `item` as the version after `before`. `None` if the subject has changed since that.
    pub async fn replace(&self, before: &Version, item: &Item) -> Result<Option<Version>> {
        let began = Instant::now();
        let write = TaskId::generate().to_string();
        // An item that is being moved may be of format 1, which a migration must not take it for.
        let mut item = item.without_header(migrate::VERSION);
        item.headers.insert(WRITE, write.as_str());
        item.headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, before.position.to_string());

        let was_sent = AtomicBool::new(false);
        let send = || async {
            let is_repeat = was_sent.swap(true, Relaxed);
            match self.stored(self.send(&item).await?).await? {
                Stored::At(position) => Ok(Sent::At(position)),
                Stored::Refused if is_repeat => Ok(Sent::RefusedRepeat),
                Stored::Refused => Ok(Sent::Refused),
                Stored::NotTaken => Err(leaderless()),
            }
        };
        let position = match self.link.retry(send).await? {
            Sent::At(position) => position,
            Sent::Refused => return Ok(None),
            // What refused it may be this write's own first try.
            Sent::RefusedRepeat => match self.next_on(&item.subject, before.position).await? {
                Some(next) if next.header(WRITE) == Some(&write) => next.position,
                Some(_) if began.elapsed() < KEPT_FOR_WRITERS => return Ok(None),
                _ => return Err(unavailable("it is not known whether a write was stored")),
            },
        };
        Ok(Some(Version::of(&item, position)))
    }

    /// For the only version of a subject that nobody else can know of yet. A second copy is harmless.
    pub async fn create(&self, item: &Item) -> Result<()> {
        let send = || async {
            match self.stored(self.send(item).await?).await? {
                Stored::At(_) => Ok(()),
                _ => Err(leaderless()),
            }
        };
        self.link.retry(send).await
    }
}

enum Sent {
    At(u64),
    Refused,
    RefusedRepeat,
}
