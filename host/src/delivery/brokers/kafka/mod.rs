//! Kafka, on the messages of the crate `kafka-protocol`.
//!
//! No pure-Rust client both leaves out aborted transactions and works with servers older than 3.9.

mod batches;
mod cluster;
mod connection;
mod group;
mod reader;
mod request;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use murmur2::{KAFKA_SEED, murmur2};
use parking_lot::Mutex;

use self::cluster::{Cluster, Layout, SERVER_TIMEOUT, check};
use self::reader::KafkaReader;
use super::{Broker, Position, Reader};
use crate::config::{self, EventMode, Size};
use crate::delivery::retry::{Refusal, RefusalKind};
use crate::model::Event;
use crate::wire::record::Record;

/// Well above Kafka's own default of 1 MiB, so that the broker's limit is the one that counts.
const MAX_RECORD: Size = Size(16 << 20);
const ALL_REPLICAS: i16 = -1;

pub struct KafkaBroker {
    cluster: Arc<Cluster>,
    /// Cached for each topic that is produced to. [`Broker::check`] refreshes it.
    layouts: Mutex<HashMap<String, Arc<Layout>>>,
}

fn explain(error: anyhow::Error) -> String {
    format!("{error:#}")
}

/// As Kafka's Java client chooses, so that a key has one partition whoever sends it.
fn partition_of(key: &[u8], partitions: usize) -> usize {
    (murmur2(key, KAFKA_SEED) & 0x7fff_ffff) as usize % partitions
}

impl KafkaBroker {
    pub fn new(settings: config::Kafka) -> Self {
        Self { cluster: Arc::new(Cluster::new(settings)), layouts: Mutex::default() }
    }

    async fn fresh_layout(&self, topic: &str) -> Result<Arc<Layout>> {
        let layout = Arc::new(self.cluster.describe(topic, true).await?);
        self.layouts.lock().insert(topic.into(), layout.clone());
        Ok(layout)
    }

    async fn produce(&self, topic: &str, record: Record) -> Result<()> {
        let known = self.layouts.lock().get(topic).cloned();
        let layout = match known {
            Some(layout) => layout,
            None => self.fresh_layout(topic).await?,
        };
        let index = partition_of(record.key.as_deref().unwrap_or_default(), layout.leaders.len());
        let (partition, leader) = layout.leaders.iter().nth(index).context("the partition is gone")?;
        let data = PartitionProduceData::default()
            .with_index(*partition)
            .with_records(Some(batches::write(record)?));
        let data = TopicProduceData::default().with_name(layout.name.clone()).with_partition_data(vec![data]);
        let request = ProduceRequest::default()
            .with_acks(ALL_REPLICAS)
            .with_timeout_ms(SERVER_TIMEOUT.as_millis().try_into()?)
            .with_topic_data(vec![data]);
        let response = self.cluster.call(leader, &request).await?;
        let outcome = response.responses.iter().flat_map(|topic| &topic.partition_responses).next();
        Ok(check(outcome.context("it said nothing of the record")?.error_code)?)
    }
}

#[async_trait]
impl Broker for KafkaBroker {
    async fn read(&self, source: &config::Source, from: Position) -> Result<Box<dyn Reader>, String> {
        Ok(Box::new(KafkaReader::open(self.cluster.clone(), source, from).await.map_err(explain)?))
    }

    async fn send(&self, topic: &str, event: &Event, mode: EventMode) -> Result<(), Refusal> {
        use ResponseError::{InvalidRecord, MessageTooLarge, RecordListTooLarge};
        let record = Record::of_event(event, mode);
        if record.size() > MAX_RECORD.0 {
            return Err(Refusal::new(
                RefusalKind::Final,
                format!("a record for Kafka may be {MAX_RECORD} at most"),
            ));
        }
        let Err(error) = self.produce(topic, record).await else { return Ok(()) };
        if let Some(InvalidRecord | MessageTooLarge | RecordListTooLarge) = error.downcast_ref() {
            return Err(Refusal::new(RefusalKind::Final, format!("Kafka refused it: {error}")));
        }
        // The partition may have a new leader.
        self.layouts.lock().remove(topic);
        Err(Refusal::away(explain(error)))
    }

    async fn check(&self, topic: &str) -> Result<(), String> {
        self.fresh_layout(topic).await.map(drop).map_err(explain)
    }
}
