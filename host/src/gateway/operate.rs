//! What operators see and do: metrics, charts, dead letters, schedules, brokers and nodes.

use hyper::StatusCode;

use super::Gateway;
use crate::delivery::{ScheduleStatus, Undelivered};
use crate::error::{Error, Result};
use crate::metrics::{AgentStats, Gauges};
use crate::model::{Caller, LinkStatus};
use crate::tasks::Node;

impl Gateway {
    pub fn count_response(&self, status: StatusCode) {
        if let Some(metrics) = &self.services.metrics {
            metrics.responded(status);
        }
    }

    /// In Prometheus's text format, unless metrics are off.
    pub fn metrics_text(&self, caller: &Caller) -> Result<Option<String>> {
        if !caller.is_admin() {
            let text = format!("{} may not read metrics; that takes the role `admin`", caller.id);
            return Err(Error::Forbidden(text));
        }
        let Some(metrics) = &self.services.metrics else { return Ok(None) };
        let agents = self.services.directory.all();
        let online_agents = agents.iter().filter(|agent| agent.is_online()).count();
        let gauges = Gauges {
            loads: self.tasks.loads(),
            online_agents,
            offline_agents: agents.len() - online_agents,
            load_errors: self.services.directory.load_errors().len(),
            unfinished_tasks: self.tasks.count(),
            broker_links: self.delivery.broker_links(),
            memory: self.services.memory.used(),
        };
        metrics.text(&gauges).map(Some).map_err(|error| Error::Busy(error.to_string()))
    }

    /// Of the agents that the caller owns, or of `only` among them. `None` if metrics are off.
    pub fn stats(&self, caller: &Caller, only: Option<&str>) -> Option<Vec<AgentStats>> {
        let is_shown = |name: &str| caller.may_deploy(name) && only.is_none_or(|only| only == name);
        Some(self.services.metrics.as_ref()?.stats(self.tasks.loads(), is_shown))
    }

    /// When this gateway began to count, in milliseconds.
    pub fn stats_since(&self) -> Option<u64> {
        Some(self.services.metrics.as_ref()?.since)
    }

    /// The subscribers that the caller manages, and that have dead letters which were not sent again.
    pub async fn dead_letters(&self, caller: &Caller) -> Result<Vec<Undelivered>> {
        self.ready().await;
        self.delivery.dead_letters().list(caller).await
    }

    /// Returns how many dead letters the subscriber will get again.
    pub async fn redeliver(&self, caller: &Caller, name: &str) -> Result<usize> {
        self.ready().await;
        let count = self.delivery.dead_letters().redeliver(caller, name).await?;
        tracing::info!(subscriber = name, caller = &*caller.id, count, "sent dead letters again");
        Ok(count)
    }

    /// The schedules of the agents that the caller owns, by agent.
    pub async fn schedules(&self, caller: &Caller) -> Result<Vec<ScheduleStatus>> {
        let mut all = Vec::new();
        for agent in self.services.directory.all().iter().filter(|agent| caller.may_deploy(agent.name())) {
            all.extend(self.delivery.schedules().of(agent).await?);
        }
        Ok(all)
    }

    /// Only an admin is shown any.
    pub fn broker_links(&self, caller: &Caller) -> Vec<LinkStatus> {
        if caller.is_admin() { self.delivery.broker_links() } else { Vec::new() }
    }

    /// Oldest first. Only an admin is shown any.
    pub fn nodes(&self, caller: &Caller) -> Vec<Node> {
        if caller.is_admin() { self.services.coordinator.nodes(&self.tasks) } else { Vec::new() }
    }
}
