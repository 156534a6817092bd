//! Tells the metrics, the trace and the log how each task went.

use std::num::NonZeroU32;
use std::sync::LazyLock;
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota};

use super::Gateway;
use crate::model::Record;
use crate::model::text::{printable, shorten};
use crate::outbound::traces;
use crate::wire::state_name;

/// A storm of failures must not drown the log. The metrics still count each.
static FAILURE_LINES: LazyLock<DefaultDirectRateLimiter> = LazyLock::new(|| {
    const RATE: NonZeroU32 = NonZeroU32::new(100).unwrap();
    DefaultDirectRateLimiter::direct(Quota::per_second(RATE))
});

impl Gateway {
    /// For a task that has settled, `took` after its latest message came.
    pub(super) fn observe(&self, record: &Record, took: Duration) {
        let summary = &record.summary;
        self.metrics.iter().for_each(|metrics| metrics.settled(summary, took));
        if summary.state.is_final() {
            traces::end(record);
        }
        let (agent, task, caller) = (&*summary.agent, tracing::field::display(summary.id), &*summary.caller);
        let trace = || record.trace().map(|trace| tracing::field::display(trace.span().trace_id()));
        let millis = took.as_millis() as u64;
        match &summary.failure {
            Some(failure) if FAILURE_LINES.check().is_ok() => {
                let (code, why) = (failure.code, printable(&shorten(&failure.text, 500)));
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
