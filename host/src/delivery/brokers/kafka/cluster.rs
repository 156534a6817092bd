//! A Kafka cluster: its servers, connections to them, and which one leads each partition.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::future::select_ok;
use kafka_protocol::ResponseError;
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{MetadataRequest, TopicName};
use parking_lot::Mutex;

use super::connection::{Address, Connection};
use super::request::Request;
use crate::config::{self, Span};

/// For one request, with the connection that it may need.
const TIMEOUT: Span = Span::secs(15);
/// How long the server itself may take over a request.
pub const SERVER_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Cluster {
    settings: config::Kafka,
    idle: Mutex<BTreeMap<Address, Vec<Connection>>>,
}

/// A topic's metadata: its partitions and their leaders.
#[derive(PartialEq)]
pub struct Layout {
    pub name: TopicName,
    /// Its name and its id, which tells it from an earlier topic of that name.
    pub identity: String,
    /// By partition.
    pub leaders: BTreeMap<i32, Address>,
}

/// Turns a response's error code into an error.
pub fn check(code: i16) -> Result<(), ResponseError> {
    code.err().map_or(Ok(()), Err)
}

impl Layout {
    pub fn partitions_by_leader(&self) -> BTreeMap<&Address, Vec<i32>> {
        let mut partitions = BTreeMap::<_, Vec<_>>::new();
        for (partition, leader) in &self.leaders {
            partitions.entry(leader).or_default().push(*partition);
        }
        partitions
    }
}

impl Cluster {
    pub fn new(settings: config::Kafka) -> Self {
        Self { settings, idle: Mutex::default() }
    }

    fn take_idle(&self, server: &Address) -> Option<Connection> {
        let mut idle = self.idle.lock();
        let connections = idle.get_mut(server)?;
        connections.retain(|connection| !connection.has_expired());
        connections.pop()
    }

    pub async fn call<R: Request>(&self, server: &Address, request: &R) -> Result<R::Response> {
        let exchange = async {
            let mut connection = match self.take_idle(server) {
                Some(connection) => connection,
                None => Connection::open(&self.settings, server).await?,
            };
            let response = connection.call(request).await?;
            self.idle.lock().entry(server.clone()).or_default().push(connection);
            Ok(response)
        };
        let outcome = tokio::time::timeout(TIMEOUT.0, exchange).await;
        let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("there was no answer within {TIMEOUT}")));
        if outcome.is_err() {
            // The others are most likely broken too.
            self.idle.lock().remove(server);
        }
        outcome.with_context(|| server.0.clone())
    }

    /// Asks all the servers in the settings, so that one that is down delays nothing.
    pub async fn call_any<R: Request>(&self, request: &R) -> Result<R::Response> {
        let servers: Vec<_> = self.settings.servers.iter().cloned().map(Address).collect();
        let connected =
            servers.iter().find(|it| self.idle.lock().get(it).is_some_and(|idle| !idle.is_empty()));
        if let Some(server) = connected
            && let Ok(response) = self.call(server, request).await
        {
            return Ok(response);
        }
        let calls = servers.iter().map(|server| Box::pin(self.call(server, request)));
        Ok(select_ok(calls).await?.0)
    }

    /// With `may_create`, the cluster's own settings say whether a missing topic is made.
    pub async fn describe(&self, topic: &str, may_create: bool) -> Result<Layout> {
        let name = TopicName(topic.to_owned().into());
        let request = MetadataRequest::default()
            .with_topics(Some(vec![MetadataRequestTopic::default().with_name(Some(name.clone()))]))
            .with_allow_auto_topic_creation(may_create);
        let metadata = self.call_any(&request).await?;
        let found = metadata.topics.first().context("it said nothing of the topic")?;
        match check(found.error_code) {
            Err(ResponseError::UnknownTopicOrPartition) => bail!("it has no topic {topic}; create it"),
            Err(ResponseError::TopicAuthorizationFailed) => {
                bail!("the gateway may not use {topic}; allow it")
            }
            other => other?,
        }
        let mut leaders = BTreeMap::new();
        for partition in &found.partitions {
            let number = partition.partition_index;
            let leader = metadata.brokers.iter().find(|server| server.node_id == partition.leader_id);
            let leader = leader.with_context(|| format!("the partition {topic}/{number} has no leader"))?;
            leaders.insert(number, Address::new(&leader.host, leader.port));
        }
        ensure!(!leaders.is_empty(), "the topic {topic} has no partitions yet");
        Ok(Layout { name, identity: format!("{topic}/{}", found.topic_id.simple()), leaders })
    }
}
