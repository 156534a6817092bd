//! A task's life: admit, schedule, drive, watch. Every protocol, child task and event comes in through
//! [`Tasks::submit`], so permissions and limits are enforced once.

mod alarms;
mod approvals;
mod arguments;
mod calls;
mod commit;
mod connections;
mod context;
mod coordinator;
mod driver;
mod first_slice;
mod journal;
mod launch;
mod lazy;
mod live;
mod lookup;
mod observe;
mod recover;
mod replication;
mod running;
mod scheduler;
mod shutdown;
mod single_node;
mod streams;
mod submission;
mod submit;
mod table;
mod tokens;
mod versions;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;

use arc_swap::ArcSwap;

pub use arguments::unwrap_message;
pub use commit::Storing;
pub use coordinator::{Coordinator, Node, NodeStatus};
pub use launch::Launch;
pub use live::{Answering, Live, Order};
pub use replication::{LogPosition, LogUpdate, MAX_HOLD};
pub use single_node::SingleNode;
pub use submission::{NewTask, Submission, Target};
pub use watch::{Update, Watch};

use self::alarms::Alarms;
use self::calls::Calls;
use self::connections::Connections;
use self::observe::Observer;
use self::scheduler::Scheduler;
use self::shutdown::Shutdown;
use self::streams::Streams;
use self::submit::KeyLocks;
use self::table::TaskTable;
use self::tokens::Tokens;
use self::versions::Versions;
use crate::access::{Permissions, Router};
use crate::bus::Publisher;
use crate::config::{self, Model, Settings};
use crate::directory::Directory;
use crate::error::Result;
use crate::executor::Slot;
use crate::large::Outgoing;
use crate::metrics::Metrics;
use crate::model::{Load, Published, Record, TaskId, now_millis};
use crate::store::{SharedReads, Store};
use crate::turn::Budget;
use crate::wire::mapping;

/// The rest of the gateway, as tasks use it.
#[derive(Clone)]
pub struct Services {
    pub permissions: Permissions,
    pub router: Arc<Router>,
    pub directory: Arc<Directory>,
    pub store: Arc<dyn Store>,
    pub publisher: Arc<Publisher>,
    pub coordinator: Arc<dyn Coordinator>,
    pub memory: Arc<Budget>,
    pub outgoing: Arc<Outgoing>,
    /// Absent when they are turned off.
    pub metrics: Option<Arc<Metrics>>,
}

pub struct Tasks {
    services: Services,
    timing: config::Tasks,
    call_depth: usize,
    models: ArcSwap<BTreeMap<String, Model>>,
    table: TaskTable,
    large_results: SharedReads<TaskId, Record>,
    scheduler: Arc<Scheduler>,
    streams: Streams,
    key_locks: KeyLocks,
    alarms: Alarms,
    calls: Calls,
    connections: Connections,
    observer: Observer,
    shutdown: Shutdown,
    tokens: Tokens,
    versions: Versions,
}

impl Tasks {
    pub fn new(settings: &Settings, services: Services) -> Arc<Self> {
        Arc::new(Self {
            timing: settings.tasks,
            call_depth: settings.limits.call_depth,
            models: ArcSwap::from_pointee(settings.llm.clone()),
            table: TaskTable::default(),
            large_results: SharedReads::default(),
            scheduler: Scheduler::new(settings.limits, services.memory.clone()),
            streams: Streams::new(services.store.clone()),
            key_locks: KeyLocks::default(),
            alarms: Alarms::default(),
            calls: Calls::default(),
            connections: Connections::default(),
            observer: Observer::new(services.metrics.clone()),
            shutdown: Shutdown::default(),
            tokens: Tokens { store: services.store.clone(), metrics: services.metrics.clone() },
            versions: Versions::new(services.store.clone()),
            services,
        })
    }

    pub fn reload(&self, settings: &Settings) {
        self.models.store(settings.llm.clone().into());
    }

    /// Applies agents' new settings to their queued tasks. Runs until it is dropped.
    pub async fn follow_directory(&self) {
        let mut changes = self.services.directory.changes();
        while changes.changed().await.is_ok() {
            self.scheduler.refresh(&self.services.directory);
        }
    }

    pub async fn sweep(&self) -> Result<()> {
        self.streams.forget_idle();
        if self.services.coordinator.is_leader() {
            self.streams.sweep(self).await?;
            self.sweep_approvals().await?;
            self.tokens.sweep(|id| self.runs(id)).await?;
            self.versions.sweep(now_millis()).await?;
        }
        Ok(())
    }

    /// Publishes a settled task's response on the topic that its request named, and takes it out of
    /// the outbox.
    pub async fn publish_response(&self, record: &Record) -> Result<()> {
        if let Some(topic) = record.reply_topic() {
            let response = mapping::response_event(record).with("subject", topic);
            let published = Published::new(response, record.work.depth).by(Some(record.principal()));
            self.services.publisher.publish(published).await?;
        }
        Ok(self.services.store.remove_from_outbox(record.summary.id).await?)
    }

    /// The keys and header values that models are sent, which no operator is shown.
    pub fn model_secrets(&self) -> Vec<String> {
        self.models.load().values().flat_map(Model::secrets).collect()
    }

    /// Of each agent that has tasks here.
    pub fn loads(&self) -> Vec<(Arc<str>, Load)> {
        self.scheduler.loads()
    }

    /// Below 1, a new task of the agent would start at once.
    pub fn pressure(&self, agent: &str, slot: Slot) -> f32 {
        self.scheduler.pressure(agent, slot)
    }
}
