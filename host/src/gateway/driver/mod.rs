//! The one owner of a live task. Every change of state happens here, in sequence, so of a result, a
//! cancel and a deadline exactly one wins.

mod ends;
mod remote;
mod waits;

use std::sync::Arc;

use tokio::time::Instant;

use self::ends::{Stop, interruption, removed};
use self::waits::{guard, never_started, remaining};
use super::commit::Storing;
use super::live::{Answering, Live, Order};
use super::replies::reply_topic;
use super::scheduler::Ticket;
use super::streams::Place;
use super::turn::TurnHost;
use super::{Error, Gateway, Watch};
use crate::config::{AgentLimits, AgentSettings};
use crate::directory::Agent;
use crate::model::{Author, Failure, Message, Outcome, Part, Record, Sequence, State, Step};
use crate::sandbox::Turn;
use crate::store::StoreError;
use crate::wire::mapping;

pub struct Driver {
    pub gateway: Arc<Gateway>,
    pub task: Arc<Live>,
    pub ticket: Ticket,
    pub agent: Arc<str>,
    pub limits: AgentLimits,
    pub idempotent: bool,
    /// Whether the caller is waiting to be told the task's id.
    pub storing: Storing,
    /// In an ordered stream, until the task first settles.
    pub place: Option<Box<Place>>,
    /// The built-in agent's result. It depends on the caller's permissions, so it is made at the door.
    pub ready_answer: Option<Vec<Part>>,
    /// When the latest message came.
    pub since: Instant,
}

impl Driver {
    /// With the default settings, until it is told to follow an agent's.
    pub fn new(
        gateway: &Arc<Gateway>,
        task: Arc<Live>,
        ticket: Ticket,
        agent: Arc<str>,
        storing: Storing,
    ) -> Self {
        let (limits, idempotent, place, ready_answer) = Default::default();
        Self {
            gateway: gateway.clone(),
            task,
            ticket,
            agent,
            limits,
            idempotent,
            storing,
            place,
            ready_answer,
            since: Instant::now(),
        }
    }

    /// Holds the task to these settings from now on.
    pub fn follow(&mut self, settings: &AgentSettings) {
        (self.limits, self.idempotent) = (settings.limits, settings.idempotent);
    }

    pub async fn drive(mut self) {
        let outcome = self.run_turns().await;
        let mut has_moved = matches!(outcome, Err(Stop::Misplaced | Stop::Unstored(StoreError::Conflict)));
        let last = match outcome {
            Ok(parts) => Some(self.with_output(self.task.record().moved_to(State::Completed), parts)),
            Err(Stop::Failed(failure)) => Some(self.ended(Some(failure))),
            Err(Stop::Cancelled) => Some(self.ended(None)),
            Err(Stop::Halted) => self.halted(),
            Err(Stop::Misplaced) => Some(self.disowned()),
            Err(Stop::Unstored(_)) => None,
        };
        if let Some(last) = last {
            self.ticket.requeue(None, 0);
            // Waiters learn of any other failure from the task itself.
            has_moved |= self.settle(last).await == Err(StoreError::Conflict);
        }
        self.gateway.release(&self.task, has_moved);
    }

    async fn run_turns(&mut self) -> Result<Vec<Part>, Stop> {
        if self.task.lock().order == Some(Order::Cancel) {
            return Err(Stop::Cancelled);
        }
        // Only a recovered task starts out as running.
        if self.task.lock().record.work.running {
            let again = self.interrupted()?;
            Box::pin(self.gateway.commit(&self.task, again, Storing::Now)).await?;
        }
        if self.storing == Storing::Now && !self.ticket.is_running() {
            self.gateway.store_soon(&self.task);
        }
        if let Some(place) = &self.place {
            Box::pin(self.queued(place.turn())).await??;
        } else if self.gateway.peers.is_some()
            && let Some(sequence) = self.place_in_stream()
        {
            Box::pin(self.queued(self.gateway.shared_turn(&sequence))).await??;
        }
        loop {
            if self.task.lock().record.summary.state == State::InputRequired {
                Box::pin(self.take_answer()).await?;
            }
            let turn =
                if self.ticket.is_held() { Box::pin(self.run_held()).await } else { self.run_wasm().await };
            match turn? {
                Some(Outcome::Completed(parts)) => return Ok(parts),
                Some(Outcome::InputRequired(question)) => Box::pin(self.ask(question)).await?,
                // Its agent's file went just as its turn came, so it waits for the agent.
                None => self.ticket.requeue(None, self.task.lock().size()),
            }
        }
    }

    fn place_in_stream(&self) -> Option<Box<Sequence>> {
        let record = &self.task.lock().record;
        record.work.sequence.clone().filter(|_| record.holds_up_stream())
    }

    /// Runs the turn of a task that has not queued for a slot, on whatever kind its agent is.
    async fn run_held(&mut self) -> Result<Option<Outcome>, Stop> {
        let agent = self.queued(self.gateway.directory.present(&self.agent)).await?;
        match self.own(agent)? {
            Agent::Wasm(program) => {
                self.ticket.requeue(Some(&program), self.task.lock().size());
                self.run_wasm().await
            }
            Agent::Remote(..) => self.run_remote().await.map(Some),
            Agent::Elsewhere(..) => Err(Stop::Misplaced),
            Agent::Registry => {
                self.begin_turn(self.storing).await?;
                Ok(Some(Outcome::Completed(self.ready_answer.take().ok_or_else(interruption)?)))
            }
        }
    }

    /// The agent that has the task's name, unless that has passed to another.
    fn own(&self, agent: Option<Agent>) -> Result<Agent, Failure> {
        agent.filter(|agent| agent.is_for(&self.task.lock().record)).ok_or_else(removed)
    }

    /// `None` if the agent is no longer a file that this gateway has.
    async fn run_wasm(&mut self) -> Result<Option<Outcome>, Stop> {
        let Self { gateway, task, ticket, limits, .. } = self;
        let wait = limits.queue_wait;
        let lease = guard(gateway, task, wait.0, || never_started(wait), ticket.slot()).await?;
        // The version that is current now, not the one that was when the task came.
        let agent = self.gateway.directory.named(&self.agent);
        if agent.as_ref().and_then(Agent::program).is_none() {
            return Ok(None);
        }
        let program = self.own(agent)?.program().cloned();
        let (program, lease) = program.zip(lease).ok_or_else(removed)?;
        self.follow(program.settings());
        self.begin_turn(if program.settings().writes_files() { Storing::Now } else { self.storing }).await?;

        let (gateway, task) = (self.gateway.clone(), self.task.clone());
        let host = Arc::new(TurnHost { gateway, task, program, children: Default::default() });
        let turn = Box::pin(host.program.run(Turn { record: self.task.record(), host: host.clone(), lease }));
        let outcome = self.running(turn).await;
        host.children.cancel_all();
        self.accept_outcome(outcome??).map(Some)
    }

    fn begin_turn(&self, storing: Storing) -> impl Future<Output = Result<(), StoreError>> {
        self.gateway.commit(&self.task, self.task.record().after(Step::Started), storing)
    }

    fn accept_outcome(&self, outcome: Outcome) -> Result<Outcome, Stop> {
        let (Outcome::Completed(parts) | Outcome::InputRequired(parts)) = &outcome;
        self.task.lock().charge(parts.iter().map(Part::size).sum(), parts.len(), self.limits.output)?;
        Ok(outcome)
    }

    /// Stores `record`, and if that makes it the caller's move, lets others know.
    async fn settle(&mut self, mut record: Record) -> Result<(), StoreError> {
        record.work.journal = self.task.lock().journal.clone();
        let is_settled = record.summary.state.is_settled();
        let replies = is_settled && reply_topic(&record).is_some();
        if replies {
            Box::pin(self.gateway.owe_reply(record.summary.id)).await;
        }
        let shared_place = self.gateway.peers.as_ref().and_then(|_| self.place_in_stream());
        self.gateway.commit(&self.task, record, Storing::Now).await?;
        if is_settled {
            let record = self.task.record();
            self.gateway.observe(&record, self.since.elapsed());
            self.gateway.announce(&record, mapping::response_event);
            if replies && let Err(error) = Box::pin(self.gateway.pay_reply(&record)).await {
                tracing::warn!(task = %record.summary.id, "can't publish the response yet: {error}");
            }
            self.place.take().into_iter().for_each(|place| place.finish());
            if let Some(sequence) = shared_place.filter(|_| !record.work.steps.is_empty()) {
                // If this fails, the next task goes by this one's record.
                let _ = Box::pin(self.gateway.pass_turn(&sequence)).await;
            }
        }
        Ok(())
    }

    async fn ask(&mut self, question: Vec<Part>) -> Result<(), Stop> {
        let mut asking = self.with_output(self.task.record().after(Step::Asked), Vec::new());
        asking.work.messages.push(Arc::new(Message::new(Author::Agent, question)));
        // The messages are shared with the record before, but the output is a copy.
        let size = asking.size() + self.task.lock().output_size();
        self.ticket.requeue(None, size);
        Ok(self.settle(asking).await?)
    }

    async fn take_answer(&mut self) -> Result<(), Stop> {
        let Self { gateway, task, since, .. } = self;
        let wait = gateway.timing.input_wait;
        loop {
            let late =
                || format!("no answer came within {wait}; `tasks.input_wait` in skep.toml allows more");
            let offered = guard(gateway, task, remaining(task, wait), late, task.offered_answer()).await;
            *since = Instant::now();
            let (message, reply) = offered?;
            let mut answered = task.record().after(Step::Answered);
            answered.work.messages.push(message.into());
            let stored = gateway.try_commit(task, answered).await;
            task.lock().answer = Answering::None;
            // The answer stands even if its sender has hung up.
            let _ = reply.send(stored.clone().map(|()| Watch::new(task)).map_err(Error::Store));
            match stored {
                Ok(()) => {
                    gateway.announce(&task.record(), mapping::request_event);
                    return Ok(());
                }
                Err(StoreError::Conflict) => return Err(StoreError::Conflict.into()),
                Err(StoreError::Unavailable(_)) => {}
            }
        }
    }
}
