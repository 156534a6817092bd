//! How far a source has come, and which of the records that may come again are in the log already.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Sources;
use crate::bus::Reader;
use crate::config::Source;
use crate::delivery::brokers::{self, Position};
use crate::error::{Error, Result};
use crate::model::Published;
use crate::model::topic::{DEAD, Filter, REPLIES, Start};
use crate::store::Metadata;

/// The attribute that says which record an event was made from.
pub const RECORD: &str = "brokerrecord";

const MAX_REMEMBERED: usize = 100_000;
/// A quiet source stores a new checkpoint once the log has grown by this many events, so that a restart
/// has little of it to look through.
const MAX_UNCHECKED: u64 = 10_000;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Checkpoint {
    position: Position,
    /// An event whose record can come again lies after this offset of the log.
    log_offset: u64,
}

pub struct Progress<'a> {
    sources: &'a Sources,
    name: &'a str,
    stored: Mutex<Checkpoint>,
    recent: Mutex<Recent>,
}

/// The source's latest events.
#[derive(Default)]
struct Recent {
    records: HashSet<Arc<str>>,
    /// Oldest first.
    events: VecDeque<Stored>,
}

struct Stored {
    record: Arc<str>,
    offset: u64,
    at: Instant,
}

impl Recent {
    fn add(&mut self, record: Arc<str>, offset: u64) {
        self.records.insert(record.clone());
        self.events.push_back(Stored { record, offset, at: Instant::now() });
    }

    fn forget_unless(&mut self, may_repeat: impl Fn(&str, Duration) -> bool) {
        while let Some(oldest) = self.events.front()
            && (!may_repeat(&oldest.record, oldest.at.elapsed()) || self.events.len() > MAX_REMEMBERED)
        {
            self.records.remove(&oldest.record);
            self.events.pop_front();
        }
    }
}

fn checkpoints(sources: &Sources) -> Metadata<'_, Checkpoint> {
    Metadata::new(&*sources.shared.services.store, "sources")
}

impl<'a> Progress<'a> {
    pub async fn position(sources: &Sources, source: &Source) -> Result<Position> {
        Ok(checkpoints(sources).get(&source.name).await?.unwrap_or_default().position)
    }

    /// Finds the events that were stored after the checkpoint.
    pub async fn load(sources: &'a Sources, source: &'a Source) -> Result<Self> {
        // An earlier reader that was stopped may still have events on their way.
        drop(sources.publishing.write().await);
        let name = &source.name;
        let last = sources.shared.services.publisher.last_offset().await?;
        let stored = match checkpoints(sources).get(name).await? {
            Some(stored) => stored,
            None => {
                let first = Checkpoint { position: Position::default(), log_offset: last };
                checkpoints(sources).put(name, &first).await?;
                first
            }
        };
        let topics = [">".to_owned(), format!("{DEAD}{name}"), format!("{REPLIES}{name}")];
        let filters = topics.into_iter().map(Filter::try_from).collect::<Result<_, _>>();
        let start = Start::After(stored.log_offset.min(last));
        let mut log = Reader::open(&sources.bus, filters.map_err(Error::Invalid)?, start).await?;
        let own_id = source.caller().id;
        let mut recent = Recent::default();
        while log.position() < last {
            for published in log.next().await?.events {
                let is_own = published.depth == 0 && published.owner() == own_id;
                if let Some(record) = published.event.get(RECORD).filter(|_| is_own) {
                    recent.add(record.into(), published.offset);
                }
            }
        }
        Ok(Self { sources, name, stored: stored.into(), recent: recent.into() })
    }

    pub fn has_event_of(&self, record: &str) -> bool {
        self.recent.lock().records.contains(record)
    }

    /// Stores the events in their order, and remembers which records they came from.
    pub async fn publish(&self, events: Vec<Published>) -> Result<()> {
        let record_of = |it: &Published| Arc::from(it.event.get(RECORD).unwrap_or_default());
        let records: Vec<Arc<str>> = events.iter().map(record_of).collect();
        let publisher = self.sources.shared.services.publisher.clone();
        let in_flight = self.sources.publishing.clone().read_owned().await;
        // In a task of its own, so that the lock is held to the end even if this reader is stopped.
        let publishing = tokio::spawn(async move {
            let _in_flight = in_flight;
            publisher.publish_all(events).await
        });
        let offsets = publishing.await.map_err(|_| Error::Stopping)??;
        let mut recent = self.recent.lock();
        for (record, offset) in records.into_iter().zip(offsets) {
            recent.add(record, offset);
        }
        Ok(())
    }

    /// Call it when all before `position` is stored.
    pub async fn save(&self, position: &Position, broker: &dyn brokers::Reader) -> Result<()> {
        let oldest = {
            let mut recent = self.recent.lock();
            recent.forget_unless(|record, age| broker.may_repeat(record, age, position));
            recent.events.front().map(|oldest| oldest.offset)
        };
        let log_offset = match oldest {
            Some(oldest) => oldest - 1,
            None => self.sources.shared.services.publisher.last_offset().await?,
        };
        let stored = self.stored.lock().clone();
        if stored.position == *position && log_offset.abs_diff(stored.log_offset) < MAX_UNCHECKED {
            return Ok(());
        }
        let next = Checkpoint { position: position.clone(), log_offset };
        checkpoints(self.sources).put(self.name, &next).await?;
        *self.stored.lock() = next;
        Ok(())
    }
}
