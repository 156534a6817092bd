//! Counts each subscriber's dead letters, and gives them to it again.
//!
//! A letter is sent again on a topic that only its subscriber reads, so it has the usual order and tries,
//! outlives a crash, and reaches no subscriber that took it the first time.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use serde::Serialize;
use tokio::sync::Mutex;

use super::Shared;
use super::sinks::{self, Sink};
use crate::bus::{Bus, Reader};
use crate::error::{Error, Result};
use crate::model::text::quoted;
use crate::model::topic::{DEAD, Filter, Filters, RESENT, Start};
use crate::model::{Caller, Published};
use crate::store::Metadata;

/// The attributes that a dead letter has beyond its event's.
pub const TOPIC: &str = "deadtopic";
pub const REASON: &str = "deadreason";

/// The most letters that are counted for one subscriber. A redelivery is not limited to these.
const MAX_COUNTED: usize = 10_000;

pub struct DeadLetters {
    shared: Arc<Shared>,
    bus: Arc<dyn Bus>,
    /// Updated by each listing, which then has to read only the new part of the log.
    seen: Mutex<Seen>,
    resending: Mutex<()>,
}

#[derive(Default)]
struct Seen {
    offset: u64,
    /// By the subscriber's name, oldest first.
    letters: HashMap<String, VecDeque<Letter>>,
}

struct Letter {
    offset: u64,
    time: u64,
    topic: String,
    reason: String,
}

/// One subscriber's dead letters that have not been sent again.
#[derive(Serialize)]
pub struct Undelivered {
    name: String,
    count: usize,
    /// Of the latest.
    reason: String,
    time: u64,
}

/// The topic on which the sink gets its dead letters again.
fn resent_topic(sink: &dyn Sink) -> String {
    format!("{RESENT}{}", sink.key())
}

/// All that is read for the sink.
pub fn filters_with_resent(sink: &dyn Sink) -> Filters {
    sink.filters().iter().cloned().chain(Filter::try_from(resent_topic(sink))).collect()
}

/// The event as it first was, if this is one that the sink is to get again.
pub fn original(sink: &dyn Sink, resent: &Published) -> Option<Published> {
    if resent.topic.strip_prefix(RESENT)? != sink.key() {
        return None;
    }
    let mut event = resent.event.clone();
    let topic = event.attributes.remove(TOPIC)?;
    event.attributes.insert("subject".into(), topic);
    event.attributes.remove(REASON);
    let original = Published::new(event, resent.depth).by(resent.publisher.clone());
    Some(Published { offset: resent.offset, ..original })
}

impl Letter {
    /// `None` for a source's dead letter, which can't be redelivered. Only those have a depth of 0.
    fn of(published: &Published) -> Option<Self> {
        let Published { offset, time, event, depth, .. } = published;
        let topic = event.get(TOPIC).filter(|_| *depth > 0)?.into_owned();
        Some(Self { offset: *offset, time: *time, topic, reason: event.get(REASON)?.into_owned() })
    }

    /// A subscriber gets nothing from a topic that its settings no longer give it.
    fn is_for(&self, filters: &Filters) -> bool {
        filters.iter().any(|filter| filter.matches(&self.topic))
    }
}

impl DeadLetters {
    pub(super) fn new(shared: Arc<Shared>, bus: Arc<dyn Bus>) -> Arc<Self> {
        Arc::new(Self { shared, bus, seen: Mutex::default(), resending: Mutex::default() })
    }

    /// By each subscriber's key, the offset up to which its letters have been sent again.
    fn resent_up_to(&self) -> Metadata<'_, u64> {
        Metadata::new(&*self.shared.services.store, "redeliveries")
    }

    async fn read(&self, name: &str, after: u64) -> Result<Reader> {
        let filter = Filter::try_from(format!("{DEAD}{name}")).map_err(Error::Invalid)?;
        Ok(Reader::open(&self.bus, [filter].into(), Start::After(after)).await?)
    }

    async fn catch_up(&self, seen: &mut Seen) -> Result<()> {
        let kept = self.bus.kept().await?;
        let mut log = self.read(">", seen.offset).await?;
        while log.position() + 1 < kept.end {
            for published in log.next().await?.events {
                let letters = seen.letters.entry(published.topic[DEAD.len()..].to_owned()).or_default();
                letters.extend(Letter::of(&published));
                letters.drain(..letters.len().saturating_sub(MAX_COUNTED));
            }
            seen.offset = log.position();
        }
        seen.letters.retain(|_, letters| {
            letters.retain(|letter| letter.offset >= kept.start);
            !letters.is_empty()
        });
        Ok(())
    }

    /// In order of name.
    pub async fn list(&self, caller: &Caller) -> Result<Vec<Undelivered>> {
        let mut sinks = Vec::from_iter(sinks::all(&self.shared).filter(|sink| sink.is_managed_by(caller)));
        sinks.sort_by(|one, other| one.name().cmp(other.name()));
        let mut all = Vec::new();
        let mut seen = self.seen.lock().await;
        if !sinks.is_empty() {
            self.catch_up(&mut seen).await?;
        }
        for sink in sinks {
            let Some(letters) = seen.letters.get(sink.name()) else { continue };
            let after = self.resent_up_to().get(&sink.key()).await?.unwrap_or(0);
            let filters = sink.filters();
            let waiting =
                Vec::from_iter(letters.iter().filter(|it| it.offset > after && it.is_for(&filters)));
            all.extend(waiting.last().map(|latest| Undelivered {
                name: sink.name().into(),
                count: waiting.len(),
                reason: latest.reason.clone(),
                time: latest.time,
            }));
        }
        Ok(all)
    }

    /// Returns how many there were, once they are stored for delivery.
    pub async fn redeliver(self: &Arc<Self>, caller: &Caller, name: &str) -> Result<usize> {
        if !caller.may_deploy(name) {
            let rule = "that takes the role `admin`, or owning that agent";
            return Err(Error::Forbidden(format!(
                "{} may not redeliver to {}; {rule}",
                caller.id,
                quoted(name)
            )));
        }
        // An agent and a sink can share a name.
        let is_meant = |sink: &Arc<dyn Sink>| sink.name() == name && sink.is_managed_by(caller);
        let sinks = Vec::from_iter(sinks::all(&self.shared).filter(is_meant));
        if sinks.is_empty() {
            let is_source = self.shared.settings.load().sources.iter().any(|source| source.name == name);
            let rule = match is_source && caller.is_admin() {
                true => "a source's dead letters can only be read, so produce those records again",
                false => "give the name of a sink, or of an agent that has `subscribe` in its settings",
            };
            return Err(Error::UnknownAgent(format!("there is no subscriber {}; {rule}", quoted(name))));
        }
        // It goes on if its caller hangs up, so that its lease is let go.
        let this = self.clone();
        let resending = tokio::spawn(async move {
            let _alone = this.resending.lock().await;
            let mut count = 0;
            for sink in sinks {
                count += this.resend_under_lease(&*sink).await?;
            }
            Ok(count)
        });
        resending.await.map_err(|_| Error::Stopping)?
    }

    async fn resend_under_lease(&self, sink: &dyn Sink) -> Result<usize> {
        let coordinator = &self.shared.services.coordinator;
        let lease = format!("redelivery:{}", sink.key());
        if !coordinator.acquire_lease(&lease).await? {
            return Err(Error::Busy("another node is sending them again".into()));
        }
        let outcome = self.resend(sink).await;
        coordinator.release_lease(&lease).await?;
        outcome
    }

    async fn resend(&self, sink: &dyn Sink) -> Result<usize> {
        let publisher = &self.shared.services.publisher;
        // A letter that fails again meanwhile waits for the next time.
        let last = publisher.last_offset().await?;
        let after = self.resent_up_to().get(&sink.key()).await?.unwrap_or(0);
        let mut log = self.read(sink.name(), after).await?;
        let filters = sink.filters();
        let topic = resent_topic(sink);
        let mut count = 0;
        while log.position() < last {
            let mut letters = log.next().await?.events;
            letters.retain(|it| it.offset <= last && Letter::of(it).is_some_and(|it| it.is_for(&filters)));
            let Some(latest) = letters.last() else { continue };
            let again = |letter: &Arc<Published>| {
                let event = letter.event.clone().with("subject", &topic);
                Published::new(event, letter.depth - 1).by(letter.publisher.clone())
            };
            count += publisher.publish_all(letters.iter().map(again).collect()).await?.len();
            self.resent_up_to().put(&sink.key(), &latest.offset).await?;
        }
        Ok(count)
    }
}
