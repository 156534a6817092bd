//! Counts what the gateway does. No label is a caller's text, and agents' names are capped.

mod gauges;
mod history;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use prometheus::core::Collector;
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Opts, Registry, TextEncoder,
};

pub use gauges::Gauges;
pub use history::{AgentStats, STEP, WINDOW};

use self::history::History;
use crate::error::Error;
use crate::model::{ErrorCode, State, Summary, Usage, now_millis};

/// Agents beyond this many share one label.
const MAX_AGENTS: usize = 2000;
/// No agent can have this name.
const OTHERS: &str = "(other)";
/// In seconds.
const BUCKETS: [f64; 20] = [
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0,
    30.0, 60.0, 300.0, 3600.0,
];
const FINAL_STATES: [&str; 3] = ["completed", "failed", "cancelled"];
// Indexes into `FINAL_STATES` and `Meter::ended`.
const COMPLETED: usize = 0;
const FAILED: usize = 1;
const CANCELLED: usize = 2;
const TOKEN_TYPES: [&str; 2] = ["input", "output"];
const REFUSAL_REASONS: [&str; 6] = ["busy", "stopping", "store", "forbidden", "unknown_agent", "invalid"];

pub struct Metrics {
    registry: Registry,
    agents: RwLock<HashMap<Arc<str>, Meter>>,
    tasks: IntCounterVec,
    failures: IntCounterVec,
    durations: HistogramVec,
    tokens: IntCounterVec,
    refusals: IntCounterVec,
    responses: IntCounterVec,
    /// The counter for status 200. Nearly all responses have it, so this saves a label look-up.
    ok: IntCounter,
    pub events: IntCounter,
    pub dead_letters: IntCounter,
    /// When counting began, in milliseconds.
    pub since: u64,
}

/// One agent's series.
struct Meter {
    name: Arc<str>,
    /// In the order of `FINAL_STATES`.
    ended: [IntCounter; 3],
    durations: Histogram,
    history: parking_lot::Mutex<History>,
    usage: parking_lot::Mutex<Usage>,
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
        // Create each series at zero, since Prometheus can't see an increase from a missing series.
        for reason in REFUSAL_REASONS {
            refusals.with_label_values(&[reason]).reset();
        }
        Ok(Self {
            agents: RwLock::default(),
            tasks: counters("skep_tasks_total", "Tasks that have ended", &["agent", "state"])?,
            failures: counters("skep_task_failures_total", "Tasks that have failed", &["agent", "code"])?,
            durations: registered(
                &registry,
                HistogramVec::new(durations.buckets(BUCKETS.into()), &["agent"])?,
            )?,
            tokens: counters(
                "skep_llm_tokens_total",
                "Tokens that models have reported",
                &["agent", "type"],
            )?,
            refusals,
            ok: responses.with_label_values(&["200"]),
            responses,
            events: counter("skep_events_published_total", "Events stored on topics")?,
            dead_letters: counter(
                "skep_dead_letters_total",
                "Events that a subscriber failed on at every try",
            )?,
            since: now_millis(),
            registry,
        })
    }

    /// Records a task that has ended or asks for input.
    pub fn settled(&self, task: &Summary, took: Duration) {
        let observe = |meter: &Meter| {
            meter.durations.observe(took.as_secs_f64());
            match task.state {
                State::Completed => meter.ended[COMPLETED].inc(),
                State::Failed | State::Rejected => meter.ended[FAILED].inc(),
                State::Cancelled => meter.ended[CANCELLED].inc(),
                State::Submitted | State::Working | State::InputRequired => {}
            }
            meter.history.lock().record(took);
            if let Some(failure) = &task.failure {
                self.failures.with_label_values(&[&*meter.name, &failure.code.to_string()]).inc();
            }
        };
        self.with_meter(&task.agent, observe);
    }

    pub fn used_tokens(&self, agent: &Arc<str>, usage: Usage) {
        self.with_meter(agent, |meter| {
            for (kind, count) in TOKEN_TYPES.into_iter().zip([usage.input, usage.output]) {
                self.tokens.with_label_values(&[&*meter.name, kind]).inc_by(count);
            }
            *meter.usage.lock() += usage;
        });
    }

    fn with_meter(&self, agent: &Arc<str>, observe: impl FnOnce(&Meter)) {
        if let Some(meter) = self.agents.read().get(agent) {
            return observe(meter);
        }
        let mut agents = self.agents.write();
        let has_room = agents.len() < MAX_AGENTS || agents.contains_key(agent);
        let name = if has_room { agent.clone() } else { OTHERS.into() };
        observe(agents.entry(name.clone()).or_insert_with(|| Meter {
            ended: FINAL_STATES.map(|state| self.tasks.with_label_values(&[&*name, state])),
            durations: self.durations.with_label_values(&[&*name]),
            history: Default::default(),
            usage: Default::default(),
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

    /// In Prometheus's text format.
    pub fn text(&self, gauges: &Gauges) -> prometheus::Result<String> {
        let mut families = self.registry.gather();
        families.extend(gauges.registry()?.gather());
        TextEncoder::new().encode_to_string(&families)
    }

    /// Drops the series of agents that are gone, once the charts no longer show them.
    fn forget_unless(&self, exists: impl Fn(&str) -> bool) {
        self.agents.write().retain(|name, meter| {
            let stays = exists(name) || &**name == OTHERS || !meter.history.get_mut().is_empty();
            if !stays {
                // Most of these series never existed.
                let _ = self.durations.remove_label_values(&[name]);
                for state in FINAL_STATES {
                    let _ = self.tasks.remove_label_values(&[&**name, state]);
                }
                for kind in TOKEN_TYPES {
                    let _ = self.tokens.remove_label_values(&[&**name, kind]);
                }
                for code in ErrorCode::ALL {
                    let _ = self.failures.remove_label_values(&[&**name, &code.to_string()]);
                }
            }
            stays
        });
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
        for meter in metrics.agents.write().values_mut() {
            *meter.history.get_mut() = History::default();
        }
        metrics.forget_unless(|_| false);
        assert_eq!(series(), [r#"skep_tasks_total{agent="(other)",state="completed"} 5"#]);
    }
}
