//! Messages that an MCP client fills in and gives to its model.

use serde::de::DeserializeOwned;

use crate::agent::Run;
use crate::arguments::{Arguments, when_absent};
use crate::card::without_blanks;
use crate::{Part, Result, Stop, Task, Value, json};

/// What `#[prompt]` makes of a function. An empty text is one that was left out.
pub struct PromptDefinition {
    pub name: &'static str,
    pub title: &'static str,
    pub description: &'static str,
    pub arguments: fn() -> Vec<Value>,
    pub run: Run,
}

impl PromptDefinition {
    pub fn argument<T: DeserializeOwned>(name: &str, description: &str) -> Value {
        without_blanks(
            json!({ "name": name, "description": description, "required": when_absent::<T>().is_none() }),
        )
    }

    pub(crate) fn describe(&self) -> Value {
        let Self { name, title, description, arguments, .. } = self;
        without_blanks(
            json!({ "name": name, "title": title, "description": description, "arguments": arguments() }),
        )
    }
}

/// Answers `prompts/get`.
pub(crate) fn get(prompts: &[PromptDefinition], task: &Task) -> Result<Vec<Part>> {
    let params = task.params();
    let name = params["name"].as_str().unwrap_or_default();
    let Some(prompt) = prompts.iter().find(|prompt| prompt.name == name) else {
        let known: Vec<&str> = prompts.iter().map(|prompt| prompt.name).collect();
        let known = known.join(", ");
        return Err(Stop::Reject(format!("there is no prompt `{name}`; this agent's prompts are: {known}")));
    };
    (prompt.run)(task, &Arguments::Texts(params["arguments"].as_object().cloned().unwrap_or_default()))
}
