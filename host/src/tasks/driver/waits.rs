//! A task's waits, each of which an order or a time limit can cut short.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::{Driver, Stop};
use crate::config::Span;
use crate::error::StoreError;
use crate::model::{ErrorCode, Failure};
use crate::tasks::{Live, Order, Tasks};

/// A sync task that lasts this long is stored, so that lists show it.
const QUICK: Duration = Duration::from_millis(100);

impl Driver {
    /// Waits for `work` as a task that has not started.
    pub(super) fn queued<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = Result<T, Stop>> {
        let wait = self.limits.queue_wait;
        guard(&self.tasks, &self.task, wait.0, move || never_started(wait), work)
    }

    /// Waits for `work` as a task that is running. `slept` says how much of its time doesn't count.
    pub(super) async fn running<T>(
        &self,
        mut work: Pin<&mut impl Future<Output = T>>,
        slept: impl Fn() -> Duration,
    ) -> Result<T, Stop> {
        let limit = self.limits.deadline;
        let late = move || {
            format!("the agent ran for more than {limit}; `limits.deadline` in its settings allows more")
        };
        let mut time_left = limit.0;
        let mut made_up_for = Duration::ZERO;
        loop {
            match guard(&self.tasks, &self.task, time_left, late, work.as_mut()).await {
                Err(Stop::Failed(_)) if slept() > made_up_for => {
                    time_left = slept() - made_up_for;
                    made_up_for += time_left;
                }
                ending => return ending,
            }
        }
    }
}

pub fn never_started(wait: Span) -> String {
    format!(
        "the task waited {wait} without starting; `limits.queue_wait` in the agent's settings allows more"
    )
}

/// Waits for `work` unless an order or the time limit comes first, in which case `work` is dropped.
pub async fn guard<T>(
    tasks: &Tasks,
    task: &Arc<Live>,
    limit: Duration,
    late: impl FnOnce() -> String,
    work: impl Future<Output = T>,
) -> Result<T, Stop> {
    // Lazy, so that work which is ready at once sets no timer.
    let timer = async {
        let mut expired = pin!(sleep(limit));
        if !task.lock().stored && tokio::time::timeout(QUICK, &mut expired).await.is_err() {
            task.store_soon(&tasks.services.store);
        }
        expired.await;
    };
    let mut work = pin!(work);
    let mut timer = pin!(timer);
    loop {
        let order = task.lock().order;
        match order {
            Some(Order::Cancel) => return Err(Stop::Cancelled),
            Some(Order::Halt) => return Err(Stop::Halted),
            Some(Order::Yield) => return Err(StoreError::Conflict.into()),
            None => {}
        }
        tokio::select! {
            biased;
            value = &mut work => return Ok(value),
            () = task.ordered.notified() => {}
            () = &mut timer => return Err(Failure::new(ErrorCode::Deadline, late()).into()),
        }
    }
}
