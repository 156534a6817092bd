//! A turn's interface to the gateway. Every output and side effect of every kind of agent passes
//! through it, so grants and durability are enforced in one place.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use serde::{Deserialize, Serialize};

use super::Lease;

use crate::error::{self, Error, StoreError};
use crate::model::{
    CallError, Card, Change, Digest, Failure, Json, Level, Part, Reading, Report, ResponseHead, State, TaskId,
};
use crate::outbound::OutboundError;
use crate::outbound::llm::Listener;

pub type CallResult<T> = Result<T, CallError>;

/// Another agent.
pub struct Peer {
    pub name: Arc<str>,
    pub card: Arc<Card>,
}

pub struct HttpResponse {
    pub head: ResponseHead,
    pub body: BoxStream<'static, CallResult<Bytes>>,
}

/// How a child has settled.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChildReply {
    Completed(Vec<Part>),
    Asked(Vec<Part>),
}

/// A call's number among those of its turn. A replay must make its calls in the same order.
#[derive(Clone, Copy)]
pub struct CallNumber(pub u32);

/// While a turn is replayed, each call gets the answer that it had before, and has no effect.
#[async_trait]
pub trait Context: Send + Sync {
    /// Adds to the task's output or status. An error ends the turn.
    fn report(&self, report: Report) -> Result<(), Failure>;

    /// Takes back all that this turn has added to the task's output. Its watchers start again.
    fn retract_output(&self);

    /// Keeps a line of the agent's log with the task.
    fn log(&self, level: Level, line: &str);

    /// Gives the task's state once the outcome of this turn is stored. Call it before the turn ends.
    fn outcome_stored(&self) -> BoxFuture<'static, error::Result<State>>;

    /// Notes how far the turn has come, for an executor that can't be replayed. The task's next write
    /// stores it, and each later run finds it in the record's journal.
    fn set_bookmark(&self, bookmark: Json);

    /// Returns once the bookmark is stored.
    async fn store_bookmark(&self) -> error::Result<()>;

    /// Counts memory that the turn holds outside its instance.
    fn lease(&self) -> Lease;

    /// Whether the turn is doing again what it has done before.
    fn is_replaying(&self) -> bool;

    /// All of the turn's random bytes follow from it. Ask once.
    fn seed(&self) -> Digest;

    /// The next reading that was recorded, while the turn is replayed.
    fn recorded(&self) -> Option<Reading>;

    /// Records a reading that was not [`Self::recorded`].
    fn record(&self, reading: Reading);

    /// Ends the turn, since a recorded reading is not of the kind that it asked for.
    fn diverge(&self);

    /// For a request that is sent later, while the agent goes on.
    fn next_call(&self) -> CallNumber;

    /// The request's body must be in memory. `first_byte` is a wait for the response's head that is
    /// shorter than the agent's limit.
    async fn http(
        self: Arc<Self>,
        call: CallNumber,
        request: reqwest::Request,
        first_byte: Option<Duration>,
    ) -> CallResult<HttpResponse>;

    /// Asks the caller. Unless the answer is in, the turn is dropped here, and replayed once it is.
    async fn ask(&self, question: Vec<Part>) -> CallResult<Vec<Part>>;

    /// The turn is dropped here, and replayed when the time is up, unless that would take longer than to wait.
    async fn sleep(&self, time: Duration) -> CallResult<()>;

    /// A value under `[config]`, as it was when the turn first read one.
    async fn config(&self, key: &str) -> Option<String>;

    /// Asks a model and, while each is down, its fallbacks. With `relay`, the reply's text also
    /// goes to `listener` as it comes.
    async fn chat(
        &self,
        model: &str,
        request: String,
        relay: bool,
        listener: &mut dyn Listener,
    ) -> CallResult<String>;

    /// Like [`Self::chat`] without `relay`, while the agent goes on.
    async fn chat_beside(&self, call: CallNumber, model: &str, request: String) -> CallResult<String>;

    /// The agents that this one may call for this task.
    async fn peers(&self) -> Vec<Peer>;

    /// The agents that the task's caller may call. `None` for a turn that needs a slot, and after a
    /// restart, since a request's permissions are not stored.
    async fn agents_of_caller(&self) -> Option<Vec<Peer>>;

    async fn start_child(&self, agent: String, skill: Option<String>, parts: Vec<Part>)
    -> CallResult<TaskId>;

    /// Unless it `takes_questions`, a child that asks is cancelled, and the call fails.
    async fn wait_for_child(&self, child: &str, takes_questions: bool) -> CallResult<ChildReply>;

    async fn answer_child(&self, child: &str, answer: Vec<Part>) -> CallResult<()>;

    async fn publish(&self, topic: String, data: Part) -> CallResult<()>;

    async fn value(&self, key: String) -> CallResult<Option<Vec<u8>>>;

    async fn keys(&self, prefix: String) -> CallResult<Vec<String>>;

    /// Says whether the key held what the change expected, and so was changed. It expires after `life`.
    async fn change_value(&self, change: Change, life: Option<Duration>) -> CallResult<bool>;
}

impl CallError {
    /// The limit on a request's URL and headers together.
    pub const MAX_HEAD: usize = 64 << 10;

    pub fn head_too_large() -> Self {
        Self::OverLimit("a request may have 1,000 headers, and 64KiB of URL and headers, at most".into())
    }
}

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        let text = error.to_string();
        match error {
            Error::Forbidden(_) => Self::Denied(text),
            Error::UnknownAgent(_) | Error::NoSuchTask => Self::NotFound(text),
            Error::Busy(_) | Error::TooLarge(_) => Self::OverLimit(text),
            _ => Self::Failed(text),
        }
    }
}

impl From<StoreError> for CallError {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<OutboundError> for CallError {
    fn from(error: OutboundError) -> Self {
        let with_hint = |key| format!("{error}; `limits.{key}` in the agent's settings allows more");
        match error {
            OutboundError::TooLarge(_) => Self::OverLimit(with_hint("http_size")),
            OutboundError::TooSlow(_) => Self::TimedOut(with_hint("http_timeout")),
            other => Self::Failed(other.to_string()),
        }
    }
}

/// No such host exists. A request to it is a model call.
pub const MODELS_HOST: &str = "llm.skep.internal";

pub fn is_for_models(request: &reqwest::Request) -> bool {
    request.url().host_str().is_some_and(|host| host.trim_end_matches('.') == MODELS_HOST)
}
