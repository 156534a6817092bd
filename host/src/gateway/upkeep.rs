//! The gateway's own work: starting, sweeping and stopping.

use std::sync::Arc;

use tokio::time::sleep;

use super::Gateway;
use crate::delivery::CallHandler;
use crate::error::{Error, Result};
use crate::model::now_millis;

impl Gateway {
    /// From this call on, a publish waits until every subscriber has an offset. The future runs until
    /// it is dropped.
    pub fn run_subscriptions(&self) -> impl Future<Output = ()> + use<> {
        self.delivery.run_subscriptions()
    }

    /// Starts agents' scheduled tasks. Runs until it is dropped.
    pub async fn run_schedules(self: Arc<Self>) {
        self.delivery.schedules().run().await;
    }

    /// Takes the records of brokers. Runs until it is dropped.
    pub async fn run_brokers(&self, handler: Arc<dyn CallHandler>) {
        self.delivery.run_brokers(handler).await;
    }

    /// Returns once the unfinished tasks are live again, so call it before serving.
    pub async fn recover(&self) -> Result<()> {
        self.services.coordinator.start(&self.tasks).await?;
        self.delivery.recover().await
    }

    /// Runs until it is dropped.
    pub async fn keep_up(self: Arc<Self>) {
        let history = async {
            if let Some(metrics) = &self.services.metrics {
                metrics.keep_history(|name| self.services.directory.named(name).is_some()).await;
            }
        };
        tokio::join!(
            self.sweep_regularly(),
            self.tasks.follow_directory(),
            self.delivery.adopt_orphans(),
            history
        );
    }

    async fn sweep_regularly(&self) {
        let store = &self.services.store;
        // If this or an early sweep fails, the regular sweep logs why.
        let _ = self.delivery.flush_outbox().await;
        loop {
            let mut due = std::pin::pin!(sleep(self.timing.sweep.0));
            loop {
                tokio::select! {
                    biased;
                    () = &mut due => break,
                    () = store.until_grown() => drop(store.sweep(now_millis()).await),
                }
            }
            if let Some(error) = self.sweep(now_millis()).await.into_iter().find_map(Result::err) {
                tracing::warn!("the sweep failed, and will run again: {error}");
            }
        }
    }

    /// Each part runs even if another fails.
    async fn sweep(&self, now: u64) -> Vec<Result<()>> {
        let mut swept = vec![
            self.services.store.sweep(now).await.map_err(Error::from),
            self.delivery.flush_outbox().await,
            self.tasks.sweep().await,
        ];
        if self.services.coordinator.is_leader() {
            swept.push(self.bus.sweep(now).await.map_err(Error::from));
            swept.push(self.services.directory.delete_abandoned_cards().await.map_err(Error::from));
        }
        swept
    }

    /// Why new work can't be stored just now, if it can't.
    pub fn check_writable(&self) -> Result<()> {
        Ok(self.services.store.check()?)
    }

    pub fn is_stopping(&self) -> bool {
        self.tasks.is_stopping()
    }

    /// Refuses new tasks, and waits for the running ones for as long as the settings allow.
    pub async fn drain(&self) {
        self.tasks.drain().await;
    }

    /// Stops every task that is left.
    pub async fn halt(&self) {
        self.tasks.halt().await;
    }

    /// For waits that have no end of their own.
    pub fn unless_halted<T>(&self, wait: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        self.tasks.unless_halted(wait)
    }
}
