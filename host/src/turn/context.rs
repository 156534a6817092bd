//! A turn's interface to the gateway. Every output and side effect of every kind of agent passes
//! through it, so grants and durability are enforced in one place.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use crate::error::{self, Error, StoreError};
use crate::model::{Card, Change, Failure, Level, Part, Record, Report, State, TaskId};
use crate::outbound::OutboundError;
use crate::outbound::llm::Listener;

/// Why one call failed. The error is returned to the agent, and the turn continues.
#[derive(Debug)]
pub enum CallError {
    Denied(String),
    NotFound(String),
    OverLimit(String),
    Failed(String),
}

pub type CallResult<T> = Result<T, CallError>;

/// Another agent.
pub struct Peer {
    pub name: Arc<str>,
    pub card: Arc<Card>,
}

#[async_trait]
pub trait Context: Send + Sync {
    /// Adds to the task's output or status. An error ends the turn.
    fn report(&self, report: Report) -> Result<(), Failure>;

    /// Keeps a line of the agent's log with the task.
    fn log(&self, level: Level, line: &str);

    /// Gives the task's state once the outcome of this turn is stored. Call it before the turn ends.
    fn outcome_stored(&self) -> BoxFuture<'static, error::Result<State>>;

    async fn http(&self, request: reqwest::Request) -> CallResult<reqwest::Response>;

    /// Asks a model and, while each is down, its fallbacks. With `relay`, the reply's text also
    /// goes to `listener` as it comes.
    async fn chat(
        &self,
        model: &str,
        request: String,
        relay: bool,
        listener: &mut dyn Listener,
    ) -> CallResult<String>;

    /// The agents that this one may call for this task.
    async fn peers(&self) -> Vec<Peer>;

    /// The agents that the task's caller may call. `None` for a turn that needs a slot, and after a
    /// restart, since a request's permissions are not stored.
    async fn agents_of_caller(&self) -> Option<Vec<Peer>>;

    async fn start_child(&self, agent: String, skill: Option<String>, parts: Vec<Part>)
    -> CallResult<TaskId>;

    /// The record of a child, once it has completed.
    async fn wait_for_child(&self, child: &str) -> CallResult<Arc<Record>>;

    async fn publish(&self, topic: String, data: Part) -> CallResult<()>;

    async fn value(&self, key: String) -> CallResult<Option<Vec<u8>>>;

    async fn keys(&self, prefix: String) -> CallResult<Vec<String>>;

    /// Says whether the key held what the change expected, and so was changed.
    async fn change_value(&self, change: Change) -> CallResult<bool>;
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
            OutboundError::TooSlow(_) => Self::Failed(with_hint("http_timeout")),
            other => Self::Failed(other.to_string()),
        }
    }
}
