//! An echo agent with no SDK, on raw bindings.

// Only the generated bindings use it.
#![allow(unsafe_code)]

wit_bindgen::generate!({ world: "agent", path: "../../../wit" });

use exports::skep::agent::handler::{AgentCard, Guest, Outcome, Task};

pub struct Plain;

impl Guest for Plain {
    fn card() -> AgentCard {
        let description = "Echoes, with no SDK".to_owned();
        AgentCard { description, version: "0.1.0".to_owned(), skills: Vec::new(), extra: None }
    }

    fn handle_task(task: Task) -> Result<Outcome, String> {
        Ok(Outcome::Completed(task.parts))
    }
}

// A native linker refuses the exports' names.
#[cfg(target_arch = "wasm32")]
export!(Plain);
