//! How a turn ends early, and how a call to the host fails.

use std::fmt::{self, Display};

use crate::Part;

/// The result of a skill or message handler that may ask, reject or fail.
pub type Result<T, E = Stop> = std::result::Result<T, E>;

/// Ends a turn without completing the task. `?` turns any error that displays into [`Stop::Fail`].
// It must not be `Display` itself, or the conversion below would overlap `From<T> for T`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Stop {
    /// A question for the caller. The agent runs again, and [`Task::answer`](crate::Task::answer)
    /// has the reply.
    Ask(Vec<Part>),
    /// The agent declines the task, and says why.
    Reject(String),
    /// The task fails with this text.
    Fail(String),
}

impl Stop {
    /// Asks the caller a question.
    pub fn ask(question: impl Into<Part>) -> Self {
        Self::Ask(vec![question.into()])
    }

    /// Declines the task.
    pub fn reject(reason: impl Display) -> Self {
        Self::Reject(reason.to_string())
    }

    /// Fails the task.
    pub fn fail(error: impl Display) -> Self {
        Self::Fail(error.to_string())
    }
}

impl<E: Display> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::fail(error)
    }
}

/// Why a call to the host did not succeed. It displays as `denied: TEXT`, `failed: TEXT` and so on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostError {
    /// The operator has not allowed it. The text names the setting that would.
    Denied(String),
    /// There is no such agent, task or model.
    NotFound(String),
    /// It would exceed a limit.
    OverLimit(String),
    /// It was tried, and went wrong.
    Failed(String),
}

impl Display for HostError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Denied(text) => write!(f, "denied: {text}"),
            Self::NotFound(text) => write!(f, "not-found: {text}"),
            Self::OverLimit(text) => write!(f, "over-limit: {text}"),
            Self::Failed(text) => write!(f, "failed: {text}"),
        }
    }
}

impl std::error::Error for HostError {}
