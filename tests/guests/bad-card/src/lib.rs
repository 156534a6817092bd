//! What the agents in `examples/` share. Each has a card that must keep it from loading.

// Only the generated bindings use it.
#![allow(unsafe_code)]

wit_bindgen::generate!({ world: "agent", path: "../../../wit", pub_export_macro: true });

pub use skep::agent::types::{AgentCard, Outcome, Skill, Task};

/// Exports an echo agent whose card comes from the given function.
#[macro_export]
macro_rules! agent_with_card {
    ($card:path) => {
        pub struct Agent;

        impl $crate::exports::skep::agent::handler::Guest for Agent {
            fn card() -> $crate::AgentCard {
                $card()
            }

            fn handle_task(task: $crate::Task) -> Result<$crate::Outcome, String> {
                Ok($crate::Outcome::Completed(task.parts))
            }
        }

        // A native linker refuses the exports' names.
        #[cfg(target_arch = "wasm32")]
        $crate::export!(Agent with_types_in $crate);
    };
}
