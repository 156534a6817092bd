//! The record of a task.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};

use super::{
    AgentLog, Allowance, Approval, Artifact, Digest, Failure, Holder, Journal, Json, Message, NodeId, Part,
    Principal, State, Step, TaskId, TaskUsage, Trace, Traced, TurnStart, Wait, size_of_parts,
};

/// Steps beyond this many are not recorded.
const MAX_STEPS: usize = 1000;

pub fn now_millis() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub summary: Summary,
    /// How many times it has been stored. A write must be exactly one ahead of the store.
    pub revision: u32,
    pub work: Work,
}

/// The small part of a record, which lists show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub id: TaskId,
    pub agent: Arc<str>,
    /// The name that the caller asked for, if a route sent the task to another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub routed_from: Option<Arc<str>>,
    pub caller: Arc<str>,
    /// The caller's name for the conversation. Without one, the task's id serves.
    pub context_id: Option<Arc<str>>,
    pub parent_id: Option<Arc<str>>,
    pub state: State,
    pub failure: Option<Failure>,
    pub created_at: u64,
    pub updated_at: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub method: Cow<'static, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    /// The request, then each question and its answer.
    pub messages: Vec<Arc<Message>>,
    /// Whether the agent may have begun the current turn. If not, it is safe to run after a crash.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub running: bool,
    /// The agent that it was accepted for, until it ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<Holder>,
    /// It was stored before tasks kept the name that was asked for, so any route may have brought it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub route_is_unknown: bool,
    /// Whose permissions bound the agent's patterns, if the caller's id alone doesn't identify them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub principal: Option<Box<Principal>>,
    /// How many agents' calls and events led to this task.
    #[serde(skip_serializing_if = "is_zero")]
    pub depth: usize,
    /// Whether another task's turn started it, so that it ends when that turn does.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub child: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requester: Option<Box<Requester>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequence: Option<Box<Sequence>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traced: Option<Arc<Traced>>,
    /// In a cluster, the node that alone may change it. With none, any node may take it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<NodeId>,
    /// How many entries hold its history in the store. With none, the head holds all of it.
    #[serde(skip_serializing_if = "is_zero")]
    pub entries: u32,
    /// Each with the milliseconds since the task came.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<(u64, Step)>,
    /// As it was when the task last settled.
    #[serde(rename = "journal", skip_serializing_if = "Option::is_none")]
    pub agent_log: Option<Arc<AgentLog>>,
    #[serde(rename = "calls", skip_serializing_if = "Journal::is_empty")]
    pub journal: Journal,
    /// Present from the start to the end of a turn that can be replayed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<Box<TurnStart>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<Wait>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Box<Approval>>,
    /// Whether one of its agent's schedules started it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub scheduled: bool,
    #[serde(skip_serializing_if = "is_zero")]
    pub usage: TaskUsage,
    /// One for each task above it, whose limit on tokens holds for this one too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowances: Vec<Allowance>,
    pub output: Output,
    /// What a failed or cancelled task had sent. It is kept apart, so that nothing shows it as a result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial_output: Option<Box<Output>>,
}

/// The message on the bus that a task answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Requester {
    pub id: Json,
    /// A native CloudEvent, rather than a JSON-RPC request.
    pub is_event: bool,
    /// A topic on which the response is published.
    pub reply_to: Option<String>,
}

/// A task's number in an ordered stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sequence {
    pub stream: String,
    /// From 1.
    pub number: u64,
    /// The lower number that never came, if the task failed for that reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<u64>,
}

impl Sequence {
    pub fn new(stream: String, number: u64) -> Self {
        Self { stream, number, missing: None }
    }
}

fn is_zero<T: Default + PartialEq>(number: &T) -> bool {
    *number == T::default()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Output {
    pub parts: Vec<Part>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, Json>,
    /// Whether a waiting A2A caller gets a bare message rather than a task.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub as_message: bool,
}

/// What makes a repeat of a request recognisable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Idempotency {
    pub key: String,
    /// A digest of the request, to tell a repeat from a reused key.
    pub fingerprint: String,
}

/// What an agent sends while it runs.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Status(String),
    Chunk(Part),
    Artifact(Artifact),
    Metadata(BTreeMap<String, Json>),
    AsMessage,
}

/// How an agent ends a turn, short of failing.
#[derive(Debug, Serialize, Deserialize)]
pub enum Outcome {
    Completed(Vec<Part>),
    InputRequired(Vec<Part>),
}

impl Summary {
    /// The name that a caller needs permission for.
    pub fn addressed_to(&self) -> &str {
        self.routed_from.as_deref().unwrap_or(&self.agent)
    }

    pub fn context(&self) -> Cow<'_, str> {
        self.context_id.as_deref().map_or_else(|| Cow::Owned(self.id.to_string()), Cow::Borrowed)
    }

    /// The context as its agent sees it: derived from the caller too, so that no caller can name
    /// another's conversation.
    pub fn private_context(&self) -> String {
        let caller = self.caller.as_bytes();
        let context = self.context();
        let digest = Digest::of(&[&(caller.len() as u32).to_le_bytes(), caller, context.as_bytes()].concat());
        BASE64_URL_SAFE_NO_PAD.encode(&digest.0[..18])
    }
}

impl Record {
    /// A copy in `state`, to be stored and then shown.
    pub fn moved_to(&self, state: State) -> Self {
        let mut next = self.clone();
        next.move_to(state);
        next
    }

    pub fn move_to(&mut self, state: State) {
        debug_assert!(self.summary.state.can_become(state), "{:?} to {state:?}", self.summary.state);
        self.summary.state = state;
        self.summary.updated_at = now_millis().max(self.summary.updated_at);
        self.work.running = false;
        if state.is_final() {
            self.work.holder = None;
            self.work.turn = None;
            self.work.wait = None;
        }
    }

    /// A copy that has taken `step`.
    pub fn after(&self, step: Step) -> Self {
        let mut next = self.clone();
        next.take_step(step);
        next
    }

    pub fn take_step(&mut self, step: Step) {
        self.move_to(if step == Step::Asked { State::InputRequired } else { State::Working });
        self.work.running = step == Step::Started;
        if step == Step::Started {
            self.work.wait = None;
        }
        self.add_step(step);
    }

    /// Adds to the timeline, at the time of its last change.
    pub fn add_step(&mut self, step: Step) {
        if self.work.steps.len() < MAX_STEPS {
            let elapsed = self.summary.updated_at.saturating_sub(self.summary.created_at);
            self.work.steps.push((elapsed, step));
        }
    }

    pub fn has_started(&self) -> bool {
        self.work.steps.iter().any(|(_, step)| *step == Step::Started)
    }

    pub fn awaits_approval(&self) -> bool {
        self.summary.state == State::Submitted
            && matches!(self.work.approval.as_deref(), Some(Approval::Pending(_)))
    }

    /// Whether it waits for something that may take days, other than an answer.
    pub fn is_paused(&self) -> bool {
        self.work.wait.is_some() || self.awaits_approval()
    }

    /// Whether its current turn can be run again up to where it stopped.
    pub fn is_resumable(&self) -> bool {
        self.work.turn.is_some() && !self.work.journal.is_full()
    }

    pub fn principal(&self) -> Principal {
        self.work
            .principal
            .as_deref()
            .cloned()
            .unwrap_or_else(|| Principal::named(self.summary.caller.clone()))
    }

    /// The span that the task's own calls and events belong to.
    pub fn trace(&self) -> Option<&Trace> {
        self.work.traced.as_ref().map(|traced| &traced.own)
    }

    /// The question that the task is asking, or else its result.
    pub fn reply(&self) -> &[Part] {
        match self.work.messages.last() {
            Some(question) if self.summary.state == State::InputRequired => &question.parts,
            _ => &self.work.output.parts,
        }
    }

    /// The topic on which its response is published.
    pub fn reply_topic(&self) -> Option<&str> {
        self.work.requester.as_ref()?.reply_to.as_deref()
    }

    /// Whether it is a task of an ordered stream that still holds up the next.
    pub fn holds_up_stream(&self) -> bool {
        self.work.sequence.is_some() && self.work.messages.len() == 1 && !self.summary.state.is_settled()
    }

    /// Whether it brings an event to a subscribed agent.
    pub fn delivers_event(&self) -> bool {
        self.summary.caller.starts_with("agent:") && !self.work.child && !self.work.scheduled
    }

    /// The key under which the task was submitted.
    pub fn idempotency_key(&self) -> Option<&str> {
        Some(&self.work.messages.first()?.idempotency.as_ref()?.key)
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        let messages: usize = self.work.messages.iter().map(|message| message.size()).sum();
        let failure = self.summary.failure.as_ref().map_or(0, |failure| failure.text.len());
        let agent_log = self.work.agent_log.as_ref().map_or(0, |agent_log| agent_log.size());
        let partial_output = self.work.partial_output.as_ref().map_or(0, |output| output.size());
        size_of::<Self>()
            + messages
            + failure
            + agent_log
            + self.work.journal.size()
            + self.work.output.size()
            + partial_output
    }
}

impl Output {
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty() && self.artifacts.is_empty() && self.metadata.is_empty()
    }

    pub fn size(&self) -> usize {
        let artifacts: usize = self.artifacts.iter().map(|a| a.name.len() + size_of_parts(&a.parts)).sum();
        let metadata: usize = self.metadata.iter().map(|(key, value)| key.len() + value.as_str().len()).sum();
        size_of_parts(&self.parts) + artifacts + metadata
    }
}

impl Report {
    /// The bytes that count against the agent's `output` limit.
    pub fn size(&self) -> usize {
        match self {
            Self::Status(note) => note.len(),
            Self::AsMessage => 0,
            Self::Chunk(part) => part.size(),
            Self::Artifact(artifact) => {
                artifact.name.len() + artifact.parts.iter().map(Part::size).sum::<usize>()
            }
            Self::Metadata(entries) => {
                entries.iter().map(|(key, value)| key.len() + value.as_str().len()).sum()
            }
        }
    }

    /// How many separate items the host must keep for it. Plain text joins what came before.
    pub fn items(&self) -> usize {
        match self {
            Self::Status(_) => 0,
            Self::AsMessage => 1,
            Self::Chunk(part) => usize::from(!part.is_plain_text()),
            Self::Artifact(artifact) => 1 + artifact.parts.len(),
            Self::Metadata(entries) => entries.len(),
        }
    }
}
