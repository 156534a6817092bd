//! Takes brokers' records as events and tasks, each once.
//!
//! A batch is stored, then the source's checkpoint, and only then is the broker told. So a crash brings
//! some records again. A task is then found by its idempotency key, and an event in the log.

mod intake;
mod progress;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::RwLock;
use tokio::time::sleep;

use self::intake::Intake;
use self::progress::Progress;
use super::Shared;
use super::brokers::{BrokerSource, CHECK_INTERVAL, Reader};
use super::leased_jobs::{LeasedJobs, until_acquired, until_lost};
use crate::bus::Bus;
use crate::error::Error;
use crate::model::{Caller, Event};
use crate::tasks::Watch;
use crate::wire::jsonrpc::{Request, RpcError};

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

/// Answers a record that is for an agent or the gateway, as `/a2a/rpc` would.
#[async_trait]
pub trait CallHandler: Send + Sync {
    async fn handle(&self, call: Call<'_>) -> CallOutcome;
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub caller: &'a Arc<Caller>,
    pub event: &'a Event,
    /// What the event's data is, if it is JSON-RPC.
    pub request: Option<&'a Request>,
    pub idempotency_key: &'a str,
    /// Where the response goes, unless the call names a topic itself.
    pub reply_topic: Option<&'a str>,
}

pub enum CallOutcome {
    /// It is stored, and will publish its own response.
    Task(Watch),
    /// The gateway answered it, with a response to publish if there is somewhere to.
    Answered(Option<Event>),
    /// It names no agent, and its method is not the gateway's.
    NoTarget,
    Refused(RpcError),
    TryLater(String),
}

pub struct Sources {
    shared: Arc<Shared>,
    bus: Arc<dyn Bus>,
    handler: Arc<dyn CallHandler>,
    /// Read-locked while events are on their way to the log. See [`Progress::load`].
    publishing: Arc<RwLock<()>>,
}

/// Why a source has stopped reading, for a moment.
enum Interruption {
    Broker(String),
    Gateway(Error),
}

impl<E: Into<Error>> From<E> for Interruption {
    fn from(error: E) -> Self {
        Self::Gateway(error.into())
    }
}

impl Sources {
    pub(super) fn new(shared: Arc<Shared>, bus: Arc<dyn Bus>, handler: Arc<dyn CallHandler>) -> Arc<Self> {
        Arc::new(Self { shared, bus, handler, publishing: Arc::default() })
    }

    /// Follows the settings. Runs until it is dropped.
    pub async fn run(self: Arc<Self>) {
        let services = &self.shared.services;
        // An agent that is still loading would be taken for an unknown one.
        services.directory.ready().await;
        let mut changes = services.directory.changes();
        let mut running = LeasedJobs::default();
        loop {
            let brokers = self.shared.brokers.load_full();
            let version_of = |key: &str| {
                let source = brokers.sources.iter().find(|source| source.link.key() == key);
                source.map(|source| source.version.clone())
            };
            running.stop_outdated(&*services.coordinator, version_of).await;
            for source in &brokers.sources {
                if !running.has(&source.link.key()) {
                    running.start(
                        source.link.key(),
                        source.version.clone(),
                        self.clone().stand_by(source.clone()),
                    );
                }
            }
            if changes.changed().await.is_err() {
                return;
            }
        }
    }

    /// Each node that has the source stands by, and the one that holds its lease reads.
    async fn stand_by(self: Arc<Self>, source: Arc<BrokerSource>) {
        let coordinator = &*self.shared.services.coordinator;
        let key = source.link.key();
        loop {
            if !coordinator.acquire_lease(&key).await.unwrap_or(false) {
                source.link.stand_by();
                until_acquired(coordinator, &key).await;
            }
            tokio::select! {
                () = self.keep_reading(&source) => {}
                () = until_lost(coordinator, &key) => {}
            }
        }
    }

    async fn keep_reading(&self, source: &BrokerSource) {
        let intake = Intake::new(self, source);
        loop {
            let Err(interruption) = self.read(source, &intake).await;
            match interruption {
                Interruption::Broker(why) => source.link.note(Err(why)),
                Interruption::Gateway(error) => {
                    source.link.count_error();
                    source.link.set_waiting(Some(&error.to_string()));
                }
            }
            sleep(RECONNECT_PAUSE).await;
        }
    }

    /// Reads from the checkpoint until something fails.
    async fn read(&self, source: &BrokerSource, intake: &Intake<'_>) -> Result<Infallible, Interruption> {
        let position = Progress::position(self, &source.settings).await?;
        let reader = source.broker.read(&source.settings, position).await.map_err(Interruption::Broker)?;
        let progress = Progress::load(self, &source.settings).await?;
        tokio::select! {
            failed = self.take_batches(source, intake, &*reader, &progress) => failed,
            why = follow_lag(source, &*reader) => Err(Interruption::Broker(why)),
        }
    }

    async fn take_batches(
        &self,
        source: &BrokerSource,
        intake: &Intake<'_>,
        reader: &dyn Reader,
        progress: &Progress<'_>,
    ) -> Result<Infallible, Interruption> {
        loop {
            let batch = reader.next().await.map_err(Interruption::Broker)?;
            source.link.note(Ok(()));
            if self.shared.tasks.is_stopping() {
                return Err(Error::Stopping.into());
            }
            intake.take(&batch, progress, reader.keeps_backlog()).await?;
            progress.save(&batch.position, reader).await?;
            reader.confirm(&batch).await.map_err(Interruption::Broker)?;
            source.link.count_records(batch.records.len());
            source.link.set_waiting(None);
        }
    }
}

/// Returns why the broker could not be asked.
async fn follow_lag(source: &BrokerSource, reader: &dyn Reader) -> String {
    loop {
        match reader.lag().await {
            Ok(lag) => source.link.set_lag(lag),
            Err(why) => return why,
        }
        sleep(CHECK_INTERVAL).await;
    }
}
