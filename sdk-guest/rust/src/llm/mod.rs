//! Language models that the operator has configured, and lists in `allow.llm`.
//!
//! [`Chat`] runs a model with tools. [`chat`] and [`relay`] send one request, as it is written.
//!
//! ```
//! # fn greet() -> skep_agent::Result<skep_agent::Value> {
//! use skep_agent::{json, llm};
//!
//! let reply = llm::chat("default", &json!({ "messages": [{ "role": "user", "content": "Hello" }] }))?;
//! Ok(reply["content"].clone())
//! # }
//! ```

mod chat;
mod conversation;
mod search;
pub(crate) mod tool;
mod toolbox;

use std::time::Duration;

pub use self::chat::Chat;
pub use self::tool::Tool;
use crate::bindings::calls::Event;
use crate::call::Call;
use crate::{HostError, Value, host};

/// Sends a chat-completions request body and returns the reply's message, tool calls included.
pub fn chat(model: &str, request: &Value) -> Result<Value, HostError> {
    send(model, request, false)
}

/// Like [`chat`], and appends the reply's text to the task's result as it arrives.
pub fn relay(model: &str, request: &Value) -> Result<Value, HostError> {
    send(model, request, true)
}

/// Like [`chat`], but returns at once. Calls run side by side.
pub fn start(model: &str, request: &Value) -> Result<Pending, HostError> {
    Ok(Pending { call: Call::new(host::calls::chat(model, &request.to_string())?), model: model.to_owned() })
}

/// A model call that is under way. To drop it is to cancel it.
#[derive(Debug)]
#[must_use = "a call that is dropped is cancelled"]
pub struct Pending {
    call: Call,
    model: String,
}

impl Pending {
    /// Has [`wait`](Self::wait) fail after this long.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.call.timeout = Some(timeout);
        self
    }

    /// Waits for the reply's message.
    pub fn wait(self) -> Result<Value, HostError> {
        match self.call.next()? {
            Event::Reply(message) => parse(&self.model, &message),
            _ => Err(HostError::Failed(format!("`{}` gave no reply", self.model))),
        }
    }
}

fn send(model: &str, request: &Value, relay: bool) -> Result<Value, HostError> {
    parse(model, &host::llm::chat(model, &request.to_string(), relay)?)
}

fn parse(model: &str, message: &str) -> Result<Value, HostError> {
    serde_json::from_str(message)
        .map_err(|error| HostError::Failed(format!("the reply of `{model}` is not JSON: {error}")))
}
