//! The life of a task. Every protocol comes in through this module, so permissions and limits are
//! enforced here, once.

mod agents;
mod arguments;
mod calls;
mod children;
mod commit;
mod delivery;
mod deploy;
mod driver;
mod error;
mod fair_queue;
mod inbox;
mod launch;
mod live;
mod metrics;
mod notes;
mod observe;
mod peers;
mod permissions;
mod presence;
mod recover;
mod registry;
mod replies;
mod resting;
mod retry;
mod routing;
mod scheduler;
mod story;
mod streams;
mod submission;
mod submit;
mod subscriptions;
mod tasks;
#[cfg(test)]
mod tests;
mod topics;
mod turn;
mod upkeep;
mod watch;
mod webhooks;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arc_swap::ArcSwap;
use dashmap::DashMap;

pub use agents::Listed;
pub use arguments::unwrap_message;
pub use error::{Error, Result};
pub use inbox::Poll;
pub use metrics::{STEP as STATS_STEP, WINDOW as STATS_WINDOW};
pub use submission::{NewTask, Submission, Target};
pub use tasks::Query;
pub use topics::{Subscription, check_publishes};
pub use watch::{Update, Watch};

pub use crate::bus::Start;
pub use crate::directory::{Agent, CardError, DeployError, Upload};
pub use crate::store::Search;

use self::live::Live;
use self::scheduler::Scheduler;
use crate::bus::{Bus, LocalBus};
use crate::cluster::Cluster;
use crate::config::{Auth, Model, Origin, Route, Settings, Sink, Tasks};
use crate::directory::Directory;
use crate::model::{Caller, TaskId};
use crate::sandbox::Budget;
use crate::store::{LocalStore, Store};

/// Where a gateway keeps things, and whom it shares them with.
pub struct Backend {
    pub store: Arc<dyn Store>,
    pub bus: Arc<dyn Bus>,
    pub cluster: Option<Arc<Cluster>>,
}

impl Backend {
    pub async fn alone(store: Arc<dyn LocalStore>, settings: &Settings) -> Result<Self> {
        Ok(Self { bus: LocalBus::start(store.clone(), settings.topics).await?, store, cluster: None })
    }
}

pub struct Gateway {
    pub timing: Tasks,
    /// Absent when they are turned off.
    pub metrics: Option<metrics::Metrics>,
    call_depth: usize,
    rules: ArcSwap<Rules>,
    permissions: permissions::Permissions,
    memory: Arc<Budget>,
    directory: Arc<Directory>,
    store: Arc<dyn Store>,
    bus: Arc<dyn Bus>,
    scheduler: Arc<Scheduler>,
    /// Absent unless it is a node of a cluster.
    peers: Option<Arc<peers::Peers>>,
    calls: calls::Calls,
    /// Tasks that have not ended, or whose end is not stored yet.
    live: DashMap<TaskId, Arc<Live>>,
    keys: submit::Keys,
    inboxes: inbox::Inboxes,
    streams: Arc<streams::Streams>,
    webhooks: webhooks::Webhooks,
    /// The directory's version up to which every subscriber has a stored place.
    subscribed: tokio::sync::watch::Sender<u64>,
    stopping: AtomicBool,
    halted: tokio_util::sync::CancellationToken,
}

/// The settings that may change while the gateway runs.
struct Rules {
    llm: BTreeMap<String, Model>,
    routes: Vec<Route>,
    sinks: Vec<Sink>,
    webhook_origins: Vec<Origin>,
    retry: retry::Policy,
}

impl Rules {
    fn of(settings: &Settings) -> Self {
        Self {
            llm: settings.llm.clone(),
            routes: settings.routes.clone(),
            sinks: settings.sinks.clone(),
            webhook_origins: settings.webhooks.allow.clone(),
            retry: retry::Policy { tries: settings.topics.tries, first_pause: settings.topics.backoff.0 },
        }
    }
}

impl Gateway {
    pub fn open(
        settings: &Settings,
        directory: Arc<Directory>,
        Backend { store, bus, cluster }: Backend,
        memory: Arc<Budget>,
    ) -> Result<Arc<Self>> {
        let metrics = settings.metrics.unwrap_or(true).then(metrics::Metrics::new).transpose();
        let metrics = metrics.map_err(|error| Error::Invalid(error.to_string()))?;
        Ok(Arc::new_cyclic(|gateway| Self {
            timing: settings.tasks,
            metrics,
            call_depth: settings.limits.call_depth,
            rules: ArcSwap::from_pointee(Rules::of(settings)),
            permissions: Default::default(),
            scheduler: Scheduler::new(settings.limits, memory.clone()),
            bus,
            peers: cluster.map(|cluster| peers::Peers::new(gateway.clone(), cluster)),
            calls: Default::default(),
            live: DashMap::new(),
            keys: Default::default(),
            inboxes: Default::default(),
            streams: streams::Streams::new(&store),
            webhooks: webhooks::Webhooks::new(&store),
            subscribed: tokio::sync::watch::Sender::new(u64::MAX),
            stopping: AtomicBool::new(false),
            halted: Default::default(),
            memory,
            directory,
            store,
        }))
    }

    pub fn reload(&self, settings: &Settings) {
        self.rules.store(Rules::of(settings).into());
        self.directory.protect(&settings.files);
        self.directory.note_change();
    }

    /// Until this is given a key or an issuer, every caller is an admin.
    pub fn set_auth(&self, auth: &Auth) {
        self.permissions.set(auth);
    }

    pub fn set_signers(&self, signers: Vec<Arc<str>>) {
        self.permissions.set_signers(signers);
    }

    /// Waits until the caller's key is revoked or its token expires.
    pub async fn until_revoked(&self, caller: &Caller) {
        let _ = self.permissions.guard(caller).allowing(|_| Ok(()), std::future::pending::<()>()).await;
    }
}
