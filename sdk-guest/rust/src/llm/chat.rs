//! A conversation in which the model may call tools.

use serde_json::Map;

use super::toolbox::Toolbox;
use super::{Tool, conversation};
use crate::{HostError, Task, Value, json, output};

const DEFAULT_ROUNDS: u32 = 10;

/// Runs a model, and the tools that it calls, until it has an answer.
///
/// ```
/// use skep_agent::llm::Chat;
/// use skep_agent::{Result, Task, skill, tools};
///
/// /// Adds two numbers.
/// #[skill]
/// fn add(a: f64, b: f64) -> f64 {
///     a + b
/// }
///
/// fn answer(task: Task) -> Result<String> {
///     Ok(Chat::new("default").user(task.text()).tools(tools![add]).run(&task)?)
/// }
/// ```
#[derive(Debug)]
#[must_use = "nothing is sent until `run`"]
pub struct Chat {
    model: String,
    messages: Vec<Value>,
    toolbox: Toolbox,
    options: Map<String, Value>,
    relay: bool,
    remembers: bool,
    /// How many of the messages are of runs that have ended.
    settled: usize,
    max_rounds: u32,
}

impl Chat {
    /// Starts a conversation with the model that the operator configured as `[llm.MODEL]`.
    pub fn new(model: impl Into<String>) -> Self {
        Self {
            model: model.into(),
            messages: Vec::new(),
            toolbox: Toolbox::default(),
            options: Map::new(),
            relay: false,
            remembers: false,
            settled: 0,
            max_rounds: DEFAULT_ROUNDS,
        }
    }

    /// Adds instructions for the model.
    pub fn system(self, text: impl Into<String>) -> Self {
        self.messages([json!({ "role": "system", "content": text.into() })])
    }

    /// Adds a message from the user.
    pub fn user(self, text: impl Into<String>) -> Self {
        self.messages([json!({ "role": "user", "content": text.into() })])
    }

    /// Adds chat-completions messages, such as those of an earlier conversation.
    pub fn messages(mut self, messages: impl IntoIterator<Item = Value>) -> Self {
        self.messages.extend(messages);
        self
    }

    /// Adds tools, from [`tools!`](crate::tools) or [`mesh::tools`](crate::mesh::tools).
    ///
    /// Of more than 128, the model is offered those that best match the user's message, and a tool
    /// with which it can search the rest.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        tools.into_iter().for_each(|tool| self.toolbox.add(tool));
        self
    }

    /// Sets another field of every request, such as `temperature`. A `tool_choice` holds only for the
    /// first request of a run, since a forced choice would never let the model finish.
    pub fn option(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.options.insert(name.into(), value.into());
        self
    }

    /// Appends the model's text to the task's result as it arrives. The agent then returns `()`, or
    /// the caller would get the answer twice.
    pub fn relay(self) -> Self {
        Self { relay: true, ..self }
    }

    /// Continues the conversation of the task's context, and adds each run's exchange to it.
    pub fn remember(self) -> Self {
        Self { remembers: true, ..self }
    }

    /// Sets how many times one [`run`](Self::run) may ask the model. The default is 10.
    pub fn max_rounds(self, max_rounds: u32) -> Self {
        Self { max_rounds, ..self }
    }

    /// Returns the text of the first reply that calls no tool. Tools that take a `&Task` get `task`.
    ///
    /// A tool's question goes to the task's caller, and the run goes on with the answer.
    /// A tool's error goes back to the model, which may try again. A model that still calls tools in
    /// the last round gives [`HostError::OverLimit`], and those calls are not made.
    pub fn run(&mut self, task: &Task) -> Result<String, HostError> {
        if !self.remembers {
            return self.run_rounds(task);
        }
        let question = conversation::question_in(&self.messages[self.settled..]);
        if self.settled == 0 {
            let is_instruction = |it: &&Value| it["role"] == "system" || it["role"] == "developer";
            let instructions = self.messages.iter().take_while(is_instruction).count();
            self.messages.splice(instructions..instructions, conversation::recall(&task.context_id)?);
        }
        let answer = self.run_rounds(task);
        self.settled = self.messages.len();
        conversation::remember(&task.context_id, &question, answer.as_ref().map_err(Clone::clone)?)?;
        answer
    }

    fn run_rounds(&mut self, task: &Task) -> Result<String, HostError> {
        let asked = self.messages.iter().rfind(|message| message["role"] == "user");
        self.toolbox.look_for(asked.and_then(|message| message["content"].as_str()).unwrap_or_default());
        for round in 1..=self.max_rounds {
            let reply = super::send(&self.model, &self.request(round), self.relay)?;
            let content = reply["content"].as_str().filter(|text| !text.is_empty());
            let text = content.or(reply["refusal"].as_str()).unwrap_or_default().to_owned();
            let calls = reply["tool_calls"].as_array().map_or(&[][..], Vec::as_slice);
            if calls.is_empty() {
                self.messages.push(reply);
                return Ok(text);
            }
            if round == self.max_rounds {
                break;
            }
            // Otherwise the next round's text would run on from this one's.
            if self.relay && !text.trim().is_empty() {
                output::chunk("\n\n");
            }
            let results = self.toolbox.answer(calls, task);
            self.messages.push(reply);
            self.messages.extend(results);
        }
        Err(HostError::OverLimit(format!(
            "the model `{}` was still calling tools after {} rounds; `Chat::max_rounds` allows more",
            self.model, self.max_rounds
        )))
    }

    /// Every message so far, with the model's replies and the tools' results.
    pub fn transcript(&self) -> &[Value] {
        &self.messages
    }

    fn request(&self, round: u32) -> Value {
        let mut request = self.options.clone();
        if round > 1 {
            request.remove("tool_choice");
        }
        request.insert("messages".to_owned(), self.messages.clone().into());
        // Servers refuse an empty list.
        let tools = self.toolbox.describe();
        if !tools.is_empty() {
            request.insert("tools".to_owned(), tools.into());
        }
        request.into()
    }
}
