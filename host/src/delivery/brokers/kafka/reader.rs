//! Reads every partition of one topic, with one fetch under way at each server that leads some.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::{BrokerId, FetchRequest, ListOffsetsRequest};
use parking_lot::Mutex;
use rand::seq::SliceRandom;
use tokio::task::JoinSet;

use super::batches::{Unpacked, origin_of};
use super::cluster::{Cluster, Layout, check};
use super::connection::Address;
use super::explain;
use super::group::Group;
use crate::config;
use crate::delivery::brokers::{Batch, Delivered, Offsets, Position, Reader};

const FETCH_WAIT_MILLIS: i32 = 1000;
const MAX_FETCH_BYTES: i32 = 8 << 20;
const MAX_PARTITION_BYTES: i32 = 512 << 10;
/// The isolation level that holds back open transactions, and lists the aborted ones.
const READ_COMMITTED: i8 = 1;
/// The replica id that marks a request as a consumer's.
const CONSUMER: BrokerId = BrokerId(-1);
/// The timestamps with which `ListOffsets` asks for a partition's first and next offsets.
const EARLIEST: i64 = -2;
const LATEST: i64 = -1;

pub struct KafkaReader {
    topic: Arc<Topic>,
    group: Group,
    fetches: tokio::sync::Mutex<JoinSet<Result<Fetched>>>,
    confirmed: Mutex<Offsets>,
    has_warned_of_group: AtomicBool,
}

struct Topic {
    cluster: Arc<Cluster>,
    layout: Layout,
}

/// What one server gave.
struct Fetched {
    leader: Address,
    records: Vec<Delivered>,
    /// The next offset to fetch in each of its partitions.
    offsets: Offsets,
}

impl Topic {
    async fn offsets_at(&self, time: i64) -> Result<Offsets> {
        let mut offsets = Offsets::new();
        for (leader, partitions) in self.layout.partitions_by_leader() {
            let wanted =
                |number| ListOffsetsPartition::default().with_partition_index(number).with_timestamp(time);
            let topic = ListOffsetsTopic::default()
                .with_name(self.layout.name.clone())
                .with_partitions(partitions.into_iter().map(wanted).collect());
            let request = ListOffsetsRequest::default()
                .with_replica_id(CONSUMER)
                .with_isolation_level(READ_COMMITTED)
                .with_topics(vec![topic]);
            let response = self.cluster.call(leader, &request).await?;
            for partition in response.topics.iter().flat_map(|topic| &topic.partitions) {
                check(partition.error_code)?;
                offsets.insert(partition.partition_index, partition.offset);
            }
        }
        Ok(offsets)
    }

    fn fetch_request(&self, offsets: &Offsets) -> FetchRequest {
        let wanted = |(partition, offset): (&i32, &i64)| {
            FetchPartition::default()
                .with_partition(*partition)
                .with_fetch_offset(*offset)
                .with_partition_max_bytes(MAX_PARTITION_BYTES)
        };
        let mut partitions: Vec<_> = offsets.iter().map(wanted).collect();
        // The first ones can fill a response, so all take turns at being first.
        partitions.shuffle(&mut rand::rng());
        FetchRequest::default()
            .with_max_wait_ms(FETCH_WAIT_MILLIS)
            .with_min_bytes(1)
            .with_max_bytes(MAX_FETCH_BYTES)
            .with_isolation_level(READ_COMMITTED)
            .with_topics(vec![
                FetchTopic::default().with_topic(self.layout.name.clone()).with_partitions(partitions),
            ])
    }

    async fn fetch(self: Arc<Self>, leader: Address, mut offsets: Offsets) -> Result<Fetched> {
        let response = self.cluster.call(&leader, &self.fetch_request(&offsets)).await?;
        check(response.error_code)?;
        let mut unpacked = Unpacked::of_topic(&self.layout.name);
        for data in response.responses.into_iter().flat_map(|topic| topic.partitions) {
            let partition = data.partition_index;
            let offset = offsets.get_mut(&partition).context("it sent a partition that wasn't asked for")?;
            *offset = match check(data.error_code) {
                Err(ResponseError::OffsetOutOfRange) => self.reset_to_earliest(partition, *offset).await?,
                other => other.map(|()| unpacked.add(data, *offset))?,
            };
        }
        Ok(Fetched { leader, records: unpacked.records, offsets })
    }

    /// Kafka's retention can delete records before they are read, and a failure can cut a partition short.
    async fn reset_to_earliest(&self, partition: i32, missing: i64) -> Result<i64> {
        let earliest =
            self.offsets_at(EARLIEST).await?.remove(&partition).context("the partition is gone")?;
        let topic = self.layout.name.as_str();
        tracing::warn!(
            "Kafka no longer has offset {missing} of {topic}/{partition}; reading on from {earliest}"
        );
        Ok(earliest)
    }
}

impl KafkaReader {
    pub async fn open(cluster: Arc<Cluster>, source: &config::Source, from: Position) -> Result<Self> {
        let layout = cluster.describe(&source.from, false).await?;
        let group = Group::of_source(&source.name);
        let is_same_topic = from.topic == layout.identity;
        let known = if is_same_topic { from.offsets } else { group.committed(&cluster, &layout).await? };
        let topic = Arc::new(Topic { cluster, layout });
        let mut offsets = topic.offsets_at(EARLIEST).await?;
        for (partition, offset) in &mut offsets {
            *offset = known.get(partition).copied().unwrap_or(*offset);
        }
        let mut fetches = JoinSet::new();
        for (leader, partitions) in topic.layout.partitions_by_leader() {
            let mut led = offsets.clone();
            led.retain(|partition, _| partitions.contains(partition));
            fetches.spawn(topic.clone().fetch(leader.clone(), led));
        }
        let has_warned_of_group = AtomicBool::new(false);
        Ok(Self { topic, group, fetches: fetches.into(), confirmed: offsets.into(), has_warned_of_group })
    }

    async fn next_batch(&self) -> Result<Batch> {
        let mut fetches = self.fetches.lock().await;
        let fetched = fetches.join_next().await.context("the reader has failed")???;
        // The next records arrive while these are stored.
        fetches.spawn(self.topic.clone().fetch(fetched.leader, fetched.offsets.clone()));
        let mut offsets = self.confirmed.lock().clone();
        offsets.extend(fetched.offsets);
        let position = Position { topic: self.topic.layout.identity.clone(), offsets };
        Ok(Batch { records: fetched.records, position })
    }

    async fn count_waiting(&self) -> Result<u64> {
        let Topic { cluster, layout } = &*self.topic;
        ensure!(
            cluster.describe(&layout.name, false).await? == *layout,
            "the topic's partitions have changed"
        );
        let ends = self.topic.offsets_at(LATEST).await?;
        let confirmed = self.confirmed.lock();
        let behind =
            |(partition, end): (&i32, &i64)| end.saturating_sub(*confirmed.get(partition).unwrap_or(end));
        Ok(ends.iter().map(behind).map(|count| u64::try_from(count).unwrap_or(0)).sum())
    }
}

#[async_trait]
impl Reader for KafkaReader {
    async fn next(&self) -> Result<Batch, String> {
        self.next_batch().await.map_err(explain)
    }

    async fn confirm(&self, batch: &Batch) -> Result<(), String> {
        let offsets = &batch.position.offsets;
        if std::mem::replace(&mut *self.confirmed.lock(), offsets.clone()) == *offsets {
            return Ok(());
        }
        // The gateway has stored the position itself, so reading goes on without the group.
        if let Err(error) = self.group.commit(&self.topic.cluster, &self.topic.layout, offsets).await
            && !self.has_warned_of_group.swap(true, Relaxed)
        {
            tracing::warn!("can't commit to the consumer group {}: {error:#}", self.group.name);
        }
        Ok(())
    }

    async fn lag(&self) -> Result<Option<u64>, String> {
        self.count_waiting().await.map(Some).map_err(explain)
    }

    /// After a crash, a record may be stored though its partition has yet to be read that far again.
    fn may_repeat(&self, id: &str, _: Duration, position: &Position) -> bool {
        let Some((partition, offset)) = origin_of(id, &self.topic.layout.name) else { return false };
        position.offsets.get(&partition).is_some_and(|next| offset >= *next)
    }

    fn keeps_backlog(&self) -> bool {
        true
    }
}
