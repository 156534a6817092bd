//! Everything that is tried again until a receiver has it: events for sinks and subscribed agents,
//! webhooks, responses on topics, scheduled tasks, and the records of brokers.

mod brokers;
mod dead_letters;
mod leased_jobs;
mod outbox;
mod presence;
mod retry;
mod schedules;
mod sinks;
mod sources;
mod subscriptions;
mod webhooks;

use std::sync::Arc;

use arc_swap::ArcSwap;

pub use dead_letters::{DeadLetters, Undelivered};
pub use schedules::{ScheduleStatus, Schedules};
pub use sources::{Call, CallHandler, CallOutcome};
pub use webhooks::Webhooks;

use self::brokers::{Brokers, CHECK_INTERVAL};
use self::outbox::Outbox;
use self::presence::Presence;
use self::sources::Sources;
use self::subscriptions::Subscriptions;
use crate::bus::Bus;
use crate::config::Settings;
use crate::error::Result;
use crate::model::LinkStatus;
use crate::store::STORE_RETRY;
use crate::tasks::{Services, Tasks};

pub struct Delivery {
    shared: Arc<Shared>,
    bus: Arc<dyn Bus>,
    subscriptions: Arc<Subscriptions>,
    dead_letters: Arc<DeadLetters>,
    webhooks: Arc<Webhooks>,
    outbox: Outbox,
    schedules: Schedules,
}

/// What every kind of delivery uses.
struct Shared {
    tasks: Arc<Tasks>,
    services: Services,
    /// As they were last reloaded.
    settings: ArcSwap<Settings>,
    brokers: ArcSwap<Brokers>,
}

impl Shared {
    fn retry_policy(&self) -> retry::Policy {
        let topics = self.settings.load().topics;
        retry::Policy { tries: topics.tries, first_pause: topics.backoff.0 }
    }
}

impl Delivery {
    pub fn new(settings: &Settings, services: Services, tasks: Arc<Tasks>, bus: Arc<dyn Bus>) -> Self {
        let shared = Arc::new(Shared {
            tasks,
            services,
            settings: ArcSwap::from_pointee(settings.clone()),
            brokers: ArcSwap::from_pointee(Brokers::new(settings, &Brokers::default())),
        });
        Self {
            subscriptions: Subscriptions::new(shared.clone(), bus.clone(), settings.limits.call_depth),
            dead_letters: DeadLetters::new(shared.clone(), bus.clone()),
            webhooks: Webhooks::new(shared.clone()),
            outbox: Outbox::new(shared.clone()),
            schedules: Schedules(shared.clone()),
            shared,
            bus,
        }
    }

    pub fn reload(&self, settings: &Settings) {
        self.shared.settings.store(settings.clone().into());
        self.shared.brokers.store(Brokers::new(settings, &self.shared.brokers.load()).into());
    }

    pub fn broker_links(&self) -> Vec<LinkStatus> {
        self.shared.brokers.load().statuses()
    }

    /// Reads the sources, and checks the sinks' brokers. Runs until it is dropped.
    pub async fn run_brokers(&self, handler: Arc<dyn CallHandler>) {
        let check_sinks = async {
            loop {
                self.shared.brokers.load_full().check_sinks().await;
                tokio::time::sleep(CHECK_INTERVAL).await;
            }
        };
        tokio::join!(Sources::new(self.shared.clone(), self.bus.clone(), handler).run(), check_sinks);
    }

    pub fn dead_letters(&self) -> &Arc<DeadLetters> {
        &self.dead_letters
    }

    pub fn schedules(&self) -> &Schedules {
        &self.schedules
    }

    pub fn webhooks(&self) -> &Arc<Webhooks> {
        &self.webhooks
    }

    /// From this call on, a publish waits until every subscriber has an offset. The future runs until
    /// it is dropped.
    pub fn run_subscriptions(&self) -> impl Future<Output = ()> + use<> {
        self.shared.services.publisher.set_subscribed(0);
        let subscriptions = self.subscriptions.clone();
        let presence = Presence::new(self.shared.services.clone());
        async move {
            tokio::join!(subscriptions.run(), presence.run());
        }
    }

    /// Goes on with the webhooks that nobody sends. Call it once the unfinished tasks are live again.
    pub async fn recover(&self) -> Result<()> {
        self.webhooks.recover().await
    }

    /// Publishes the responses that a crash or a failure left in the outbox.
    pub async fn flush_outbox(&self) -> Result<()> {
        self.outbox.flush().await
    }

    /// Takes over what other nodes leave undelivered. Runs until it is dropped.
    pub async fn adopt_orphans(&self) {
        loop {
            self.shared.services.coordinator.until_orphan_scan().await;
            while let Err(error) = tokio::try_join!(self.recover(), self.flush_outbox()) {
                tracing::debug!("can't look for deliveries to take over: {error}");
                tokio::time::sleep(STORE_RETRY).await;
            }
        }
    }
}
