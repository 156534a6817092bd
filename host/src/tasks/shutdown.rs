//! Stopping: first new tasks are refused while the running ones finish, and then the rest are halted.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::table::Found;
use super::{Order, Tasks};

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How long halted tasks get to store their last state.
const LAST_WRITES: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Shutdown {
    is_stopping: AtomicBool,
    is_halting: AtomicBool,
    halted: CancellationToken,
}

impl Tasks {
    pub fn is_stopping(&self) -> bool {
        self.shutdown.is_stopping.load(SeqCst)
    }

    pub(super) fn is_halting(&self) -> bool {
        self.shutdown.is_halting.load(SeqCst)
    }

    /// Refuses new tasks, and waits for the running ones for as long as the settings allow.
    pub async fn drain(&self) {
        self.shutdown.is_stopping.store(true, SeqCst);
        self.services.coordinator.notify_changed();
        // Queued tasks that are stored are safer waiting for the next start than starting now.
        if self.services.store.is_durable() {
            self.scheduler.pause();
        }
        within(self.timing.grace.0, || !self.scheduler.is_busy() && !self.has_running_turn()).await;
    }

    /// The scheduler doesn't know of turns that need no slot.
    fn has_running_turn(&self) -> bool {
        self.table.any_live(|task| task.lock().record.work.running)
    }

    /// Stops every task that is left.
    pub async fn halt(&self) {
        self.shutdown.is_stopping.store(true, SeqCst);
        self.shutdown.is_halting.store(true, SeqCst);
        self.scheduler.pause();
        for (_, found) in self.table.all() {
            if let Found::Live(task) = found {
                task.order(Order::Halt);
            }
        }
        within(LAST_WRITES, || !self.table.any_live(|_| true)).await;
        self.shutdown.halted.cancel();
        self.services.coordinator.leave().await;
    }

    /// For waits that have no end of their own.
    pub fn unless_halted<T>(&self, wait: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        self.shutdown.halted.run_until_cancelled(wait)
    }
}

async fn within(limit: Duration, is_done: impl Fn() -> bool) {
    let polled = async {
        while !is_done() {
            sleep(POLL_INTERVAL).await;
        }
    };
    // Either way, the stop goes on.
    let _ = timeout(limit, polled).await;
}
