//! The record of one turn.

use crate::output::Level;
use crate::{Content, Part, Stop, Value};

/// Everything that an agent did in one turn.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Turn {
    /// The task's result so far: the chunks of all its turns, then what the agent returned.
    pub result: Vec<Part>,
    /// The question, rejection or failure, if the task did not complete.
    pub stop: Option<Stop>,
    /// The calls to `output::status`.
    pub statuses: Vec<String>,
    /// The calls to `output::chunk`.
    pub chunks: Vec<Part>,
    /// The calls to `output::artifact`.
    pub artifacts: Vec<(String, Vec<Part>)>,
    /// The calls to `output::detail`.
    pub details: Vec<Value>,
    /// The calls to `output::log`.
    pub logs: Vec<(Level, String)>,
    /// The questions that `Task::ask` had an answer to.
    pub asked: Vec<Vec<Part>>,
    /// The calls to `mesh::publish` that were allowed.
    pub published: Vec<(String, Part)>,
}

impl Turn {
    /// The result's text and data parts, joined, as a REST caller sees them.
    ///
    /// # Panics
    ///
    /// If the task did not complete.
    #[track_caller]
    pub fn text(&self) -> String {
        if let Some(stop) = &self.stop {
            panic!("the task did not complete: {stop:?}");
        }
        let texts = self.result.iter().filter_map(|part| match &part.content {
            Content::Text(text) | Content::Data(text) => Some(text.as_str()),
            Content::Bytes(_) | Content::Url(_) => None,
        });
        texts.collect()
    }
}
