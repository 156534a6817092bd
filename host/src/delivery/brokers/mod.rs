//! The kinds of broker, one to a file, and the state of each source's and sink's link to its broker.

mod eventmesh;
mod kafka;
mod link;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

pub use link::Link;

use super::retry::Refusal;
use crate::config::{self, EventMode, Settings, SinkTarget};
use crate::model::topic::{Filter, REPLIES};
use crate::model::{Event, LinkRole, LinkStatus};
use crate::wire::record::Record;

/// How often an idle link is checked.
pub const CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// Every error is text that an operator is shown.
#[async_trait]
pub trait Broker: Send + Sync {
    /// Begins to read for `source`, from a position that an earlier reader gave.
    async fn read(&self, source: &config::Source, from: Position) -> Result<Box<dyn Reader>, String>;

    /// Returns once the broker has stored the event.
    async fn send(&self, topic: &str, event: &Event, mode: EventMode) -> Result<(), Refusal>;

    /// Whether an event could be sent to `topic` now.
    async fn check(&self, topic: &str) -> Result<(), String>;
}

#[async_trait]
pub trait Reader: Send + Sync {
    /// Gives an empty batch if nothing comes for a second or so.
    async fn next(&self) -> Result<Batch, String>;

    /// Tells the broker that all of the batch is stored.
    async fn confirm(&self, batch: &Batch) -> Result<(), String>;

    /// How many records the broker has beyond those confirmed, if it tells. After an error, reading
    /// begins anew.
    async fn lag(&self) -> Result<Option<u64>, String>;

    /// Whether the record with this id, which was stored `age` ago, can still be delivered once all
    /// before `position` is confirmed.
    fn may_repeat(&self, id: &str, age: Duration, position: &Position) -> bool;

    /// Whether records can wait at the broker for as long as agents are busy.
    fn keeps_backlog(&self) -> bool;
}

#[derive(Default)]
pub struct Batch {
    pub records: Vec<Delivered>,
    /// Where reading goes on once the records are stored.
    pub position: Position,
}

pub struct Delivered {
    /// The same each time that the record is delivered.
    pub id: String,
    /// Records keep their order within a partition.
    pub partition: i32,
    /// What the broker wants back to confirm it, if its position isn't enough.
    pub receipt: Option<String>,
    pub record: Record,
    /// If this is set, the record holds the broker's bytes as they came.
    pub why_unreadable: Option<String>,
}

/// The next offset in each partition.
type Offsets = BTreeMap<i32, i64>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// The topic's name and id, so that the offsets aren't applied to a recreated topic.
    topic: String,
    offsets: Offsets,
}

/// A broker as one source uses it.
pub struct BrokerSource {
    pub settings: config::Source,
    pub broker: Arc<dyn Broker>,
    pub link: Arc<Link>,
    /// Changes when its settings or its broker's do.
    pub version: String,
}

/// A broker as one sink uses it, or as a source does for its responses.
pub struct BrokerSink {
    pub filter: Filter,
    pub mode: EventMode,
    pub broker: Arc<dyn Broker>,
    pub link: Arc<Link>,
    pub version: String,
}

/// All that the settings say of brokers. Nothing connects until it is used.
#[derive(Default)]
pub struct Brokers {
    /// By name, each with the fingerprint of its settings.
    connections: BTreeMap<String, (String, Arc<dyn Broker>)>,
    pub sources: Vec<Arc<BrokerSource>>,
    pub sinks: Vec<Arc<BrokerSink>>,
}

fn connection(settings: &config::Broker) -> Arc<dyn Broker> {
    match settings.clone() {
        config::Broker::Kafka(kafka) => Arc::new(kafka::KafkaBroker::new(kafka)),
        config::Broker::EventMesh(server) => Arc::new(eventmesh::EventMesh(server)),
    }
}

impl Brokers {
    /// What hasn't changed since `earlier` keeps its connection and its counts.
    pub fn new(settings: &Settings, earlier: &Self) -> Self {
        let mut all = Self::default();
        for (name, broker) in &settings.brokers {
            let fingerprint = broker.fingerprint();
            let kept = earlier.connections.get(name).filter(|(old, _)| *old == fingerprint).cloned();
            all.connections.insert(name.clone(), kept.unwrap_or_else(|| (fingerprint, connection(broker))));
        }
        let link = |role, name: &str, broker: &str, topic: &str| {
            let link = Link::new(role, name, broker, topic);
            earlier.links().find(|old| old.is_same(&link)).cloned().unwrap_or_else(|| link.into())
        };
        for source in &settings.sources {
            let Some((fingerprint, broker)) = all.connections.get(&source.broker).cloned() else { continue };
            let version = format!("{fingerprint} {source:?}");
            let replies = Filter::try_from(format!("{REPLIES}{}", source.name));
            if let (Some(to), Ok(filter)) = (&source.reply_to, replies) {
                all.sinks.push(Arc::new(BrokerSink {
                    filter,
                    mode: EventMode::Structured,
                    broker: broker.clone(),
                    link: link(LinkRole::Replies, &source.name, &source.broker, to),
                    version: version.clone(),
                }));
            }
            let link = link(LinkRole::Source, &source.name, &source.broker, &source.from);
            all.sources.push(Arc::new(BrokerSource { settings: source.clone(), broker, link, version }));
        }
        for sink in &settings.sinks {
            let SinkTarget::Broker { broker: name, to } = &sink.target else { continue };
            let Some((fingerprint, broker)) = all.connections.get(name).cloned() else { continue };
            all.sinks.push(Arc::new(BrokerSink {
                filter: sink.topic.clone(),
                mode: sink.mode,
                broker,
                link: link(LinkRole::Sink, &sink.name, name, to),
                version: format!("{fingerprint} {sink:?}"),
            }));
        }
        all
    }

    fn links(&self) -> impl Iterator<Item = &Arc<Link>> {
        self.sources.iter().map(|source| &source.link).chain(self.sinks.iter().map(|sink| &sink.link))
    }

    pub fn statuses(&self) -> Vec<LinkStatus> {
        self.links().map(|link| link.status()).collect()
    }

    /// A sink that has nothing to send would otherwise never learn that its broker is away.
    pub async fn check_sinks(&self) {
        let check = async |sink: &Arc<BrokerSink>| sink.link.note(sink.broker.check(&sink.link.topic).await);
        join_all(self.sinks.iter().map(check)).await;
    }
}
