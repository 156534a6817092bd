//! The ways in which a driver stops, and the record that each leaves.

use super::Driver;
use crate::error::StoreError;
use crate::executor::gateway_stopped;
use crate::model::{ErrorCode, Failure, Output, Part, Record, State, Step};
use crate::tasks::streams::Gap;

/// Why a task stops short of a result.
pub enum Stop {
    Failed(Failure),
    /// A lower number of its ordered stream never came.
    Gap(Gap),
    Cancelled,
    Halted,
    Unstored(StoreError),
    /// Only other nodes have its agent.
    Misplaced,
    /// It has left memory to wait for its answer, and gets a new driver when it is needed.
    Dormant,
    /// Its end is stored already.
    Ended,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<StoreError> for Stop {
    fn from(error: StoreError) -> Self {
        Self::Unstored(error)
    }
}

fn stopped_unreplayable(why: &str) -> Failure {
    Failure::new(
        ErrorCode::Interrupted,
        format!("{}, and its turn can't be replayed: {why}", gateway_stopped().text),
    )
}

impl Driver {
    pub(super) fn with_output(&self, mut next: Record, last_parts: Vec<Part>) -> Record {
        next.work.output = self.task.lock().output.clone();
        next.work.output.parts.extend(last_parts);
        next
    }

    /// The record of a task that failed or, with no failure, was cancelled.
    pub(super) fn ended(&self, failure: Option<Failure>) -> Record {
        let mut last = self.task.record().moved_to(match &failure {
            Some(failure) if failure.code == ErrorCode::Rejected => State::Rejected,
            Some(_) => State::Failed,
            None => State::Cancelled,
        });
        last.summary.failure = failure;
        last.work.output = Output::default();
        let sent = self.task.lock().output.clone();
        last.work.partial_output = (!sent.is_empty()).then(|| sent.into());
        last
    }

    pub(super) fn ended_behind(&self, gap: &Gap) -> Record {
        let mut last = self.ended(Some(gap.failure()));
        if let Some(sequence) = &mut last.work.sequence {
            sequence.missing = Some(gap.0);
        }
        last
    }

    /// The record under which any node may take the task.
    pub(super) fn disowned(&self) -> Record {
        let mut record = Record::clone(&self.task.record());
        record.work.owner = None;
        record
    }

    /// What to store for the next start, if the store doesn't have it already.
    pub(super) fn halted(&self) -> Option<Record> {
        let record = self.task.record();
        let durable = self.tasks.services.store.is_durable();
        if durable && !record.work.running {
            return (!self.task.lock().stored).then(|| Record::clone(&record));
        }
        self.task.lock().journal.keep();
        let again = if durable { self.interrupted() } else { Err(gateway_stopped()) };
        Some(again.unwrap_or_else(|failure| self.ended(Some(failure))))
    }

    /// The record under which a turn that was cut short queues again, if it may.
    pub(super) fn interrupted(&self) -> Result<Record, Failure> {
        let record = self.task.record();
        // An event is delivered at least once. To fail its task would only make a second one.
        let may_start_over = self.idempotent || record.delivers_event();
        let has_bookmarks = self.current_agent().is_some_and(|agent| agent.resumes_from_bookmark());
        let is_full = self.task.lock().journal.is_full();
        let mut again = record.after(Step::Requeued);
        match &record.work.turn {
            Some(_) if !is_full => {}
            // An answer that the turn has had would be taken for its input.
            Some(turn) if may_start_over && turn.messages == record.work.messages.len() => {
                again.work.turn = None
            }
            None if may_start_over || has_bookmarks => {}
            _ if is_full => return Err(stopped_unreplayable("its journal had passed `limits.journal`")),
            _ => {
                return Err(stopped_unreplayable(
                    "the agent is remote or an MCP server, or has `reuse` or a writable folder",
                ));
            }
        }
        Ok(again)
    }
}
