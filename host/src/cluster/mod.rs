//! All that a node of a cluster does beyond a lone gateway, behind the `Coordinator` trait.
//!
//! Safety rests on the store's conditional writes alone. Heartbeats only decide who tries, so a wrong
//! guess that a node is dead interrupts its tasks, but never gives one two ends.

mod agent_lists;
mod coordinator;
mod heartbeats;
mod members;
mod message;
mod mirror;
mod nodes;
mod placement;
mod replica;
mod requests;
mod takeover;
mod transport;
mod workers;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};
use std::time::Duration;

use dashmap::DashMap;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use self::agent_lists::CompiledCards;
use self::members::Members;
use self::message::{Notice, Request};
use self::replica::Replica;
use self::transport::{Transport, Unanswered};
use crate::bus::Feed;
use crate::directory::Directory;
use crate::error::{Error, Result};
use crate::executor::worker::Inboxes;
use crate::model::{NodeId, TaskId};
use crate::store::nats::NatsStore;
use crate::tasks::Live;

/// For a reply that takes no more than a write.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// Long enough for another node to take a task over.
const TAKEOVER_TIMEOUT: Duration = Duration::from_secs(25);

pub struct Cluster {
    this: Weak<Self>,
    me: NodeId,
    /// For people: the host and the port.
    name: String,
    store: Arc<NatsStore>,
    directory: Arc<Directory>,
    inboxes: Arc<Inboxes>,
    feed: Arc<Feed>,
    transport: Transport,
    members: Mutex<Members>,
    replica: Replica,
    cards: CompiledCards,
    /// Other nodes' tasks that are being followed from here.
    mirrors: DashMap<TaskId, Weak<Live>>,
    /// A heartbeat is due before its time.
    changed: Notify,
    /// A node may have left tasks behind.
    node_lost: Notify,
    /// Another node may have left deliveries behind.
    orphan_scan: Notify,
    /// As its latest heartbeat said. A node that is stopping takes on no more jobs.
    is_stopping: AtomicBool,
    /// Ends the background work, once this node has left the cluster.
    left: CancellationToken,
}

impl Cluster {
    pub fn new(name: String, store: Arc<NatsStore>, directory: Arc<Directory>, feed: Arc<Feed>) -> Arc<Self> {
        let me = NodeId(TaskId::generate());
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            me,
            name,
            inboxes: directory.inboxes(),
            feed,
            transport: Transport::new(me, store.clone()),
            members: Mutex::new(Members::new(me)),
            replica: Replica::new(store.clone(), directory.clone()),
            cards: CompiledCards::default(),
            mirrors: DashMap::new(),
            changed: Notify::new(),
            node_lost: Notify::new(),
            orphan_scan: Notify::new(),
            is_stopping: AtomicBool::new(false),
            left: CancellationToken::new(),
            store,
            directory,
        })
    }

    /// Runs `work` in the background, until it ends or this node leaves.
    fn spawn<F>(&self, work: impl FnOnce(Arc<Self>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        if let Some(this) = self.this.upgrade() {
            tokio::spawn(self.left.clone().run_until_cancelled_owned(work(this)));
        }
    }

    /// Whether nobody is left to do what `node` was doing.
    fn is_gone(&self, node: Option<NodeId>) -> bool {
        node.is_none_or(|node| self.members.lock().is_dead(node))
    }

    fn broadcast_soon(&self, notice: Notice) {
        self.spawn(async move |cluster| cluster.transport.broadcast(&notice).await);
    }

    async fn ask<T: DeserializeOwned>(&self, node: Option<NodeId>, request: &Request) -> Result<T> {
        let node = node.ok_or(Unanswered::Absent)?;
        self.transport.ask(node, request, REQUEST_TIMEOUT).await.map_err(Error::from)
    }
}
