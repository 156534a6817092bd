//! The agent that MCP's conformance suite and clients call. It uses raw bindings, so that what the
//! tests see is the gateway's mapping and no SDK's.
//!
//! The setting `spares` adds that many tools, prompts and resources to its card.

// Only the generated bindings use it.
#![allow(unsafe_code)]

mod everyday;
mod parts;
mod prompts;
mod questions;
mod resources;
mod suite;
mod tool;

use serde_json::{Value, json};

use crate::exports::skep::agent::handler::Guest;
use crate::skep::agent::config;
use crate::skep::agent::types::{AgentCard, Outcome, Task};
use crate::tool::Tool;

wit_bindgen::generate!({ world: "agent", path: "../../../wit" });

type Reply = Result<Outcome, String>;

fn spares() -> impl Iterator<Item = String> {
    let count = config::get("spares").and_then(|count| count.parse().ok()).unwrap_or(0);
    (0..count).map(|index: u32| format!("spare-{index}"))
}

fn tools() -> impl Iterator<Item = Tool> {
    let spares = spares().map(|name| Tool::new(&name, everyday::say_skill));
    suite::tools().into_iter().chain(questions::tools()).chain(everyday::tools()).chain(spares)
}

fn extra(task: &Task, key: &str) -> Value {
    let extra = task.extra.as_deref().and_then(|json| serde_json::from_str::<Value>(json).ok());
    extra.unwrap_or_default()[key].clone()
}

pub struct Fixture;

impl Guest for Fixture {
    fn card() -> AgentCard {
        let lists = json!({
            "resources": resources::list(),
            "resourceTemplates": resources::templates(),
            "prompts": prompts::list(),
        });
        AgentCard {
            description: "Answers in every way that MCP can carry".to_owned(),
            version: "0.1.0".to_owned(),
            skills: tools().map(|tool| tool.skill).collect(),
            extra: Some(lists.to_string()),
        }
    }

    fn handle_task(task: Task) -> Reply {
        match task.method.as_str() {
            "resources/read" => resources::read(&task),
            "prompts/get" => prompts::get(&task),
            _ => match tools().find(|tool| Some(&tool.skill.id) == task.skill.as_ref()) {
                Some(tool) => (tool.run)(&task),
                None => Ok(Outcome::Rejected(format!("there is no skill {:?}", task.skill))),
            },
        }
    }
}

// A native linker refuses the exports' names.
#[cfg(target_arch = "wasm32")]
export!(Fixture);
