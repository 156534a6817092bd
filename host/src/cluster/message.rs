//! What nodes say to one another. Nodes that share a stored format must understand each other, so a
//! field may be added with a default, but is renamed or removed only along with a new format.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::executor::worker::{Assignment, Offered};
use crate::model::{Failure, Json, Load, Message, Outcome, Record, Report, Skill, State, TaskId};
use crate::tasks::LogPosition;

/// For every node.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Notice {
    Heartbeat(Heartbeat),
    /// The sender has stopped, and its tasks may be taken at once.
    Left {},
    /// A task waits for a remote agent's worker.
    Waiting(Offered),
    /// A client has cancelled the call with this key.
    CancelCall {
        key: String,
    },
}

/// Sent each second.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Heartbeat {
    pub number: u64,
    pub name: String,
    pub version: String,
    pub is_stopping: bool,
    /// Until the agents that it had at start have loaded, it takes nothing over.
    pub is_loading: bool,
    /// Changes when its [`AgentList`] does.
    pub agent_list: u64,
    /// The agents that have tasks there.
    pub loads: BTreeMap<Arc<str>, Load>,
    /// The oldest task that waits for each remote agent's workers.
    pub waiting: BTreeMap<Arc<str>, TaskId>,
    /// The remote agents that it has just heard from.
    pub heard: Vec<Heard>,
    /// Whether anyone there listens to `skep.tasks.>`.
    pub is_listening: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Heard {
    pub agent: Arc<str>,
    pub millis_ago: u64,
    pub has_polled: bool,
}

/// For one node. Each names its reply.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Request {
    /// Gives an [`AgentList`].
    AgentList {},
    /// Catch up with the cards, the deployed files and the sender's agent list. Gives nothing.
    Refresh {},
    /// Run this new task, if the pressure there is below the sender's. Gives a [`Placed`].
    Run { record: Arc<Record>, pressure: f32 },
    /// Gives a `LogUpdate` once there is one, or none if the task is not live there.
    Follow { task: TaskId, revision: u32, messages: usize, position: Option<LogPosition> },
    /// Gives nothing.
    Cancel { task: TaskId },
    /// For the question that is the last of so many `messages`, at `revision`. Gives the answered record.
    Answer { task: TaskId, revision: u32, messages: usize, message: Box<Message> },
    /// Gives the task's log lines, if it is live there.
    AgentLog { task: TaskId },
    /// A task for a remote agent's worker. Gives a [`Taken`].
    /// A report follows before the worker starts.
    Take { agent: Arc<str> },
    /// From that worker. Gives nothing, once an outcome is stored.
    Report { assignment: String, reports: Vec<Report>, outcome: Option<Result<Outcome, Failure>> },
}

/// Why a request was not done.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Refusal {
    /// The task is not there, or may have been taken over. Nothing was done.
    Moving,
    NotWaiting(State),
    TooLate,
    TooLarge(String),
    Busy(String),
}

/// The wasm agents that a node has loaded.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentList {
    pub version: u64,
    pub agents: BTreeMap<Arc<str>, AgentCard>,
    /// Every remote agent that it has heard from.
    pub heard: Vec<Heard>,
}

/// An agent's card.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentCard {
    pub description: String,
    pub version: String,
    pub skills: Vec<Skill>,
    pub extra: Option<Json>,
    pub public_card: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Placed {
    /// If so, the task is stored.
    pub is_taken: bool,
    pub pressure: f32,
}

#[derive(Serialize, Deserialize)]
pub struct Taken {
    pub assignment: Option<Assignment>,
    /// The oldest task that still waits there.
    pub next: Option<TaskId>,
}

impl Notice {
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Heartbeat(_) => "heartbeat",
            Self::Left {} => "left",
            Self::Waiting(_) => "waiting",
            Self::CancelCall { .. } => "cancel-call",
        }
    }
}

impl Request {
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::AgentList {} => "agent-list",
            Self::Refresh {} => "refresh",
            Self::Run { .. } => "run",
            Self::Follow { .. } => "follow",
            Self::Cancel { .. } => "cancel",
            Self::Answer { .. } => "answer",
            Self::AgentLog { .. } => "agent-log",
            Self::Take { .. } => "take",
            Self::Report { .. } => "report",
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::NotWaiting(state) => Self::NotWaiting(state),
            Error::TooLate => Self::TooLate,
            Error::TooLarge(text) => Self::TooLarge(text),
            Error::Busy(text) => Self::Busy(text),
            Error::Stopping => Self::Busy("the task's node is stopping".into()),
            other => Self::Busy(other.to_string()),
        }
    }
}
