//! Keeps one consumer running for each sink, and makes a dead letter of an event that it can't take.

mod backlog;
mod consumer;
mod ready;

use std::collections::HashMap;
use std::sync::Arc;

use self::consumer::Consumer;
use super::leased_jobs::{LeasedJobs, until_acquired, until_lost};
use super::retry::{Refusal, RefusalKind, one_line};
use super::sinks::{self, Sink};
use super::{Shared, dead_letters};
use crate::bus::Bus;
use crate::error::Result;
use crate::model::Published;
use crate::model::topic::DEAD;

pub struct Subscriptions {
    shared: Arc<Shared>,
    bus: Arc<dyn Bus>,
    call_depth: usize,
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
        let mut running = LeasedJobs::default();
        loop {
            let version = *changes.borrow_and_update();
            self.update(&mut running).await;
            services.publisher.set_subscribed(version);
            if changes.changed().await.is_err() {
                return;
            }
        }
    }

    async fn update(self: &Arc<Self>, running: &mut LeasedJobs) {
        let wanted: HashMap<_, _> = sinks::all(&self.shared).map(|sink| (sink.key(), sink)).collect();
        let coordinator = &*self.shared.services.coordinator;
        running.stop_outdated(coordinator, |key| Some(wanted.get(key)?.version())).await;
        for (key, sink) in wanted {
            if running.has(&key) {
                continue;
            }
            // This stores a new sink's offset, before any publisher is let through.
            drop(Consumer::open(self, &sink).await);
            running.start(key, sink.version(), self.clone().consume(sink));
        }
    }

    /// Each node that has the sink stands by, and the one that holds its lease reads.
    async fn consume(self: Arc<Self>, sink: Arc<dyn Sink>) {
        let coordinator = &*self.shared.services.coordinator;
        let key = sink.key();
        loop {
            until_acquired(coordinator, &key).await;
            tokio::select! {
                () = Consumer::open(&self, &sink).await.run() => {}
                () = until_lost(coordinator, &key) => {}
            }
        }
    }

    /// Succeeds if the sink is done with the event: it has taken it, or that is now a dead letter.
    async fn deliver(&self, sink: &dyn Sink, event: &Published, failures: usize) -> Result<(), Refusal> {
        // A node that was paused must not go on where another has taken over.
        if !self.shared.services.coordinator.holds_lease(&sink.key()).await? {
            return Err(Refusal::away("another node reads for it"));
        }
        let original = dead_letters::original(sink, event);
        let event = original.as_ref().unwrap_or(event);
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
        let topic = format!("{DEAD}{}", sink.name());
        let why = one_line(why);
        // A sink that fails on dead letters must not make more for ever.
        if published.depth <= self.call_depth {
            let event = published.event.clone().with("subject", &topic);
            let event = event.with(dead_letters::TOPIC, &published.topic).with(dead_letters::REASON, &why);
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
