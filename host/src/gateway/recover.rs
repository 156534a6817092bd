//! Takes over the tasks that another process left unfinished.

use std::collections::HashMap;
use std::sync::Arc;

use super::commit::Storing;
use super::driver::Driver;
use super::live::Order;
use super::{Gateway, Result};
use crate::directory::Agent;
use crate::model::{Record, State};
use crate::sandbox::Account;

impl Gateway {
    /// Returns once the tasks are live, so call it before serving. Each goes on when its agent has
    /// loaded, since that agent's settings decide how.
    pub async fn recover(self: &Arc<Self>) -> Result<()> {
        if let Some(peers) = &self.peers {
            return peers.join().await;
        }
        self.streams.restore(self.timing.sweep.0).await?;
        self.adopt(self.store.unfinished_tasks().await?);
        self.recover_webhooks().await
    }

    pub(super) fn adopt(self: &Arc<Self>, unfinished: Vec<Arc<Record>>) {
        let mut by_agent: HashMap<Arc<str>, Vec<Driver>> = HashMap::new();
        if !unfinished.is_empty() {
            tracing::info!("recovering {} unfinished tasks", unfinished.len());
        }
        for record in unfinished {
            let agent = record.summary.agent.clone();
            let ticket = self.scheduler.readmit(Account::of(&record), record.size());
            let sequence =
                record.work.sequence.as_ref().filter(|_| record.holds_up_stream() && self.peers.is_none());
            let place = sequence.and_then(|sequence| self.streams.take_place(sequence).ok()).map(Box::new);
            let Some(task) = self.track(&record) else { continue };
            // The turn that started a child did not outlive the process.
            if task.record().work.child {
                task.order(Order::Cancel);
            }
            let driver = Driver { place, ..Driver::new(self, task, ticket, agent.clone(), Storing::Now) };
            by_agent.entry(agent).or_default().push(driver);
        }
        for (name, drivers) in by_agent {
            tokio::spawn(self.clone().resume(name, drivers));
        }
    }

    async fn resume(self: Arc<Self>, name: Arc<str>, drivers: Vec<Driver>) {
        self.directory.first_load(&name).await;
        // A remote agent's settings have no load of their own to wait for.
        if let Some(Agent::Remote(..)) = self.directory.named(&name) {
            self.directory.ready().await;
        }
        let agent = self.directory.named(&name);
        if agent.is_none() {
            self.directory.expect_back(&name);
        }
        for mut driver in drivers {
            let record = driver.task.record();
            if let Some(agent) = &agent {
                driver.follow(agent.settings());
                // Queued here rather than by each driver, so that the oldest runs first.
                if record.summary.state != State::InputRequired && !record.holds_up_stream() {
                    driver.ticket.requeue(agent.program().map(Arc::as_ref), record.size());
                }
            }
            tokio::spawn(driver.drive());
        }
    }
}
