//! Makes an accepted task live on this gateway, and lets go of it at the end.

use std::sync::Arc;

use super::context::Children;
use super::driver::Driver;
use super::table::Woken;
use super::{Live, Order, Storing, Tasks, Watch};
use crate::error::{Result, StoreError};
use crate::executor::Agent;
use crate::large::lane;
use crate::model::{Caller, Record};
use crate::turn::Account;
use crate::wire::mapping;

/// What a new task needs beside its record.
pub struct Launch<'a> {
    pub agent: Agent,
    pub storing: Storing,
    /// Whether anyone learns of it before its outcome, by its id or by its updates.
    pub(super) is_watched: bool,
    /// Absent for a task that another node admitted.
    pub(super) caller: Option<&'a Caller>,
    /// If it is a child, those of the turn that starts it.
    pub(super) siblings: Option<&'a Children>,
}

impl Launch<'_> {
    pub fn new(agent: Agent, storing: Storing) -> Self {
        Self { agent, storing, is_watched: true, caller: None, siblings: None }
    }

    /// Call it before the task can change.
    pub fn attach(&self, task: &Arc<Live>) -> Watch {
        if let Some(siblings) = self.siblings {
            siblings.adopt(task);
        }
        Watch::new(task)
    }
}

impl Tasks {
    pub async fn launch(self: &Arc<Self>, record: Record, launch: &Launch<'_>) -> Result<Watch> {
        let Launch { agent, storing, caller, .. } = launch;
        let work = &record.work;
        // A task in a stream queues for a slot only once its turn has come.
        let slot = agent.slot().filter(|_| work.sequence.is_none() && !record.awaits_approval());
        let depth = if work.child { work.depth } else { 0 };
        let limits = &agent.settings().limits;
        let mut ticket = self.scheduler.admit(Account::of(&record), limits, slot, depth, record.size())?;
        if self.is_unseen(&record, launch)
            && let Some(lease) = ticket.lease()
        {
            return self.run_first_slice(record, agent, ticket, lease).await;
        }
        let record = Arc::new(record);
        let task = Live::new(record.clone());
        if !self.track(&task) {
            return Err(StoreError::Conflict.into());
        }
        self.services.publisher.announce(&record, mapping::request_event);
        let watch = launch.attach(&task);

        let mut driver = Driver::new(self, task, ticket, *storing);
        driver.follow(agent.settings());
        if agent.slot().is_none() {
            driver.caller = caller.cloned().map(Arc::new);
        }
        lane::spawn(driver.drive());
        Ok(watch)
    }

    /// Enters the task in the table. Says whether it did, as it doesn't if that has the id already.
    pub(super) fn track(&self, task: &Arc<Live>) -> bool {
        let record = task.record();
        if !self.table.insert(task) {
            return false;
        }
        if let Some(sequence) = &record.work.sequence {
            self.streams.notify_arrival(sequence);
        }
        // A stop that began since admission may have missed this task. A child runs while its parent does.
        if self.is_halting() || (self.is_stopping() && !record.work.child) {
            task.order(Order::Halt);
        }
        true
    }

    /// Gives a dormant task a driver again.
    pub(super) fn wake(self: &Arc<Self>, record: &Arc<Record>) {
        let Some(Woken { task, ticket, deadline }) = self.table.wake(record) else { return };
        if self.is_halting() {
            task.order(Order::Halt);
        }
        let mut driver = Driver::new(self, task, ticket, Storing::Now);
        driver.deadline = Some(deadline);
        driver.has_earlier_runs = true;
        if let Some(agent) = self.services.directory.named(&record.summary.agent) {
            driver.follow(agent.settings());
        }
        lane::spawn(driver.drive());
    }

    /// Those who hold a task that has gone to another node go on following it there.
    pub(super) fn release(&self, task: &Arc<Live>, has_moved: bool) {
        self.table.remove(&task.record());
        let is_followed = has_moved && task.lock().stored && self.services.coordinator.follow_moved(task);
        if !is_followed {
            task.close();
        }
    }
}
