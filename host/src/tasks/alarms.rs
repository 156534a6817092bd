//! Wakes dormant tasks at their deadlines. One timer serves them all, since a timer for each would take
//! more memory than the rest of what they keep.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::Tasks;
use crate::model::TaskId;
use crate::store::STORE_RETRY;

/// A longer wait would overflow the clock. Its task wakes early, and finds that it must wait on.
const MAX_WAIT: Duration = Duration::from_secs(365 * 86_400);

#[derive(Default)]
pub struct Alarms {
    queue: Arc<Queue>,
    /// Started with the first alarm.
    ringing: OnceLock<AbortOnDropHandle<()>>,
}

#[derive(Default)]
struct Queue {
    by_time: Mutex<BTreeSet<(Instant, TaskId)>>,
    has_new_first: Notify,
}

/// To drop it is to cancel it.
pub struct Alarm {
    queue: Arc<Queue>,
    key: (Instant, TaskId),
}

impl Alarms {
    pub fn set(&self, tasks: &Arc<Tasks>, id: TaskId, wait: Duration) -> Alarm {
        let queue = self.queue.clone();
        self.ringing
            .get_or_init(|| AbortOnDropHandle::new(tokio::spawn(ring(queue.clone(), Arc::downgrade(tasks)))));
        let key = (Instant::now() + wait.min(MAX_WAIT), id);
        let mut by_time = self.queue.by_time.lock();
        by_time.insert(key);
        if by_time.first() == Some(&key) {
            queue.has_new_first.notify_one();
        }
        Alarm { queue, key }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.queue.by_time.lock().remove(&self.key);
    }
}

async fn ring(queue: Arc<Queue>, tasks: Weak<Tasks>) {
    loop {
        let first = queue.by_time.lock().first().copied();
        match first {
            None => queue.has_new_first.notified().await,
            Some((time, _)) if time > Instant::now() => {
                let _ = timeout_at(time, queue.has_new_first.notified()).await;
            }
            Some(key) => {
                let Some(tasks) = tasks.upgrade() else { return };
                queue.by_time.lock().remove(&key);
                tokio::spawn(wake(tasks, key.1));
                tokio::task::consume_budget().await;
            }
        }
    }
}

/// The task's new driver finds that its time is up.
async fn wake(tasks: Arc<Tasks>, id: TaskId) {
    while tasks.own(id).await.is_err() {
        sleep(STORE_RETRY).await;
    }
}
