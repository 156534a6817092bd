//! The gateway's own work: sweeping, following reloads, and stopping.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::live::Order;
use super::{Error, Gateway};
use crate::directory::Agent;
use crate::model::now_millis;

const CHECK: Duration = Duration::from_millis(10);
/// How long halted tasks get to store their last state.
const LAST_WRITES: Duration = Duration::from_secs(5);

impl Gateway {
    /// Runs until it is dropped.
    pub async fn keep_up(self: Arc<Self>) {
        tokio::join!(self.sweep_regularly(), self.follow_reloads(), self.keep_history());
    }

    async fn sweep_regularly(&self) {
        // A failure shows at the first sweep.
        let _ = self.pay_owed_replies().await;
        loop {
            let mut due = std::pin::pin!(sleep(self.timing.sweep.0));
            while tokio::select! { biased; () = &mut due => false, () = self.store.until_grown() => true } {
                // A failure shows at the regular sweep.
                let _ = self.store.sweep(now_millis()).await;
            }
            if let Some(error) = self.sweep(now_millis()).await.into_iter().find_map(Result::err) {
                tracing::warn!("the sweep failed, and will run again: {error}");
            }
        }
    }

    async fn sweep(&self, now: u64) -> Vec<Result<(), Error>> {
        let leads = self.leads();
        self.peers.iter().for_each(|peers| peers.cluster.store.sweeps.store(leads, Ordering::Relaxed));
        let mut swept = vec![self.store.sweep(now).await.map_err(Error::from), self.pay_owed_replies().await];
        if leads {
            swept.extend([
                self.bus.sweep(now).await.map_err(Error::from),
                self.directory.delete_abandoned_cards().await.map_err(Error::from),
                self.sweep_webhooks().await,
                self.streams.resting.sweep().await,
                if self.peers.is_some() {
                    self.sweep_shared_streams().await
                } else {
                    self.streams.sweep().await
                },
            ]);
        }
        swept
    }

    async fn follow_reloads(&self) {
        let mut changes = self.directory.changes();
        while changes.changed().await.is_ok() {
            self.scheduler.refresh(&self.directory);
            self.inboxes.close_unless(|name| matches!(self.directory.named(name), Some(Agent::Remote(..))));
        }
    }

    /// Why new work can't be stored just now, if it can't.
    pub fn check_writable(&self) -> Result<(), Error> {
        Ok(self.store.check()?)
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::SeqCst)
    }

    /// Refuses new tasks, and waits for the running ones for as long as the settings allow.
    pub async fn drain(&self) {
        self.stopping.store(true, Ordering::SeqCst);
        self.tell_peers();
        // Queued tasks that are stored are safer waiting for the next start than starting now.
        if self.store.is_durable() {
            self.scheduler.pause();
        }
        within(self.timing.grace.0, || !self.scheduler.is_busy() && self.inboxes.deliveries.is_empty()).await;
    }

    /// Stops every task that is left.
    pub async fn halt(&self) {
        self.stopping.store(true, Ordering::SeqCst);
        self.scheduler.pause();
        for task in &self.live {
            task.order(Order::Halt);
        }
        within(LAST_WRITES, || self.live.is_empty()).await;
        self.halted.cancel();
        self.leave().await;
    }

    /// For waits that have no end of their own.
    pub fn unless_halted<T>(&self, wait: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        self.halted.run_until_cancelled(wait)
    }
}

async fn within(limit: Duration, done: impl Fn() -> bool) {
    let polled = async {
        while !done() {
            sleep(CHECK).await;
        }
    };
    // Either way, the stop goes on.
    let _ = timeout(limit, polled).await;
}
