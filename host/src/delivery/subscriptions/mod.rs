//! Keeps one consumer running for each sink, and makes a dead letter of an event that it can't take.

mod backlog;
mod consumer;
mod ready;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use self::consumer::Consumer;
use super::Shared;
use super::retry::{Refusal, RefusalKind};
use super::sinks::{self, Sink};
use crate::bus::Bus;
use crate::error::Result;
use crate::model::Published;
use crate::model::text::{printable, shorten};

const LEASE_POLL: Duration = Duration::from_secs(2);

pub struct Subscriptions {
    shared: Arc<Shared>,
    bus: Arc<dyn Bus>,
    call_depth: usize,
}

struct Running {
    version: String,
    _consumer: AbortOnDropHandle<()>,
}

impl Subscriptions {
    pub(super) fn new(shared: Arc<Shared>, bus: Arc<dyn Bus>, call_depth: usize) -> Arc<Self> {
        Arc::new(Self { shared, bus, call_depth })
    }

    /// Follows the agents and the settings. Runs until it is dropped.
    pub async fn run(self: Arc<Self>) {
        let services = &self.shared.services;
        services.directory.ready().await;
        let mut changes = services.directory.changes();
        let mut running = HashMap::new();
        loop {
            let version = *changes.borrow_and_update();
            self.update(&mut running).await;
            services.publisher.set_subscribed(version);
            if changes.changed().await.is_err() {
                return;
            }
        }
    }

    async fn update(self: &Arc<Self>, running: &mut HashMap<String, Running>) {
        let wanted: HashMap<_, _> = sinks::all(&self.shared).map(|sink| (sink.key(), sink)).collect();
        let is_outdated =
            |key: &String, it: &mut Running| wanted.get(key).is_none_or(|sink| sink.version() != it.version);
        let stopped: Vec<_> = running.extract_if(is_outdated).map(|(key, _)| key).collect();
        for key in stopped {
            while self.shared.services.coordinator.release_lease(&key).await.is_err() {
                sleep(LEASE_POLL).await;
            }
        }
        for (key, sink) in wanted {
            if running.contains_key(&key) {
                continue;
            }
            // This stores a new sink's offset, before any publisher is let through.
            drop(Consumer::open(self, &sink).await);
            let version = sink.version();
            let consumer = AbortOnDropHandle::new(tokio::spawn(self.clone().consume(sink)));
            running.insert(key, Running { version, _consumer: consumer });
        }
    }

    /// Each node that has the sink stands by, and the one that holds its lease reads.
    async fn consume(self: Arc<Self>, sink: Arc<dyn Sink>) {
        let coordinator = &self.shared.services.coordinator;
        let key = sink.key();
        let until_holding = async |wanted| {
            while !coordinator.acquire_lease(&key).await.is_ok_and(|holds| holds == wanted) {
                sleep(LEASE_POLL).await;
            }
        };
        loop {
            until_holding(true).await;
            tokio::select! {
                () = Consumer::open(&self, &sink).await.run() => {}
                () = until_holding(false) => {}
            }
        }
    }

    /// Succeeds if the sink is done with the event: it has taken it, or that is now a dead letter.
    async fn deliver(&self, sink: &dyn Sink, event: &Published, failures: usize) -> Result<(), Refusal> {
        // A node that was paused must not go on where another has taken over.
        if !self.shared.services.coordinator.holds_lease(&sink.key()).await? {
            return Err(Refusal::away("another node reads for it"));
        }
        let Err(refusal) = sink.send(event, failures).await else { return Ok(()) };
        let is_last_try = failures + 1 >= self.shared.retry_policy().tries;
        match refusal.kind {
            RefusalKind::Away => Err(refusal),
            RefusalKind::Failed if !is_last_try => Err(refusal),
            // If the dead letter can't be stored, this try is made again.
            _ => self.dead_letter(sink, event, &refusal.why).await.map_err(Refusal::away),
        }
    }

    async fn dead_letter(&self, sink: &dyn Sink, published: &Published, why: &str) -> Result<()> {
        let services = &self.shared.services;
        let topic = format!("skep.dead.{}", sink.name());
        let why = printable(&shorten(why, 500));
        // A sink that fails on dead letters must not make more for ever.
        if published.depth <= self.call_depth {
            let event = published.event.clone().with("subject", &topic);
            let event = event.with("deadtopic", &published.topic).with("deadreason", &why);
            let letter = Published::new(event, published.depth + 1).by(published.publisher.clone());
            services.publisher.publish(letter).await?;
        }
        if let Some(metrics) = &services.metrics {
            metrics.dead_letters.inc();
        }
        tracing::warn!(
            "{} gave up on event {}, so that is now on {topic}: {why}",
            sink.key(),
            published.offset
        );
        Ok(())
    }
}
