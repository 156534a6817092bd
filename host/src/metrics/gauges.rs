//! Gauges. They are read only at scrape time, so they add no cost to tasks.

use std::sync::Arc;

use prometheus::{IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry};

use super::{MAX_AGENTS, OTHERS, registered};
use crate::model::{LinkState, LinkStatus, Load};

pub struct Gauges {
    pub loads: Vec<(Arc<str>, Load)>,
    pub online_agents: usize,
    pub offline_agents: usize,
    pub load_errors: usize,
    pub unfinished_tasks: usize,
    pub memory: usize,
    pub broker_links: Vec<LinkStatus>,
}

impl Gauges {
    pub(super) fn registry(&self) -> prometheus::Result<Registry> {
        let registry = Registry::new();
        let labelled =
            |name, help, label| registered(&registry, IntGaugeVec::new(Opts::new(name, help), &[label])?);
        let running = labelled("skep_tasks_running", "Turns that run in the sandbox", "agent")?;
        let waiting =
            labelled("skep_tasks_waiting", "Tasks that wait for a slot, a remote agent or input", "agent")?;
        for (index, (name, load)) in self.loads.iter().enumerate() {
            let label = [if index < MAX_AGENTS { name } else { OTHERS }];
            running.with_label_values(&label).add(load.running as i64);
            waiting.with_label_values(&label).add(load.waiting as i64);
        }
        let agents = labelled("skep_agents", "Agents that are registered or loaded", "status")?;
        agents.with_label_values(&["online"]).set(self.online_agents as i64);
        agents.with_label_values(&["offline"]).set(self.offline_agents as i64);
        let build = labelled("skep_build_info", "The gateway's version", "version")?;
        build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
        for (name, help, value) in [
            ("skep_agent_load_errors", "Files in the agents folder that can't load", self.load_errors),
            ("skep_tasks_live", "Tasks that have not ended", self.unfinished_tasks),
            ("skep_sandbox_memory_bytes", "What instances hold of `limits.memory`", self.memory),
        ] {
            registered(&registry, IntGauge::new(name, help)?)?.set(value as i64);
        }
        self.add_broker_links(&registry)?;
        Ok(registry)
    }

    fn add_broker_links(&self, registry: &Registry) -> prometheus::Result<()> {
        let names = ["broker", "role", "name"];
        let gauges = |name, help| registered(registry, IntGaugeVec::new(Opts::new(name, help), &names)?);
        let counters = |name, help| registered(registry, IntCounterVec::new(Opts::new(name, help), &names)?);
        let up = gauges("skep_broker_up", "Whether a source or a sink can reach its broker")?;
        let lag = gauges("skep_broker_lag", "Records that wait for a source, or events for a sink")?;
        let records = counters("skep_broker_records_total", "Records that were taken or sent")?;
        let errors = counters("skep_broker_errors_total", "Failed exchanges, and records that were refused")?;
        for link in &self.broker_links {
            let labels = [&*link.broker, link.role.name(), &link.name];
            if link.status != LinkState::Standby {
                up.with_label_values(&labels).set((link.status == LinkState::Online).into());
            }
            if let Some(waiting) = link.lag {
                lag.with_label_values(&labels).set(waiting.cast_signed());
            }
            records.with_label_values(&labels).inc_by(link.records);
            errors.with_label_values(&labels).inc_by(link.errors);
        }
        Ok(())
    }
}
