//! Waits that may take days. The task holds no slot meanwhile, and leaves memory once nobody watches.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::waits::guard;
use super::{Driver, Stop};
use crate::error::Error;
use crate::model::{JournalEntry, Json, Record, Step, TaskId, Wait, now_millis};
use crate::store::STORE_RETRY;
use crate::tasks::table::Deadline;
use crate::tasks::{Live, Tasks};

/// How long a task waits before it tries to leave memory. A quick answer then needs no read.
const FIRST_IDLE_CHECK: Duration = Duration::from_millis(250);
/// While someone watches the task, it tries less and less often.
const SLOWEST_IDLE_CHECK: Duration = Duration::from_secs(30);

impl Driver {
    /// The record of a turn that gives up its instance after making this many calls.
    pub(super) fn paused(&mut self, step: Step, calls_made: u32) -> Record {
        self.has_earlier_runs = true;
        self.has_waited = false;
        self.task.lock().journal.keep();
        let mut paused = self.with_output(self.task.record().after(step), Vec::new());
        if let Some(turn) = &mut paused.work.turn {
            turn.calls_with_output = calls_made;
        }
        paused
    }

    pub(super) async fn pause(&mut self, wait: Wait, calls_made: u32) -> Result<(), Stop> {
        let mut paused = self.paused(Step::Paused, calls_made);
        paused.work.wait = Some(wait);
        self.ticket.requeue(None, paused.size());
        Ok(self.settle(paused).await?)
    }

    pub(super) async fn wait_out(&mut self, wait: Wait) -> Result<(), Stop> {
        match wait {
            Wait::Sleep { call, until } => {
                self.wait_until(until, async |_: &Live| std::future::pending::<()>().await).await?;
                let woken = JournalEntry::Finished {
                    call,
                    time: now_millis(),
                    result: Ok(Json::of(&())),
                    usage: None,
                };
                let journal = &mut self.task.lock().journal;
                // Past the limit too, or the turn couldn't go on.
                journal.add(woken, usize::MAX);
                journal.keep();
            }
            Wait::Child(child) => {
                guard(&self.tasks, &self.task, Duration::MAX, String::new, settled(&self.tasks, child))
                    .await?;
            }
        }
        self.has_waited = true;
        Ok(())
    }

    /// Waits for `event`, until the time `end`. The task may go dormant instead.
    pub(super) async fn wait_until<T>(
        &mut self,
        end: u64,
        event: impl AsyncFn(&Live) -> T,
    ) -> Result<Option<T>, Stop> {
        let by_wall_clock = || Deadline::after(Duration::from_millis(end.saturating_sub(now_millis())));
        let deadline = self.deadline.take().unwrap_or_else(by_wall_clock);
        let mut idle_check = FIRST_IDLE_CHECK;
        loop {
            let waiting = timeout(idle_check.min(deadline.time_left()), event(&self.task));
            if let Ok(happened) = guard(&self.tasks, &self.task, Duration::MAX, String::new, waiting).await? {
                return Ok(Some(happened));
            }
            if deadline.time_left().is_zero() {
                return Ok(None);
            }
            if self.try_to_leave_memory(deadline) {
                return Err(Stop::Dormant);
            }
            idle_check = SLOWEST_IDLE_CHECK.min(idle_check * 2);
        }
    }

    fn try_to_leave_memory(&mut self, deadline: Deadline) -> bool {
        // A store that is in memory would hold the task all the same.
        if !self.tasks.services.store.is_durable() || !self.task.lock().stored {
            return false;
        }
        let id = self.task.record().summary.id;
        let set_alarm = || self.tasks.alarms.set(&self.tasks, id, deadline.time_left());
        self.tasks.table.make_dormant(&self.task, &mut self.ticket, deadline, set_alarm)
    }
}

/// Returns once the child has settled, or is gone.
async fn settled(tasks: &Arc<Tasks>, child: TaskId) {
    loop {
        match tasks.until(child, |record| record.summary.state.is_settled()).await {
            Ok(_) | Err(Error::NoSuchTask) => return,
            Err(_) => sleep(STORE_RETRY).await,
        }
    }
}
