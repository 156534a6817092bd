//! The one owner of a live task. Every change of state happens here, in sequence, so of a result, a
//! cancel and a deadline exactly one wins.

mod approval;
mod ends;
mod input;
mod pause;
mod resume;
mod turn;
mod waits;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use self::ends::Stop;
use super::running::RunningTurn;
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
    pub deadline: Option<Deadline>,
    /// Whether a turn of the task may have run under another driver, or has paused under this one.
    pub has_earlier_runs: bool,
    /// Whether what the record's `wait` names is over.
    has_waited: bool,
    /// When the latest message came.
    since: Instant,
    /// How often the agent has begun the current turn and lost it.
    interruptions: usize,
    /// The first turn, if that began before the task had a driver. The lock only makes it `Sync`.
    begun: Mutex<Option<RunningTurn>>,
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
            deadline: None,
            has_earlier_runs: false,
            has_waited: false,
            since: Instant::now(),
            interruptions: 0,
            begun: Mutex::default(),
        }
    }

    /// Holds the task to these settings from now on.
    pub fn follow(&mut self, settings: &AgentSettings) {
        self.limits = settings.limits;
        self.idempotent = settings.idempotent;
    }

    /// Goes on with a turn that began without a driver, for a task that came at `since`.
    pub fn take_over(&mut self, turn: RunningTurn, since: Instant) {
        self.follow(turn.context.agent.settings());
        self.since = since;
        *self.begun.get_mut() = Some(turn);
    }

    /// Queues a recovered task for its agent, unless it has something else to wait for first.
    pub fn resume_on(&mut self, agent: &Agent) {
        self.follow(agent.settings());
        let record = self.task.record();
        if record.summary.state != State::InputRequired && !record.is_paused() && !record.holds_up_stream() {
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
            Err(Stop::Unstored(_) | Stop::Ended) => None,
            Err(Stop::Dormant) => return,
        };
        if let Some(last) = last {
            self.ticket.requeue(None, 0);
            // Waiters learn of any other failure from the task itself.
            has_moved |= self.settle(last).await == Err(StoreError::Conflict);
        }
        if self.has_earlier_runs && self.task.record().summary.state.is_final() {
            Box::pin(self.cancel_earlier_children()).await;
        }
        self.abandon_if_unfinished();
        self.tasks.release(&self.task, has_moved);
    }

    fn abandon_if_unfinished(&self) {
        let record = self.task.record();
        let is_unfinished = record.summary.state.is_final() && record.summary.state != State::Completed;
        if is_unfinished
            && record.has_started()
            && let Some(agent) = self.current_agent()
        {
            agent.abandon(record);
        }
    }

    async fn run_turns(&mut self) -> Result<Vec<Part>, Stop> {
        if self.begun.get_mut().is_none() && self.task.lock().order == Some(Order::Cancel) {
            return Err(Stop::Cancelled);
        }
        if self.has_earlier_runs {
            Box::pin(self.recover()).await?;
        }
        if self.storing == Storing::Now && !self.ticket.is_running() {
            self.task.store_soon(&self.tasks.services.store);
        }
        if let Some(sequence) = self.sequence_held_up() {
            let turn = self.tasks.streams.wait_for_turn(&self.tasks, &sequence);
            self.queued(Box::pin(turn)).await?.map_err(Stop::Gap)?;
        }
        loop {
            let record = self.task.record();
            if record.summary.state == State::InputRequired {
                Box::pin(self.take_answer()).await?;
            } else if record.awaits_approval() {
                Box::pin(self.take_decision()).await?;
            } else if let Some(wait) = record.work.wait.filter(|_| !self.has_waited) {
                Box::pin(self.wait_out(wait)).await?;
            }
            drop(record);
            match self.next_turn().await? {
                Some(Outcome::Completed(parts)) => return Ok(parts),
                Some(Outcome::InputRequired(question)) => Box::pin(self.ask(question, None)).await?,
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

    /// Stores `record`, and announces it if the task has ended or waits for an answer.
    async fn settle(&mut self, mut record: Record) -> Result<(), StoreError> {
        record.work.agent_log = self.task.lock().agent_log.clone();
        if self.task.lock().usage.below.is_some() {
            // A store that can't be read must not keep the task from its end.
            let _ = Box::pin(self.tasks.tokens.refresh(&self.task)).await;
        }
        let sequence = self.sequence_held_up();
        self.commit(record, Storing::Now).await?;
        if self.task.record().summary.state.is_settled() {
            self.announce_settled(sequence).await;
        }
        Ok(())
    }

    /// `sequence` is the task's number in a stream that it has held up until now.
    async fn announce_settled(&self, sequence: Option<Box<Sequence>>) {
        let record = self.task.record();
        self.tasks.observer.settled(&record, self.since.elapsed());
        let services = &self.tasks.services;
        services.publisher.announce(&record, mapping::response_event);
        if record.reply_topic().is_some()
            && let Err(error) = Box::pin(self.tasks.publish_response(&record)).await
        {
            tracing::warn!(task = %record.summary.id, "can't publish the response yet: {error}");
        }
        if let Some(sequence) = sequence {
            let has_started = record.has_started();
            // If this fails, the next task goes by this one's record.
            let _ = Box::pin(self.tasks.streams.pass_turn(&sequence, has_started)).await;
        }
    }
}
