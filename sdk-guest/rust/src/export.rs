//! Connects an [`Agent`] to the `handler` interface.

use std::panic::{self, PanicHookInfo};

use crate::bindings::exports::skep::agent::handler::Guest;
use crate::bindings::types::Outcome;
use crate::output::{self, Level};
use crate::{Agent, AgentCard, Stop, Task};

pub trait Exported {
    const AGENT: &'static Agent;
}

impl<T: Exported> Guest for T {
    fn card() -> AgentCard {
        panic::set_hook(Box::new(log_panic));
        T::AGENT.card()
    }

    fn handle_task(task: Task) -> Result<Outcome, String> {
        panic::set_hook(Box::new(log_panic));
        match T::AGENT.handle(task) {
            Ok(parts) => Ok(Outcome::Completed(parts)),
            Err(Stop::Ask(question)) => Ok(Outcome::InputRequired(question)),
            Err(Stop::Reject(reason)) => Ok(Outcome::Rejected(reason)),
            Err(Stop::Fail(error)) => Err(error),
        }
    }
}

/// The trap that follows a panic carries neither its message nor its line.
fn log_panic(panic: &PanicHookInfo) {
    let message = panic.payload_as_str().unwrap_or("no message");
    match panic.location() {
        Some(location) => output::log(Level::Error, format!("panicked at {location}: {message}")),
        None => output::log(Level::Error, format!("panicked: {message}")),
    }
}
