//! A source's offsets in the consumer group `skep.NAME`.
//!
//! The source's lease gives the topic to one node, so it never joins the group. The offsets are there for
//! Kafka's own tools, and for a gateway that has lost its store.

use anyhow::{Result, bail};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;
use kafka_protocol::messages::{FindCoordinatorRequest, GroupId, OffsetCommitRequest, OffsetFetchRequest};
use parking_lot::Mutex;

use super::cluster::{Cluster, Layout, check};
use super::connection::Address;
use crate::delivery::brokers::Offsets;

pub struct Group {
    pub name: String,
    /// The server that took the last commit.
    coordinator: Mutex<Option<Address>>,
}

impl Group {
    pub fn of_source(source: &str) -> Self {
        Self { name: format!("skep.{source}"), coordinator: Mutex::default() }
    }

    fn id(&self) -> GroupId {
        GroupId(self.name.clone().into())
    }

    async fn find_coordinator(&self, cluster: &Cluster) -> Result<Address> {
        let found = cluster.call_any(&FindCoordinatorRequest::default().with_key(self.id().0)).await?;
        match check(found.error_code) {
            Err(ResponseError::GroupAuthorizationFailed) => {
                bail!("the gateway may not use the consumer group {}; allow it", self.name)
            }
            other => other?,
        }
        Ok(Address::new(&found.host, found.port))
    }

    pub async fn committed(&self, cluster: &Cluster, layout: &Layout) -> Result<Offsets> {
        let topic = OffsetFetchRequestTopic::default()
            .with_name(layout.name.clone())
            .with_partition_indexes(layout.leaders.keys().copied().collect());
        let request = OffsetFetchRequest::default().with_group_id(self.id()).with_topics(Some(vec![topic]));
        let response = cluster.call(&self.find_coordinator(cluster).await?, &request).await?;
        match check(response.error_code) {
            Err(ResponseError::GroupIdNotFound) => return Ok(Offsets::new()),
            other => other?,
        }
        let mut offsets = Offsets::new();
        for partition in response.topics.iter().flat_map(|topic| &topic.partitions) {
            check(partition.error_code)?;
            if partition.committed_offset >= 0 {
                offsets.insert(partition.partition_index, partition.committed_offset);
            }
        }
        Ok(offsets)
    }

    pub async fn commit(&self, cluster: &Cluster, layout: &Layout, offsets: &Offsets) -> Result<()> {
        let known = self.coordinator.lock().take();
        let coordinator = match known {
            Some(coordinator) => coordinator,
            None => self.find_coordinator(cluster).await?,
        };
        let partitions = offsets.iter().map(|(partition, offset)| {
            OffsetCommitRequestPartition::default()
                .with_partition_index(*partition)
                .with_committed_offset(*offset)
        });
        let topic = OffsetCommitRequestTopic::default()
            .with_name(layout.name.clone())
            .with_partitions(partitions.collect());
        let request = OffsetCommitRequest::default().with_group_id(self.id()).with_topics(vec![topic]);
        let response = cluster.call(&coordinator, &request).await?;
        for partition in response.topics.iter().flat_map(|topic| &topic.partitions) {
            check(partition.error_code)?;
        }
        *self.coordinator.lock() = Some(coordinator);
        Ok(())
    }
}
