//! Tells the other nodes about this one, and listens to what they tell.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{Stream, StreamExt};
use tokio::time::{sleep, timeout};

use super::Cluster;
use super::members::HEARTBEAT_INTERVAL;
use super::message::{Heartbeat, Notice};
use super::transport::{Incoming, Subscriptions};
use crate::error::Result;
use crate::model::{Digest, NodeId};
use crate::tasks::Tasks;

/// The least time between two heartbeats.
const MIN_INTERVAL: Duration = Duration::from_millis(50);
/// How long a new node listens for the others, which answer its first heartbeat at once.
const DISCOVERY_TIME: Duration = Duration::from_millis(250);

impl Cluster {
    /// Returns once this node knows the others that are up.
    pub(super) async fn join(&self, tasks: &Arc<Tasks>) -> Result<()> {
        let Subscriptions { notices, requests, live_events } = self.transport.subscribe().await?;
        let tasks = tasks.clone();
        let offers = self.inboxes.offers();
        self.spawn(async move |cluster| {
            tokio::join!(
                cluster.send_heartbeats(&tasks),
                cluster.receive_notices(&tasks, notices),
                cluster.serve(&tasks, requests),
                cluster.share_live_events(live_events),
                cluster.share_offers(offers),
                cluster.take_over_regularly(&tasks),
            );
        });
        sleep(DISCOVERY_TIME).await;
        let others: Vec<_> = self.members.lock().peers.keys().copied().collect();
        join_all(others.into_iter().map(|node| self.fetch_agent_list(node))).await;
        Ok(())
    }

    pub(super) fn heartbeat(&self, tasks: &Tasks) -> Heartbeat {
        Heartbeat {
            number: 0,
            name: self.name.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            is_stopping: tasks.is_stopping(),
            is_loading: !self.directory.is_ready(),
            agent_list: self.agent_list_version(),
            loads: tasks.loads().into_iter().collect(),
            waiting: self.inboxes.oldest(),
            heard: self.workers_heard_within(HEARTBEAT_INTERVAL * 3),
            is_listening: self.feed.has_listeners(),
        }
    }

    async fn send_heartbeats(&self, tasks: &Tasks) {
        let mut changes = self.directory.changes();
        loop {
            let heartbeat = self.heartbeat(tasks);
            self.is_stopping.store(heartbeat.is_stopping, Relaxed);
            let number = self.members.lock().number_heartbeat();
            self.transport.broadcast(&Notice::Heartbeat(Heartbeat { number, ..heartbeat })).await;
            sleep(MIN_INTERVAL).await;
            tokio::select! {
                () = self.changed.notified() => {}
                _ = timeout(HEARTBEAT_INTERVAL - MIN_INTERVAL, changes.changed()) => {}
            }
        }
    }

    async fn receive_notices(&self, tasks: &Tasks, mut notices: impl Stream<Item = Incoming> + Unpin) {
        while let Some(incoming) = notices.next().await {
            let Ok((from, notice)) = self.transport.read(&incoming).await else { continue };
            match notice {
                Notice::Heartbeat(heartbeat) if from == self.me => self.receive_echo(heartbeat.number),
                _ if from == self.me => {}
                Notice::Heartbeat(heartbeat) => self.receive_heartbeat(from, heartbeat),
                Notice::Left {} => {
                    self.members.lock().hear_leaving(from);
                    self.on_node_lost();
                }
                Notice::Waiting(offered) => self.note_offer(&offered.agent, from, offered.task),
                Notice::CancelCall { key } => {
                    if let Some(key) = Digest::from_hex(&key) {
                        tasks.cancel_call(key, false);
                    }
                }
            }
        }
    }

    fn receive_echo(&self, number: u64) {
        // Cut off from JetStream, this node may be cut off from the others too.
        let has_lost_node = self.store.link.check().is_ok() && self.members.lock().hear_echo(number);
        if has_lost_node {
            self.on_node_lost();
        }
        self.store.sweeps.store(self.members.lock().is_leader(), Relaxed);
    }

    fn receive_heartbeat(&self, from: NodeId, heartbeat: Heartbeat) {
        self.note_workers_heard(&heartbeat.heard);
        for (agent, task) in &heartbeat.waiting {
            self.note_offer(agent, from, *task);
        }
        let name = heartbeat.name.clone();
        let mut members = self.members.lock();
        if members.hear(from, heartbeat) {
            tracing::info!(node = %from, "the node {name} is in the cluster");
            self.changed.notify_one();
        }
        let peer = members.peers.get(&from);
        if peer.is_some_and(|peer| peer.agent_list.version != peer.heartbeat.agent_list) {
            self.spawn(async move |cluster| cluster.fetch_agent_list(from).await);
        }
        drop(members);
        self.note_listeners();
    }

    fn on_node_lost(&self) {
        self.node_lost.notify_one();
        self.note_listeners();
        self.spawn(async |cluster| cluster.list_agents_of_others().await);
    }

    /// Live events are sent to other nodes only while one of them has a listener.
    fn note_listeners(&self) {
        let is_wanted = self.members.lock().peers.values().any(|peer| peer.heartbeat.is_listening);
        self.feed.is_wanted_elsewhere.store(is_wanted, Relaxed);
    }

    async fn share_live_events(&self, mut theirs: impl Stream<Item = Incoming> + Unpin) {
        let mut ours = self.feed.outward.subscribe();
        loop {
            tokio::select! {
                Some(incoming) = theirs.next() => if let Some(event) = self.transport.live_event(incoming) {
                    self.feed.show(event.into());
                },
                event = ours.recv() => if let Ok(event) = event {
                    self.transport.broadcast_live_event(&event).await;
                },
            }
        }
    }
}
