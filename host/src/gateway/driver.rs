//! The one owner of a live task. Every change of state happens here, in sequence, so of a result, a
//! cancel and a deadline exactly one wins.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::commit::Storing;
use super::live::{Answering, Live, Order};
use super::scheduler::Ticket;
use super::turn::TurnHost;
use super::{Error, Gateway, Watch};
use crate::config::{AgentLimits, AgentSettings, Span};
use crate::model::{Author, ErrorCode, Failure, Message, Outcome, Output, Part, Record, State, now_millis};
use crate::sandbox::{Lease, Program, Turn};
use crate::store::StoreError;

/// A sync task that lasts this long is stored, so that lists show it.
const QUICK: Duration = Duration::from_millis(100);

pub struct Driver {
    pub gateway: Arc<Gateway>,
    pub task: Arc<Live>,
    pub ticket: Ticket,
    pub agent: Arc<str>,
    pub limits: AgentLimits,
    pub idempotent: bool,
    /// Whether the caller is waiting to be told the task's id.
    pub storing: Storing,
}

/// Why a task stops short of a result.
enum Stop {
    Failed(Failure),
    Cancelled,
    Halted,
    Unstored,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<StoreError> for Stop {
    fn from(_: StoreError) -> Self {
        Self::Unstored
    }
}

impl Driver {
    /// Holds the task to these settings from now on.
    pub fn follow(&mut self, settings: &AgentSettings) {
        (self.limits, self.idempotent) = (settings.limits, settings.idempotent);
    }

    pub async fn drive(mut self) {
        let outcome = self.run_turns().await;
        let last = match outcome {
            Ok(parts) => Some(self.with_output(State::Completed, parts)),
            Err(Stop::Failed(failure)) => Some(self.ended(Some(failure))),
            Err(Stop::Cancelled) => Some(self.ended(None)),
            Err(Stop::Halted) => self.halted(),
            Err(Stop::Unstored) => None,
        };
        if let Some(last) = last {
            self.ticket.requeue(None, 0);
            // Waiters learn of a failure from the task itself.
            let _ = self.gateway.commit(&self.task, last, Storing::Now).await;
        }
        self.gateway.release(&self.task);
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
        loop {
            if self.task.lock().record.summary.state == State::InputRequired {
                Box::pin(self.take_answer()).await?;
            }
            let (program, lease) = self.take_slot().await?;
            match self.run_turn(program, lease).await? {
                Outcome::Completed(parts) => return Ok(parts),
                Outcome::InputRequired(question) => Box::pin(self.ask(question)).await?,
            }
        }
    }

    async fn take_slot(&mut self) -> Result<(Arc<Program>, Lease), Stop> {
        let Self { gateway, task, ticket, agent, limits, storing, .. } = self;
        if *storing == Storing::Now && !ticket.is_running() {
            gateway.store_soon(task);
        }
        let queued = async {
            if ticket.is_held() {
                let program = Box::pin(gateway.directory.program(agent)).await;
                ticket.requeue(Some(&program), task.lock().size());
            }
            ticket.slot().await
        };
        let wait = limits.queue_wait;
        let late = || {
            format!(
                "the task waited {wait} without starting; `limits.queue_wait` in the agent's settings allows more"
            )
        };
        let lease = guard(gateway, task, wait.0, late, queued).await?;
        // The version that is current now, not the one that was when the task came.
        let program = gateway.directory.named(agent).and_then(|agent| agent.program().cloned());
        let removed =
            || Failure::new(ErrorCode::Interrupted, "the agent was removed before the task started").into();
        program.zip(lease).ok_or_else(removed)
    }

    async fn run_turn(&mut self, program: Arc<Program>, lease: Lease) -> Result<Outcome, Stop> {
        self.follow(program.settings());
        let Self { gateway, task, limits, storing, .. } = self;
        let mut working = task.record().moved_to(State::Working);
        working.work.running = true;
        let storing = if program.settings().writes_files() { Storing::Now } else { *storing };
        gateway.commit(task, working, storing).await?;

        let host = Arc::new(TurnHost {
            gateway: gateway.clone(),
            task: task.clone(),
            program,
            children: Default::default(),
        });
        let turn = Box::pin(host.program.run(Turn { record: task.record(), host: host.clone(), lease }));
        let deadline = limits.deadline;
        let late = || {
            format!("the agent ran for more than {deadline}; `limits.deadline` in its settings allows more")
        };
        let outcome = guard(gateway, task, deadline.0, late, turn).await;
        host.children.cancel_all();
        let outcome = outcome??;
        let (Outcome::Completed(parts) | Outcome::InputRequired(parts)) = &outcome;
        task.lock().charge(parts.iter().map(Part::size).sum(), parts.len(), limits.output)?;
        Ok(outcome)
    }

    async fn ask(&mut self, question: Vec<Part>) -> Result<(), Stop> {
        let mut asking = self.with_output(State::InputRequired, Vec::new());
        asking.work.messages.push(Arc::new(Message::new(Author::Agent, question)));
        let size = self.task.lock().size() + asking.size();
        self.ticket.requeue(None, size);
        Ok(self.gateway.commit(&self.task, asking, Storing::Now).await?)
    }

    async fn take_answer(&mut self) -> Result<(), Stop> {
        let Self { gateway, task, .. } = self;
        let wait = gateway.timing.input_wait;
        loop {
            let offered = task.until(|shared| match std::mem::replace(&mut shared.answer, Answering::None) {
                Answering::Offered(message, reply) => {
                    shared.answer = Answering::BeingStored;
                    Some((message, reply))
                }
                _ => None,
            });
            let late =
                || format!("no answer came within {wait}; `tasks.input_wait` in skep.toml allows more");
            let (message, reply) = guard(gateway, task, remaining(task, wait), late, offered).await?;
            let mut answered = task.record().moved_to(State::Working);
            answered.work.messages.push(message.into());
            let stored = gateway.try_commit(task, answered).await;
            task.lock().answer = Answering::None;
            // The answer stands even if its sender has hung up.
            let _ = reply.send(stored.clone().map(|()| Watch::new(task)).map_err(Error::Store));
            if stored.is_ok() {
                return Ok(());
            }
        }
    }

    fn with_output(&self, state: State, last_parts: Vec<Part>) -> Record {
        let shared = self.task.lock();
        let mut next = shared.record.moved_to(state);
        next.work.output = shared.output.clone();
        next.work.output.parts.extend(last_parts);
        next
    }

    /// The record of a task that failed or, with no failure, was cancelled.
    fn ended(&self, failure: Option<Failure>) -> Record {
        let mut last = self.task.record().moved_to(match &failure {
            Some(failure) if failure.code == ErrorCode::Rejected => State::Rejected,
            Some(_) => State::Failed,
            None => State::Cancelled,
        });
        last.summary.failure = failure;
        last.work.output = Output::default();
        last
    }

    /// What to store for the next start, if the store doesn't have it already.
    fn halted(&self) -> Option<Record> {
        let (record, durable) = (self.task.record(), self.gateway.store.is_durable());
        if durable && !record.work.running {
            return (!self.task.lock().stored).then(|| Record::clone(&record));
        }
        let again = if durable { self.interrupted() } else { Err(interruption()) };
        Some(again.unwrap_or_else(|failure| self.ended(Some(failure))))
    }

    /// The record under which a turn that was cut short queues again, if it may.
    fn interrupted(&self) -> Result<Record, Failure> {
        self.idempotent.then(|| self.task.record().moved_to(State::Working)).ok_or_else(interruption)
    }
}

fn interruption() -> Failure {
    Failure::new(ErrorCode::Interrupted, "the gateway stopped before the task ended")
}

/// What is left of a wait that began at the task's last change, perhaps before a restart.
fn remaining(task: &Live, wait: Span) -> Duration {
    wait.0
        .saturating_sub(Duration::from_millis(now_millis().saturating_sub(task.record().summary.updated_at)))
}

/// Waits for `work` unless an order or the time limit comes first, in which case `work` is dropped.
async fn guard<T>(
    gateway: &Arc<Gateway>,
    task: &Arc<Live>,
    limit: Duration,
    late: impl FnOnce() -> String,
    work: impl Future<Output = T>,
) -> Result<T, Stop> {
    // Lazy, so that work which is ready at once sets no timer.
    let timer = async {
        let mut expired = pin!(sleep(limit));
        if !task.lock().stored && tokio::time::timeout(QUICK, &mut expired).await.is_err() {
            gateway.store_soon(task);
        }
        expired.await;
    };
    let (mut work, mut timer) = (pin!(work), pin!(timer));
    loop {
        let order = task.lock().order;
        match order {
            Some(Order::Cancel) => return Err(Stop::Cancelled),
            Some(Order::Halt) => return Err(Stop::Halted),
            None => {}
        }
        tokio::select! {
            biased;
            value = &mut work => return Ok(value),
            () = task.ordered.notified() => {}
            () = &mut timer => return Err(Failure::new(ErrorCode::Deadline, late()).into()),
        }
    }
}
