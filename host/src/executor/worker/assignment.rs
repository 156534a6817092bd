//! A turn that a worker has, and the output that it sends.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout_at};

use super::WorkerAgent;
use super::inbox::Inbox;
use crate::config::AgentLimits;
use crate::error::{Error, Result};
use crate::model::{ErrorCode, Failure, Outcome, Part, Report, State};
use crate::turn::{Context, Lease};

/// A task that is not acknowledged within this time never reached its worker.
const ACK_TIMEOUT: Duration = Duration::from_secs(5);

type Ending = Result<Outcome, Failure>;

pub struct OpenAssignment {
    agent: Arc<str>,
    context: Arc<dyn Context>,
    /// When the worker last showed that it has the task, if it ever has.
    last_heard: Mutex<Option<Instant>>,
    /// Taken by whatever ends the turn. Reports hold the lock, so none lands after that.
    outcome: Mutex<Option<oneshot::Sender<Ending>>>,
    limits: AgentLimits,
    inbox: Arc<Inbox>,
    /// The output so far, which counts against the gateway's memory as a wasm agent's does.
    lease: Mutex<Lease>,
}

impl OpenAssignment {
    pub fn new(
        agent: &WorkerAgent,
        context: Arc<dyn Context>,
        inbox: Arc<Inbox>,
        lease: Lease,
    ) -> (Arc<Self>, oneshot::Receiver<Ending>) {
        let (sender, receiver) = oneshot::channel();
        let assignment = Self {
            agent: agent.remote.name.clone(),
            context,
            last_heard: Mutex::new(None),
            outcome: Mutex::new(Some(sender)),
            limits: agent.settings.limits,
            inbox,
            lease: Mutex::new(lease),
        };
        (Arc::new(assignment), receiver)
    }

    pub fn agent(&self) -> &str {
        &self.agent
    }

    pub fn is_acknowledged(&self) -> bool {
        self.last_heard.lock().is_some()
    }

    /// No report is accepted from now on.
    pub fn close(&self) {
        self.outcome.lock().take();
    }

    /// The worker's outcome, or `None` if it is silent for `ttl` first.
    pub async fn wait_for(&self, mut outcome: oneshot::Receiver<Ending>, ttl: Duration) -> Option<Ending> {
        let ack_deadline = Instant::now() + ACK_TIMEOUT.min(ttl);
        let deadline = || self.last_heard.lock().map_or(ack_deadline, |heard| heard + ttl);
        loop {
            if let Ok(outcome) = timeout_at(deadline(), &mut outcome).await {
                return outcome.ok();
            }
            let mut sender = self.outcome.lock();
            // If the sender has been taken already, an outcome is on its way.
            if deadline() <= Instant::now() && sender.take().is_some() {
                return None;
            }
        }
    }

    /// With an outcome, it returns once that is stored.
    pub async fn report(&self, reports: Vec<Report>, outcome: Option<Ending>) -> Result<()> {
        let stored = outcome.as_ref().map(|_| self.context.outcome_stored());
        self.add(reports, outcome)?;
        if let Some(stored) = stored
            && stored.await? == State::Cancelled
        {
            return Err(Error::TooLate);
        }
        Ok(())
    }

    fn add(&self, reports: Vec<Report>, outcome: Option<Ending>) -> Result<()> {
        let mut sender = self.outcome.lock();
        if sender.is_none() {
            return Err(Error::TooLate);
        }
        *self.last_heard.lock() = Some(Instant::now());
        let added = reports.into_iter().try_for_each(|report| {
            // What comes with the outcome is stored at once, and so is not held.
            if outcome.is_none() {
                self.hold(report.size() + (1 + report.items()) * size_of::<Part>())?;
            }
            self.context.report(report)
        });
        // Passing a limit ends the turn too.
        let ending = match &added {
            Ok(()) => outcome,
            Err(failure) => Some(Err(failure.clone())),
        };
        let is_late =
            ending.is_some_and(|ending| sender.take().is_none_or(|sender| sender.send(ending).is_err()));
        // The limit comes first, since passing it may be what has just ended the turn.
        added.map_err(|failure| Error::TooLarge(failure.text))?;
        if is_late { Err(Error::TooLate) } else { Ok(()) }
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

impl Drop for OpenAssignment {
    fn drop(&mut self) {
        self.inbox.held_output.fetch_sub(self.lease.get_mut().used(), Relaxed);
    }
}
