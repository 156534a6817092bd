//! The kinds of agent. Each has a folder here, and the rest of the gateway knows it only as an
//! [`Executor`].

mod a2a;
pub mod builtin;
mod mcp;
mod outside;
mod wasm;
pub mod worker;

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use crate::config::{AgentSettings, Settings};
use crate::model::{Card, Digest, ErrorCode, Failure, Holder, Identity, Outcome, Record, Registration};
use crate::turn::{Claim, Turn};

/// One version of one agent, of any kind.
pub type Agent = Arc<dyn Executor>;

/// Gives the agents of one kind that `skep.toml` calls for.
type Kind = fn(&Settings) -> Vec<Agent>;

/// Wasm and remote agents are not among them, since files and workers bring those.
const KINDS: &[Kind] = &[builtin::all, mcp::all, a2a::all];

/// Tells the directory that an agent's card or status has changed.
pub type OnChange = Arc<dyn Fn() + Send + Sync>;

/// It is asked at start and after each reload, so a kind starts no work before [`Executor::start`].
pub fn configured(settings: &Settings) -> Vec<Agent> {
    KINDS.iter().flat_map(|kind| kind(settings)).collect()
}

#[async_trait]
pub trait Executor: Send + Sync {
    /// Its kind, as operators are shown it.
    fn kind(&self) -> &'static str;

    fn name(&self) -> &Arc<str>;

    fn card(&self) -> &Arc<Card>;

    /// Its grants and limits.
    fn settings(&self) -> &AgentSettings;

    fn needs(&self) -> Needs;

    /// Runs one turn. A cancel or a deadline drops the future, which must stop the work.
    async fn run(&self, turn: Turn) -> Result<Outcome, TurnError>;

    /// For an agent that needs no slot: waits until it can start on the task, which counts as queued
    /// meanwhile. What this gives comes back in [`Turn::claim`].
    async fn claim(&self, _task: &Record) -> Result<Option<Claim>, Failure> {
        Ok(None)
    }

    /// Whether it can act on the world other than through its context. If so, each turn is stored
    /// before it starts.
    fn has_unseen_effects(&self) -> bool {
        false
    }

    /// For an agent from `skep.toml`: any text that changes when its settings there do. It is then replaced.
    fn version(&self) -> String {
        String::new()
    }

    /// For an agent from `skep.toml`: begins its work in the background. It may be called again.
    fn start(&self, _: OnChange) {}

    /// Says that it has been replaced or removed. Its running turns go on.
    fn retire(&self) {}

    /// For an agent whose card and status change: itself as it is now, with the settings of its `NAME.toml`.
    fn now(&self, _: Option<&Arc<AgentSettings>>) -> Option<Agent> {
        None
    }

    /// False once it has changed since [`Self::now`], so that a task must look it up again.
    fn is_current(&self) -> bool {
        true
    }

    /// Whether it has only just started, and may have a card in a moment.
    fn is_starting(&self) -> bool {
        false
    }

    /// Whether a turn that was cut short may be run again, since it picks up from its bookmark.
    fn resumes_from_bookmark(&self) -> bool {
        false
    }

    /// Says that a task which had started was cancelled or has failed, so what it began elsewhere can stop.
    fn abandon(&self, _: Arc<Record>) {}

    /// The digest of its code, if a turn that is run again with the same answers does the same.
    fn replayable_code(&self) -> Option<Digest> {
        None
    }

    /// The file that has that code, to be kept for as long as a turn may need it.
    async fn code_file(&self) -> Option<Vec<u8>> {
        None
    }

    /// The same agent with earlier code, for a turn that began on that. `file` gives what was kept.
    async fn with_code(&self, _: Digest, _file: BoxFuture<'_, Option<Vec<u8>>>) -> Result<Agent, String> {
        Err("the agent is of another kind now".into())
    }

    fn status(&self) -> Status {
        Status::AlwaysOnline
    }

    /// Why it is offline, if it is and knows. Any of its callers may read this.
    fn offline_reason(&self) -> Option<&str> {
        None
    }

    /// Whether other agents and MCP clients are offered it.
    fn takes_tasks(&self) -> bool {
        true
    }

    /// Whether lists of agents show it.
    fn is_listed(&self) -> bool {
        true
    }

    /// The card that a worker registered for it.
    fn registration(&self) -> Option<&Registration> {
        None
    }

    /// The SHA-256 of its code.
    fn digest(&self) -> Option<Digest> {
        None
    }

    /// The interfaces that its code imports.
    fn imports(&self) -> Vec<String> {
        Vec::new()
    }
}

/// What a turn must have before it starts.
#[derive(Clone, Copy)]
pub enum Needs {
    /// One of the gateway's slots, and memory for an instance.
    Slot(Slot),
    /// Nothing from the scheduler. If it has a limit on turns at once, it waits for that in `claim`.
    Nothing,
    /// Another node, since only that has the agent.
    OtherNode,
}

#[derive(Clone, Copy, Default)]
pub struct Slot {
    /// How many of the agent's turns may run at once.
    pub concurrency: usize,
    /// The bytes that an instance has as it starts.
    pub memory: usize,
    pub may_start_children: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    AlwaysOnline,
    /// It can go offline with no notice, so its status is polled.
    Online,
    Offline,
}

/// Why a turn has no outcome.
pub enum TurnError {
    Failed(Failure),
    /// The agent never got the task, so it is safe to queue it again.
    NotDelivered,
    /// The agent may have done some of the work. Only an idempotent one is given the task again.
    Interrupted(Failure),
}

impl dyn Executor {
    pub fn slot(&self) -> Option<Slot> {
        match self.needs() {
            Needs::Slot(slot) => Some(slot),
            Needs::Nothing | Needs::OtherNode => None,
        }
    }

    pub fn has_public_card(&self) -> bool {
        self.settings().public_card
    }

    pub fn is_online(&self) -> bool {
        self.status() != Status::Offline
    }

    pub fn identity(&self) -> Identity {
        match self.registration() {
            Some(registration) => registration.identity.clone(),
            None => Identity::of_wasm(self.name()),
        }
    }

    pub fn holder(&self) -> Holder {
        self.registration().map_or(Holder::Local, Registration::holder)
    }

    /// Whether it is the agent that the task was accepted for, and not just one of the same name.
    pub fn is_for(&self, task: &Record) -> bool {
        task.work.holder.as_ref().is_none_or(|holder| *holder == self.holder())
    }
}

impl From<Failure> for TurnError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

pub fn agent_removed() -> Failure {
    Failure::new(ErrorCode::Interrupted, "the agent was removed before the task started")
}

pub fn gateway_stopped() -> Failure {
    Failure::new(ErrorCode::Interrupted, "the gateway stopped before the task ended")
}
