//! Counts what the gateway does. No label is a caller's text, and agents' names are capped.

mod history;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    TextEncoder,
};

pub use history::{STEP, WINDOW};

use self::history::History;
use super::{Error, Gateway, Result};
use crate::model::{Caller, ErrorCode, State, Summary};

/// Agents beyond this many share one label.
const MAX_AGENTS: usize = 2000;
/// No agent can have this name.
const OTHERS: &str = "(other)";
/// In seconds.
const BUCKETS: [f64; 20] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0,
    30.0, 60.0, 300.0, 3600.0,
];
const ENDS: [&str; 3] = ["completed", "failed", "cancelled"];
const REASONS: [&str; 6] = ["busy", "stopping", "store", "forbidden", "unknown_agent", "invalid"];

pub struct Metrics {
    registry: Registry,
    agents: RwLock<HashMap<Arc<str>, Meter>>,
    tasks: IntCounterVec,
    failures: IntCounterVec,
    durations: HistogramVec,
    refusals: IntCounterVec,
    responses: IntCounterVec,
    /// The one status that nearly all have, so that it needs no look-up.
    ok: IntCounter,
    pub events: IntCounter,
    pub dead_letters: IntCounter,
}

/// One agent's series.
struct Meter {
    name: Arc<str>,
    /// In the order of `ENDS`.
    ended: [IntCounter; 3],
    durations: Histogram,
    history: parking_lot::Mutex<History>,
}

fn registered<T: Collector + Clone + 'static>(registry: &Registry, metric: T) -> prometheus::Result<T> {
    registry.register(Box::new(metric.clone())).map(|()| metric)
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let counter = |name, help| registered(&registry, IntCounter::new(name, help)?);
        let counters =
            |name, help, labels| registered(&registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let durations = HistogramOpts::new(
            "skep_task_duration_seconds",
            "From a message's arrival until its task ends or asks",
        );
        let responses = counters("skep_http_responses_total", "HTTP responses", &["status"][..])?;
        let refusals = counters("skep_tasks_refused_total", "Messages that were turned away", &["reason"])?;
        // Prometheus can't see a rise from no series at all.
        REASONS.iter().for_each(|reason| refusals.with_label_values(&[reason]).reset());
        Ok(Self {
            agents: RwLock::default(),
            tasks: counters("skep_tasks_total", "Tasks that have ended", &["agent", "state"])?,
            failures: counters("skep_task_failures_total", "Tasks that have failed", &["agent", "code"])?,
            durations: registered(
                &registry,
                HistogramVec::new(durations.buckets(BUCKETS.into()), &["agent"])?,
            )?,
            refusals,
            ok: responses.with_label_values(&["200"]),
            responses,
            events: counter("skep_events_published_total", "Events stored on topics")?,
            dead_letters: counter(
                "skep_dead_letters_total",
                "Events that a subscriber failed on at every try",
            )?,
            registry,
        })
    }

    /// Notes a task that has ended or asks for input.
    pub fn settled(&self, task: &Summary, took: Duration) {
        let note = |meter: &Meter| {
            meter.durations.observe(took.as_secs_f64());
            match task.state {
                State::Completed => meter.ended[0].inc(),
                State::Failed | State::Rejected => meter.ended[1].inc(),
                State::Cancelled => meter.ended[2].inc(),
                State::Submitted | State::Working | State::InputRequired => {}
            }
            if let Some(failure) = &task.failure {
                self.failures.with_label_values(&[&*meter.name, &failure.code.to_string()]).inc();
            }
        };
        if let Some(meter) = self.agents.read().get(&task.agent) {
            return note(meter);
        }
        let mut agents = self.agents.write();
        let has_room = agents.len() < MAX_AGENTS || agents.contains_key(&task.agent);
        let name = if has_room { task.agent.clone() } else { OTHERS.into() };
        note(agents.entry(name.clone()).or_insert_with(|| Meter {
            ended: ENDS.map(|state| self.tasks.with_label_values(&[&*name, state])),
            durations: self.durations.with_label_values(&[&*name]),
            history: Default::default(),
            name,
        }));
    }

    pub fn refused(&self, error: &Error) {
        let reason = match error {
            Error::Busy(_) => "busy",
            Error::Stopping => "stopping",
            Error::Store(_) => "store",
            Error::Forbidden(_) | Error::Revoked => "forbidden",
            Error::UnknownAgent(_) => "unknown_agent",
            _ => "invalid",
        };
        self.refusals.with_label_values(&[reason]).inc();
    }

    pub fn responded(&self, status: hyper::StatusCode) {
        match status {
            hyper::StatusCode::OK => self.ok.inc(),
            other => self.responses.with_label_values(&[other.as_str()]).inc(),
        }
    }

    /// Drops the series of agents that are gone, once the charts no longer show them.
    fn forget_unless(&self, exists: impl Fn(&str) -> bool) {
        self.agents.write().retain(|name, meter| {
            let stays = exists(name) || &**name == OTHERS || !meter.history.get_mut().is_empty();
            if !stays {
                // Most of these series never existed.
                let _ = self.durations.remove_label_values(&[name]);
                ENDS.iter().for_each(|state| drop(self.tasks.remove_label_values(&[name, *state])));
                for code in ErrorCode::ALL {
                    let _ = self.failures.remove_label_values(&[&**name, &code.to_string()]);
                }
            }
            stays
        });
    }
}

impl Gateway {
    /// In Prometheus's text format, unless metrics are off.
    pub fn metrics_text(&self, caller: &Caller) -> Result<Option<String>> {
        if !caller.is_admin() {
            return Err(Error::Forbidden(format!(
                "{} may not read metrics; that takes the role `admin`",
                caller.id
            )));
        }
        let text = |metrics: &Metrics| {
            let mut families = metrics.registry.gather();
            families.extend(self.gauges()?.gather());
            TextEncoder::new().encode_to_string(&families)
        };
        self.metrics.as_ref().map(text).transpose().map_err(|error| Error::Busy(error.to_string()))
    }

    /// How things stand now. Reading them only when asked costs tasks nothing.
    fn gauges(&self) -> prometheus::Result<Registry> {
        let registry = Registry::new();
        let gauges =
            |name, help, label| registered(&registry, IntGaugeVec::new(Opts::new(name, help), &[label])?);
        let running = gauges("skep_tasks_running", "Turns that run in the sandbox", "agent")?;
        let waiting =
            gauges("skep_tasks_waiting", "Tasks that wait for a slot, a remote agent or input", "agent")?;
        for (place, (name, load)) in self.scheduler.loads().iter().enumerate() {
            let label = [if place < MAX_AGENTS { name } else { OTHERS }];
            running.with_label_values(&label).add(load.running as i64);
            waiting.with_label_values(&label).add(load.waiting as i64);
        }
        let agents = gauges("skep_agents", "Agents that are registered or loaded", "status")?;
        let [offline, online] = ["offline", "online"].map(|status| agents.with_label_values(&[status]));
        for agent in self.directory.all() {
            if self.directory.is_online(&agent) { &online } else { &offline }.inc();
        }
        gauges("skep_build_info", "The gateway's version", "version")?
            .with_label_values(&[env!("CARGO_PKG_VERSION")])
            .set(1);
        for (name, help, value) in [
            (
                "skep_agent_load_errors",
                "Files in the agents folder that can't load",
                self.directory.load_errors().len(),
            ),
            ("skep_tasks_live", "Tasks that have not ended", self.live.len()),
            ("skep_sandbox_memory_bytes", "What instances hold of `limits.memory`", self.memory.used()),
        ] {
            registered(&registry, IntGauge::new(name, help)?)?.set(value as i64);
        }
        Ok(registry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::record;

    #[test]
    fn labels_are_capped_and_go_with_their_agents() {
        let metrics = Metrics::new().unwrap();
        let series = || {
            let text = TextEncoder::new().encode_to_string(&metrics.registry.gather()).unwrap();
            text.lines().filter(|line| line.contains("\"completed\"")).map(String::from).collect::<Vec<_>>()
        };
        for number in 0..MAX_AGENTS + 5 {
            metrics.settled(&record(&format!("a{number}"), "", State::Completed, 0).summary, Duration::ZERO);
        }
        assert_eq!(series().len(), MAX_AGENTS + 1);
        metrics.forget_unless(|_| false);
        assert_eq!(series(), [r#"skep_tasks_total{agent="(other)",state="completed"} 5"#]);
    }
}
