//! The one owner of a live task. Every change of state happens here, in sequence, so of a result, a
//! cancel and a deadline exactly one wins.

mod ends;
mod input;
mod turn;
mod waits;

use std::sync::Arc;

use tokio::time::Instant;

use self::ends::Stop;
use super::scheduler::Ticket;
use super::table::Deadline;
use super::{Live, Order, Storing, Tasks};
use crate::config::{AgentLimits, AgentSettings};
use crate::error::StoreError;
use crate::executor::Agent;
use crate::model::{Caller, Outcome, Part, Record, Sequence, State};
use crate::wire::mapping;

pub struct Driver {
    tasks: Arc<Tasks>,
    task: Arc<Live>,
    ticket: Ticket,
    limits: AgentLimits,
    idempotent: bool,
    /// Whether the caller is waiting for the task's id.
    storing: Storing,
    /// The permissions of the request that made the task, which are not stored.
    pub caller: Option<Arc<Caller>>,
    /// For a task that was dormant, the end of the wait that it is in.
    pub answer_deadline: Option<Deadline>,
    /// When the latest message came.
    since: Instant,
    /// How often the agent has begun the current turn and lost it.
    interruptions: usize,
}

impl Driver {
    /// With the default settings, until it is told to follow an agent's.
    pub fn new(tasks: &Arc<Tasks>, task: Arc<Live>, ticket: Ticket, storing: Storing) -> Self {
        Self {
            tasks: tasks.clone(),
            task,
            ticket,
            limits: AgentLimits::default(),
            idempotent: false,
            storing,
            caller: None,
            answer_deadline: None,
            since: Instant::now(),
            interruptions: 0,
        }
    }

    /// Holds the task to these settings from now on.
    pub fn follow(&mut self, settings: &AgentSettings) {
        self.limits = settings.limits;
        self.idempotent = settings.idempotent;
    }

    /// Queues a recovered task for its agent, unless it has something else to wait for first.
    pub fn resume_on(&mut self, agent: &Agent) {
        self.follow(agent.settings());
        let record = self.task.record();
        if record.summary.state != State::InputRequired && !record.holds_up_stream() {
            self.ticket.requeue(agent.slot(), record.size());
        }
    }

    pub async fn drive(mut self) {
        let outcome = self.run_turns().await;
        let mut has_moved = matches!(outcome, Err(Stop::Misplaced | Stop::Unstored(StoreError::Conflict)));
        let last = match outcome {
            Ok(parts) => Some(self.with_output(self.task.record().moved_to(State::Completed), parts)),
            Err(Stop::Failed(failure)) => Some(self.ended(Some(failure))),
            Err(Stop::Gap(gap)) => Some(self.ended_behind(&gap)),
            Err(Stop::Cancelled) => Some(self.ended(None)),
            Err(Stop::Halted) => self.halted(),
            Err(Stop::Misplaced) => Some(self.disowned()),
            Err(Stop::Unstored(_)) => None,
            Err(Stop::Dormant) => return,
        };
        if let Some(last) = last {
            self.ticket.requeue(None, 0);
            // Waiters learn of any other failure from the task itself.
            has_moved |= self.settle(last).await == Err(StoreError::Conflict);
        }
        self.tasks.release(&self.task, has_moved);
    }

    async fn run_turns(&mut self) -> Result<Vec<Part>, Stop> {
        if self.task.lock().order == Some(Order::Cancel) {
            return Err(Stop::Cancelled);
        }
        // Only a recovered task starts out as running.
        if self.task.lock().record.work.running {
            let again = self.interrupted()?;
            Box::pin(self.commit(again, Storing::Now)).await?;
        }
        if self.storing == Storing::Now && !self.ticket.is_running() {
            self.task.store_soon(&self.tasks.services.store);
        }
        if let Some(sequence) = self.sequence_held_up() {
            let turn = self.tasks.streams.wait_for_turn(&self.tasks, &sequence);
            self.queued(Box::pin(turn)).await?.map_err(Stop::Gap)?;
        }
        loop {
            if self.task.lock().record.summary.state == State::InputRequired {
                Box::pin(self.take_answer()).await?;
            }
            match self.next_turn().await? {
                Some(Outcome::Completed(parts)) => return Ok(parts),
                Some(Outcome::InputRequired(question)) => Box::pin(self.ask(question)).await?,
                None => self.ticket.requeue(None, self.task.lock().size()),
            }
        }
    }

    /// The task's number in an ordered stream, for as long as the next must wait for it.
    fn sequence_held_up(&self) -> Option<Box<Sequence>> {
        let record = &self.task.lock().record;
        record.work.sequence.clone().filter(|_| record.holds_up_stream())
    }

    fn commit(&self, next: Record, storing: Storing) -> impl Future<Output = Result<(), StoreError>> {
        self.task.commit(&*self.tasks.services.store, next, storing)
    }

    /// Stores `record`, and if that makes it the caller's move, lets others know.
    async fn settle(&mut self, mut record: Record) -> Result<(), StoreError> {
        record.work.journal = self.task.lock().journal.clone();
        let sequence = self.sequence_held_up();
        self.commit(record, Storing::Now).await?;
        let record = self.task.record();
        if !record.summary.state.is_settled() {
            return Ok(());
        }
        self.tasks.observer.settled(&record, self.since.elapsed());
        let services = &self.tasks.services;
        services.publisher.announce(&record, mapping::response_event);
        if record.reply_topic().is_some()
            && let Err(error) = Box::pin(self.tasks.publish_response(&record)).await
        {
            tracing::warn!(task = %record.summary.id, "can't publish the response yet: {error}");
        }
        if let Some(sequence) = sequence {
            let has_started = !record.work.steps.is_empty();
            // If this fails, the next task goes by this one's record.
            let _ = Box::pin(self.tasks.streams.pass_turn(&sequence, has_started)).await;
        }
        Ok(())
    }
}
