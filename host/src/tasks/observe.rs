//! Tells the metrics, the trace and the log how each task went.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota};

use crate::error::Error;
use crate::metrics::Metrics;
use crate::model::Record;
use crate::model::text::{printable, shorten};
use crate::outbound::traces;
use crate::wire::state_name;

/// A storm of failures must not drown the log. The metrics still count each.
const FAILURE_LINES_PER_SECOND: NonZeroU32 = NonZeroU32::new(100).unwrap();

pub struct Observer {
    metrics: Option<Arc<Metrics>>,
    failure_lines: DefaultDirectRateLimiter,
}

impl Observer {
    pub fn new(metrics: Option<Arc<Metrics>>) -> Self {
        let quota = Quota::per_second(FAILURE_LINES_PER_SECOND);
        Self { metrics, failure_lines: DefaultDirectRateLimiter::direct(quota) }
    }

    pub fn refused(&self, error: &Error) {
        if let Some(metrics) = &self.metrics {
            metrics.refused(error);
        }
    }

    /// For a task that has settled, `took` after its latest message came.
    pub fn settled(&self, record: &Record, took: Duration) {
        let summary = &record.summary;
        if let Some(metrics) = &self.metrics {
            metrics.settled(summary, took);
        }
        if summary.state.is_final() {
            traces::end(record);
        }
        let agent = &*summary.agent;
        let task = tracing::field::display(summary.id);
        let caller = &*summary.caller;
        let trace = || record.trace().map(|trace| tracing::field::display(trace.span().trace_id()));
        let millis = took.as_millis() as u64;
        match &summary.failure {
            Some(failure) if self.failure_lines.check().is_ok() => {
                let code = failure.code;
                let why = printable(&shorten(&failure.text, 500));
                tracing::warn!(target: "task", agent, task, caller, trace = trace(), %code, millis, "the task failed: {why}");
            }
            Some(_) => {}
            None => {
                let state = state_name(summary.state);
                tracing::debug!(target: "task", agent, task, caller, trace = trace(), millis, "the task is {state}");
            }
        }
    }
}
