//! A remote agent: a card that was registered, and workers elsewhere that poll for its tasks.

mod assignment;
mod inbox;
mod presence;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

pub use inbox::{Assignment, Inboxes, Offered};
pub use presence::Remote;

use self::assignment::OpenAssignment;
use self::inbox::Request;
use super::{Executor, Needs, Status, TurnError, agent_removed};
use crate::config::{AgentSettings, Span};
use crate::model::{Card, ErrorCode, Failure, Outcome, Record, Registration};
use crate::turn::{Claim, Turn};

pub struct WorkerAgent {
    pub remote: Arc<Remote>,
    pub settings: Arc<AgentSettings>,
    pub inboxes: Arc<Inboxes>,
    /// How long a worker may be silent.
    pub ttl: Duration,
}

#[async_trait]
impl Executor for WorkerAgent {
    fn kind(&self) -> &'static str {
        "remote"
    }

    fn name(&self) -> &Arc<str> {
        &self.remote.name
    }

    fn card(&self) -> &Arc<Card> {
        &self.remote.card
    }

    fn settings(&self) -> &AgentSettings {
        &self.settings
    }

    fn needs(&self) -> Needs {
        Needs::Nothing
    }

    /// Offers the task in the agent's inbox, until a worker asks for it.
    async fn claim(&self, task: &Record) -> Result<Option<Claim>, Failure> {
        let mut offer = self.inboxes.offer(self.name(), &task.summary.caller, task.summary.id);
        let request = (&mut offer.requested).await.map_err(|_| agent_removed())?;
        Ok(Some(Box::new(request)))
    }

    async fn run(&self, turn: Turn) -> Result<Outcome, TurnError> {
        let Turn { record, context, lease, claim, .. } = turn;
        let request = claim.and_then(|claim| claim.downcast::<Request>().ok());
        let Request { permit, worker } = *request.ok_or(TurnError::NotDelivered)?;
        let eviction = lease.eviction();
        let (assignment, outcome) = OpenAssignment::new(self, context, permit.inbox(), lease);
        let listed = self.inboxes.list(record.summary.id, assignment.clone());
        worker.send(Assignment { id: listed.id.clone(), record }).map_err(|_| TurnError::NotDelivered)?;
        let outcome = tokio::select! {
            outcome = assignment.wait_for(outcome, self.ttl) => outcome,
            failure = eviction => Some(Err(failure)),
        };
        match outcome {
            Some(outcome) => Ok(outcome?),
            None if assignment.is_acknowledged() => {
                let text = format!("the worker sent no progress or answer for {}", Span(self.ttl));
                Err(TurnError::Interrupted(Failure::new(ErrorCode::Interrupted, text)))
            }
            None => Err(TurnError::NotDelivered),
        }
    }

    fn has_unseen_effects(&self) -> bool {
        true
    }

    fn status(&self) -> Status {
        if self.remote.was_heard_within(self.ttl) { Status::Online } else { Status::Offline }
    }

    /// One that has never polled may only be a caller with a card.
    fn takes_tasks(&self) -> bool {
        self.remote.has_polled()
    }

    fn registration(&self) -> Option<&Registration> {
        Some(&self.remote.registration)
    }
}
