//! Tasks as the gateway shows them. They serialise as the REST API does.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

use crate::{Artifact, Error, Json, Part, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum State {
    Submitted,
    Working,
    InputRequired,
    Completed,
    Failed,
    Cancelled,
}

impl State {
    const ALL: [Self; 6] =
        [Self::Submitted, Self::Working, Self::InputRequired, Self::Completed, Self::Failed, Self::Cancelled];

    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }

    /// Whether the task has ended, or waits for an answer.
    pub fn is_settled(self) -> bool {
        self.is_final() || self == Self::InputRequired
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Submitted => "SUBMITTED",
            Self::Working => "WORKING",
            Self::InputRequired => "INPUT_REQUIRED",
            Self::Completed => "COMPLETED",
            Self::Failed => "FAILED",
            Self::Cancelled => "CANCELLED",
        }
    }
}

/// Takes any letter case, and `-` for `_`.
impl FromStr for State {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let name = name.replace('-', "_");
        Self::ALL.into_iter().find(|state| state.as_str().eq_ignore_ascii_case(&name)).ok_or_else(|| {
            Error::Invalid(format!("a state is one of {}", Self::ALL.map(Self::as_str).join(", ")))
        })
    }
}

impl TryFrom<String> for State {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// How a task ended, or what it asks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Outcome {
    pub task_id: String,
    pub state: State,
    /// The text and data parts of the result or the question, concatenated.
    #[serde(default, rename = "data", alias = "result")]
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_code: Option<String>,
    /// All the parts, if any is not text. Otherwise it is empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial_output: Option<Box<PartialOutput>>,
}

/// What a failed or cancelled task had sent. The fields are as in [`Outcome`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PartialOutput {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
}

impl Outcome {
    /// Turns a failure, a cancellation or a question into [`Error::Incomplete`].
    pub fn completed(self) -> Result<Self> {
        if self.state == State::Completed { Ok(self) } else { Err(Error::Incomplete(Box::new(self))) }
    }

    pub(crate) fn why_incomplete(&self) -> String {
        match (self.state, &self.error, &self.error_code) {
            (State::InputRequired, ..) => format!("the agent needs an answer to: {}", self.text),
            (_, Some(error), Some(code)) => format!("{error} ({code})"),
            (state, ..) => format!("the task was {}", state.as_str().to_lowercase()),
        }
    }
}

/// A task's record. Times are Unix milliseconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Task {
    #[serde(rename = "taskId")]
    pub id: String,
    pub state: State,
    #[serde(rename = "targetAgent")]
    pub agent: String,
    pub gateway_id: String,
    #[serde(rename = "parentTaskId")]
    pub parent_id: Option<String>,
    pub created_at: u64,
    pub updated_at: u64,
    pub context_id: String,
    /// As [`Outcome::text`]. A list leaves it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_code: Option<String>,
    /// With its children's. A list leaves it out, and the next two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<crate::Usage>,
    /// `pending`, `approved` or `denied`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sleeps_until: Option<u64>,
}

/// Which tasks to list.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Query {
    pub state: Option<State>,
    pub agent: Option<String>,
    /// From 1 to 1,000. The default is 100.
    pub limit: Option<usize>,
    pub offset: usize,
}

/// Tasks, the newest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Page {
    /// Above 10,000, a lower bound.
    pub total: usize,
    pub count: usize,
    pub limit: usize,
    pub offset: usize,
    pub has_more: bool,
    pub tasks: Vec<Task>,
}
