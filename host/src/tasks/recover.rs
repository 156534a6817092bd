//! Takes over the tasks that another process left unfinished.

use std::collections::HashMap;
use std::sync::Arc;

use super::driver::Driver;
use super::{Live, Order, Storing, Tasks};
use crate::error::Result;
use crate::model::{Record, State, TaskId, TaskOrder, TaskQuery};
use crate::turn::Account;

const MAX_CHILDREN: usize = 10_000;

impl Tasks {
    /// The tasks are live when it returns. Each goes on once its agent has loaded, since that agent's
    /// settings decide how.
    pub fn adopt(self: &Arc<Self>, unfinished: Vec<Arc<Record>>) {
        if !unfinished.is_empty() {
            tracing::info!("recovering {} unfinished tasks", unfinished.len());
        }
        let mut by_agent: HashMap<Arc<str>, Vec<Driver>> = HashMap::new();
        for record in unfinished {
            let depth = if record.work.child { record.work.depth } else { 0 };
            let ticket = self.scheduler.readmit(Account::of(&record), depth, record.size());
            let task = Live::new(record.clone());
            if !self.track(&task) {
                continue;
            }
            let mut driver = Driver::new(self, task, ticket, Storing::Now);
            driver.has_earlier_runs = true;
            by_agent.entry(record.summary.agent.clone()).or_default().push(driver);
        }
        for (name, drivers) in by_agent {
            tokio::spawn(self.clone().resume(name, drivers));
        }
    }

    /// Cancels the unfinished children of a task, wherever they are.
    pub(super) async fn cancel_children(self: &Arc<Self>, parent: TaskId) -> Result<()> {
        let query = TaskQuery {
            parent: Some(parent.to_string()),
            states: State::ALL.into_iter().filter(|state| !state.is_final()).collect(),
            order: TaskOrder::Changed,
            limit: MAX_CHILDREN,
            ..TaskQuery::default()
        };
        for unfinished in self.services.store.list_tasks(query).await?.tasks {
            if let Some(task) = self.lookup(unfinished.id).await?.filter(|task| task.record().work.child) {
                task.order(Order::Cancel);
            }
        }
        Ok(())
    }

    /// Whether the turn that started this child has ended for good.
    pub(super) async fn is_orphan(&self, child: &Record) -> Result<bool> {
        let Some(parent) = child.summary.parent_id.as_deref().and_then(TaskId::parse) else {
            return Ok(true);
        };
        Ok(self.record(parent).await?.is_none_or(|parent| !parent.work.running && !parent.is_resumable()))
    }

    async fn resume(self: Arc<Self>, name: Arc<str>, drivers: Vec<Driver>) {
        let directory = &self.services.directory;
        directory.first_load(&name).await;
        // A remote agent's settings have no load of their own to wait for.
        if directory.remote(&name).is_some() {
            directory.ready().await;
        }
        let agent = directory.named(&name);
        if agent.is_none() {
            directory.expect_restore(&name);
        }
        for mut driver in drivers {
            // Here rather than in each driver's own time, so that the oldest runs first.
            if let Some(agent) = &agent {
                driver.resume_on(agent);
            }
            tokio::spawn(driver.drive());
        }
    }
}
