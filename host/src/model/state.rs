//! The state machine of a task, and the ways in which one fails.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::text::shorten;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Submitted,
    Working,
    InputRequired,
    Completed,
    Failed,
    Rejected,
    Cancelled,
}

impl State {
    pub const ALL: [Self; 7] = [
        Self::Submitted,
        Self::Working,
        Self::InputRequired,
        Self::Completed,
        Self::Failed,
        Self::Rejected,
        Self::Cancelled,
    ];

    pub fn is_final(self) -> bool {
        !matches!(self, Self::Submitted | Self::Working | Self::InputRequired)
    }

    /// Whether the task has ended or asks for input: either way the agent has stopped working on it.
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Submitted | Self::Working)
    }

    pub fn can_become(self, next: Self) -> bool {
        match next {
            _ if self.is_final() => false,
            Self::Submitted => false,
            Self::InputRequired | Self::Completed => self == Self::Working,
            // A task whose approval is denied has never run.
            Self::Rejected => self != Self::InputRequired,
            Self::Working | Self::Failed | Self::Cancelled => true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    AgentError,
    Rejected,
    Trap,
    MemoryLimit,
    CpuLimit,
    OutputLimit,
    Deadline,
    Interrupted,
}

impl ErrorCode {
    pub const ALL: [Self; 8] = [
        Self::AgentError,
        Self::Rejected,
        Self::Trap,
        Self::MemoryLimit,
        Self::CpuLimit,
        Self::OutputLimit,
        Self::Deadline,
        Self::Interrupted,
    ];
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{text}")]
pub struct Failure {
    pub code: ErrorCode,
    pub text: String,
}

impl Failure {
    /// Errors appear in lists of up to a thousand tasks, so an agent's long one is cut.
    const MAX_TEXT: usize = 8 << 10;

    pub fn new(code: ErrorCode, text: impl AsRef<str>) -> Self {
        Self { code, text: shorten(text.as_ref(), Self::MAX_TEXT).into_owned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_final_state_never_changes_and_every_other_can_end() {
        for state in State::ALL {
            assert_eq!(State::ALL.iter().any(|&next| state.can_become(next)), !state.is_final());
            assert_eq!(state.can_become(State::Cancelled), !state.is_final());
        }
    }
}
