//! Write an agent for the skep gateway. Its card, its JSON Schemas and its dispatch come from
//! ordinary functions.
//!
//! ```
//! use skep_agent::{agent, skill};
//!
//! /// Converts degrees Celsius to Fahrenheit.
//! #[skill]
//! fn to_fahrenheit(celsius: f64) -> f64 {
//!     celsius * 9.0 / 5.0 + 32.0
//! }
//!
//! agent!("Converts temperatures", skills = [to_fahrenheit]);
//!
//! // In a test, with no wasm:
//! let mut host = skep_agent::testing::Host::new(&AGENT);
//! assert_eq!(host.send("100").text(), "212.0");
//! ```
//!
//! | A skill or message handler returns | The caller gets |
//! | --- | --- |
//! | `String`, `&str` | A text part |
//! | [`Part`], `Vec<Part>` | Those parts |
//! | `()` | Only what [`output::chunk`] sent |
//! | Anything else that is `Serialize` | A data part |
//! | `Err` of anything that is `Display` | A failed task, with that text |
//! | `Err` of a [`Stop`] | A question, a rejection or a failure |

#![warn(missing_docs)]

mod agent;
#[doc(hidden)]
mod arguments;
mod bindings;
mod call;
#[doc(hidden)]
mod card;
mod error;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
mod export;
mod part;
#[doc(hidden)]
mod prompt;
#[doc(hidden)]
mod reply;
#[doc(hidden)]
mod resource;
#[doc(hidden)]
mod schema;
mod system;
mod task;
#[cfg(target_arch = "wasm32")]
mod wasm_host;

pub mod config;
pub mod fs;
pub mod http;
pub mod llm;
pub mod mesh;
pub mod output;
pub mod state;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

pub use serde_json::{Value, json};
pub use skep_agent_macros::{prompt, resource, skill};

pub use crate::agent::Agent;
pub use crate::bindings::types::{AgentCard, Content, Message, Part, Role, Skill, Task};
pub use crate::error::{HostError, Result, Stop};
pub use crate::system::{now, random, random_bytes, sleep};

#[cfg(not(target_arch = "wasm32"))]
use crate::testing::imports as host;
#[cfg(target_arch = "wasm32")]
use crate::wasm_host as host;

/// What the macros expand to. Not part of the API: it changes without notice.
#[doc(hidden)]
pub mod __private {
    pub use crate::agent::{Definition, SkillDefinition, define};
    pub use crate::card::skill_extra;
    pub use crate::llm::tool::tool;
    pub use crate::prompt::PromptDefinition;
    pub use crate::resource::{Piece, ResourceDefinition};
    pub use crate::schema::InputSchema;

    pub mod reply {
        pub use crate::reply::*;
    }

    #[cfg(target_arch = "wasm32")]
    pub mod wasm {
        pub use crate::bindings::*;
        pub use crate::export::Exported;
    }
}
