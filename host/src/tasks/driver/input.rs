//! A task's question, and the wait for its answer.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::waits::guard;
use super::{Driver, Stop};
use crate::error::{self, Error, StoreError};
use crate::model::{Author, Message, Part, Step, TaskId, now_millis};
use crate::tasks::table::Deadline;
use crate::tasks::{Answering, Tasks, Watch};
use crate::wire::mapping;

/// How long a task waits before it tries to leave memory. A quick answer then needs no read.
const FIRST_IDLE_CHECK: Duration = Duration::from_secs(1);
/// While someone watches the task, it tries less and less often.
const SLOWEST_IDLE_CHECK: Duration = Duration::from_secs(30);
const STORE_RETRY: Duration = Duration::from_secs(1);

impl Driver {
    pub(super) async fn ask(&mut self, question: Vec<Part>) -> Result<(), Stop> {
        let mut asking = self.with_output(self.task.record().after(Step::Asked), Vec::new());
        asking.work.messages.push(Arc::new(Message::new(Author::Agent, question)));
        // The messages are shared with the record before, but the output is a copy.
        let size = asking.size() + self.task.lock().output_size();
        self.ticket.requeue(None, size);
        Ok(self.settle(asking).await?)
    }

    pub(super) async fn take_answer(&mut self) -> Result<(), Stop> {
        loop {
            let offered = self.wait_for_answer().await;
            self.since = Instant::now();
            let (message, reply) = offered?;
            let mut answered = self.task.record().after(Step::Answered);
            answered.work.messages.push(message.into());
            let services = &self.tasks.services;
            let stored = self.task.try_commit(&*services.store, answered).await;
            self.task.lock().answer = Answering::None;
            // The answer stands even if its sender has hung up.
            let _ = reply.send(stored.clone().map(|()| Watch::new(&self.task)).map_err(Error::Store));
            match stored {
                Ok(()) => {
                    services.publisher.announce(&self.task.record(), mapping::request_event);
                    return Ok(());
                }
                Err(StoreError::Conflict) => return Err(StoreError::Conflict.into()),
                Err(StoreError::Unavailable(_)) => {}
            }
        }
    }

    async fn wait_for_answer(
        &mut self,
    ) -> Result<(Box<Message>, oneshot::Sender<error::Result<Watch>>), Stop> {
        let wait = self.tasks.timing.input_wait;
        // The wait began when the task asked, perhaps before a restart.
        let waited =
            Duration::from_millis(now_millis().saturating_sub(self.task.record().summary.updated_at));
        let deadline = self.answer_deadline.take().unwrap_or(Deadline::after(wait.0.saturating_sub(waited)));
        let mut idle_check = FIRST_IDLE_CHECK;
        loop {
            let late =
                || format!("no answer came within {wait}; `tasks.input_wait` in skep.toml allows more");
            let offered = timeout(idle_check, self.task.offered_answer());
            if let Ok(offered) = guard(&self.tasks, &self.task, deadline.time_left(), late, offered).await? {
                return Ok(offered);
            }
            if self.try_to_leave_memory(deadline) {
                return Err(Stop::Dormant);
            }
            idle_check = SLOWEST_IDLE_CHECK.min(idle_check * 2);
        }
    }

    fn try_to_leave_memory(&mut self, deadline: Deadline) -> bool {
        let time_left = deadline.time_left();
        let record = self.task.record();
        // A store that is in memory would hold the task all the same. A child is about to be cancelled.
        if !self.tasks.services.store.is_durable() || record.work.child || time_left.is_zero() {
            return false;
        }
        let start_timer = || {
            let waking = wake_after(self.tasks.clone(), record.summary.id, time_left);
            AbortOnDropHandle::new(tokio::spawn(waking))
        };
        self.tasks.table.make_dormant(&self.task, &mut self.ticket, deadline, start_timer)
    }
}

/// The task's new driver finds that its time is up.
async fn wake_after(tasks: Arc<Tasks>, id: TaskId, wait: Duration) {
    sleep(wait).await;
    while Box::pin(tasks.own(id)).await.is_err() {
        sleep(STORE_RETRY).await;
    }
}
