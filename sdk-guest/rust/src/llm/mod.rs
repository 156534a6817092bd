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
mod search;
pub(crate) mod tool;
mod toolbox;

pub use self::chat::Chat;
pub use self::tool::Tool;
use crate::{HostError, Value, host};

/// Sends a chat-completions request body and returns the reply's message, tool calls included.
pub fn chat(model: &str, request: &Value) -> Result<Value, HostError> {
    send(model, request, false)
}

/// Like [`chat`], and appends the reply's text to the task's result as it arrives.
pub fn relay(model: &str, request: &Value) -> Result<Value, HostError> {
    send(model, request, true)
}

fn send(model: &str, request: &Value, relay: bool) -> Result<Value, HostError> {
    let message = host::llm::chat(model, &request.to_string(), relay)?;
    serde_json::from_str(&message)
        .map_err(|error| HostError::Failed(format!("the reply of `{model}` is not JSON: {error}")))
}
