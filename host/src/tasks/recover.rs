//! Takes over the tasks that another process left unfinished.

use std::collections::HashMap;
use std::sync::Arc;

use super::driver::Driver;
use super::{Order, Storing, Tasks};
use crate::model::Record;
use crate::turn::Account;

impl Tasks {
    /// The tasks are live when it returns. Each goes on once its agent has loaded, since that agent's
    /// settings decide how.
    pub fn adopt(self: &Arc<Self>, unfinished: Vec<Arc<Record>>) {
        if !unfinished.is_empty() {
            tracing::info!("recovering {} unfinished tasks", unfinished.len());
        }
        let mut by_agent: HashMap<Arc<str>, Vec<Driver>> = HashMap::new();
        for record in unfinished {
            let ticket = self.scheduler.readmit(Account::of(&record), record.size());
            let Some(task) = self.track(&record) else { continue };
            // The turn that started a child did not outlive the process.
            if record.work.child {
                task.order(Order::Cancel);
            }
            let driver = Driver::new(self, task, ticket, Storing::Now);
            by_agent.entry(record.summary.agent.clone()).or_default().push(driver);
        }
        for (name, drivers) in by_agent {
            tokio::spawn(self.clone().resume(name, drivers));
        }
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
