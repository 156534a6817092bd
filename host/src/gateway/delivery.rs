//! A turn that a remote agent's worker has, and the output that it sends.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::inbox::Inbox;
use super::live::Live;
use super::{Error, Result, Watch};
use crate::config::AgentLimits;
use crate::model::{ErrorCode, Failure, Outcome, Part, Report, State};
use crate::sandbox::Lease;

type Ending = Result<Outcome, Failure>;

pub struct Delivery {
    pub task: Arc<Live>,
    /// When the worker last showed that it has the task, if it ever has.
    pub heard: Mutex<Option<Instant>>,
    /// Taken by whatever ends the turn. Reports hold the lock, so none lands after that.
    pub outcome: Mutex<Option<oneshot::Sender<Ending>>>,
    limits: AgentLimits,
    inbox: Arc<Inbox>,
    /// The output so far, which counts against the gateway's memory as a wasm agent's does.
    lease: Mutex<Lease>,
}

impl Delivery {
    pub fn new(
        task: Arc<Live>,
        limits: AgentLimits,
        inbox: Arc<Inbox>,
        lease: Lease,
        outcome: oneshot::Sender<Ending>,
    ) -> Self {
        let (heard, outcome) = (Mutex::new(None), Mutex::new(Some(outcome)));
        Self { task, heard, outcome, limits, inbox, lease: Mutex::new(lease) }
    }

    /// With an outcome, it returns once that is stored.
    pub async fn report(&self, reports: Vec<Report>, outcome: Option<Ending>) -> Result<()> {
        let watch = outcome.as_ref().map(|_| Watch::new(&self.task));
        self.add(reports, outcome)?;
        match watch {
            Some(watch) if watch.settled().await?.summary.state == State::Cancelled => Err(Error::TooLate),
            _ => Ok(()),
        }
    }

    fn add(&self, reports: Vec<Report>, outcome: Option<Ending>) -> Result<()> {
        let mut open = self.outcome.lock();
        open.as_ref().ok_or(Error::TooLate)?;
        *self.heard.lock() = Some(Instant::now());
        let added = reports.into_iter().try_for_each(|report| {
            // What comes with the outcome is stored at once, and so is not held.
            if outcome.is_none() {
                self.hold(report.size() + (1 + report.items()) * size_of::<Part>())?;
            }
            self.task.report(report, self.limits.output)
        });
        let told = added.clone().map_err(|failure| Error::TooLarge(failure.text));
        if let Some(outcome) = added.err().map(Err).or(outcome) {
            open.take().and_then(|driver| driver.send(outcome).ok()).ok_or(Error::TooLate)?;
        }
        told
    }

    fn hold(&self, bytes: usize) -> Result<(), Failure> {
        let held_by_agent = self.inbox.held_output.fetch_add(bytes, Relaxed) + bytes;
        self.lease.lock().charge(bytes)?;
        // One task may always use its own allowance.
        let limit = self.limits.queued_size;
        if held_by_agent > limit.0 && held_by_agent > self.lease.lock().used() {
            let text = format!(
                "the agent's unfinished tasks together sent more than {limit}; \
                 `limits.queued_size` in its settings allows more"
            );
            return Err(Failure::new(ErrorCode::OutputLimit, text));
        }
        Ok(())
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        self.inbox.held_output.fetch_sub(self.lease.get_mut().used(), Relaxed);
    }
}
