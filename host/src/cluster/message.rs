//! What nodes say to one another. Nodes of two releases must understand each other, so a field may
//! be added with a default, but never renamed or removed.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::{Failure, Json, Message, Outcome, Output, Record, Report, Skill, State, TaskId};

/// For every node.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Notice {
    Beat(Beat),
    /// The sender has stopped, and its tasks may be taken at once.
    Left {},
    /// A task waits for a remote agent's worker.
    Waiting {
        agent: Arc<str>,
        task: TaskId,
    },
    /// A client has cancelled the call with this key.
    CancelCall {
        key: String,
    },
}

/// Sent each second.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Beat {
    pub number: u64,
    pub name: String,
    pub version: String,
    pub is_stopping: bool,
    /// Until the agents that it had at start have loaded, it takes nothing over.
    pub is_loading: bool,
    /// Changes when its [`Roster`] does.
    pub roster: u64,
    /// The agents that have tasks there.
    pub loads: BTreeMap<Arc<str>, Load>,
    /// The oldest task that waits for each remote agent's workers.
    pub waiting: BTreeMap<Arc<str>, TaskId>,
    /// The remote agents that it has just heard from.
    pub heard: Vec<Heard>,
    /// Whether anyone there listens to `skep.tasks.>`.
    pub is_listening: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Load {
    pub running: usize,
    pub waiting: usize,
    /// Below 1 a new task starts at once. Above, it is one more than the queue's length for each slot.
    pub pressure: f32,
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
    /// Gives a [`Roster`].
    Roster {},
    /// Catch up with the cards, the deployed files and the sender's roster. Gives nothing.
    Refresh {},
    /// Run this new task, if the pressure there is below the sender's. Gives a [`Placed`].
    Run { record: Arc<Record>, pressure: f32 },
    /// Gives [`News`] once there is any, or none if the task is not live there.
    Follow { task: TaskId, revision: u32, messages: usize, place: Option<Place> },
    /// Gives nothing.
    Cancel { task: TaskId },
    /// For the question that is the last of so many `messages`, at `revision`. Gives the answered record.
    Answer { task: TaskId, revision: u32, messages: usize, message: Box<Message> },
    /// Gives the task's journal, if it is live there.
    Journal { task: TaskId },
    /// A task for a remote agent's worker. Gives a [`Taken`].
    /// With `acks`, a report follows before the worker starts.
    Take {
        agent: Arc<str>,
        #[serde(default)]
        acks: bool,
    },
    /// From that worker. Gives nothing, once an outcome is stored.
    Report { delivery: String, reports: Vec<Report>, outcome: Option<Result<Outcome, Failure>> },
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
pub struct Roster {
    pub version: u64,
    pub agents: BTreeMap<Arc<str>, Offered>,
    /// Every remote agent that it has heard from.
    pub heard: Vec<Heard>,
}

/// An agent's card.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Offered {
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

/// How far a follower has read one run of a task's log.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// The revision at which the task became live there, and how often its log has begun again.
    pub log: (u32, u32),
    pub cursor: usize,
}

#[derive(Serialize, Deserialize)]
pub struct News {
    pub place: Place,
    /// The output that the entries continue, if they are the first of a log.
    pub base: Option<Output>,
    pub entries: Vec<Logged>,
    /// Whether more entries are ready.
    pub is_cut: bool,
    /// If it has changed, and the entries are not cut.
    pub record: Option<Arc<Record>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Logged {
    Started(u64),
    Report(Report),
    Asked(Arc<Record>),
}

#[derive(Serialize, Deserialize)]
pub struct Taken {
    /// The id to answer under, and the task.
    pub assignment: Option<(String, Arc<Record>)>,
    /// The oldest task that still waits there.
    pub next: Option<TaskId>,
}

impl Notice {
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Beat(_) => "beat",
            Self::Left {} => "left",
            Self::Waiting { .. } => "waiting",
            Self::CancelCall { .. } => "cancel-call",
        }
    }
}

impl Request {
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Roster {} => "roster",
            Self::Refresh {} => "refresh",
            Self::Run { .. } => "run",
            Self::Follow { .. } => "follow",
            Self::Cancel { .. } => "cancel",
            Self::Answer { .. } => "answer",
            Self::Journal { .. } => "journal",
            Self::Take { .. } => "take",
            Self::Report { .. } => "report",
        }
    }
}
