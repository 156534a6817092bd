//! Runs an agent natively against a fake host, for unit tests.
//!
//! ```
//! use skep_agent::testing::Host;
//! use skep_agent::{Task, agent, config};
//!
//! fn greet(task: Task) -> String {
//!     format!("{}, {}", config::get("greeting").unwrap_or_default(), task.text())
//! }
//!
//! agent!("Greets people", on_message = greet);
//!
//! let mut host = Host::new(&AGENT).config("greeting", "Hello");
//! assert_eq!(host.send("Ada").text(), "Hello, Ada");
//! ```

mod files;
mod host;
pub(crate) mod imports;
mod replies;
mod turn;
mod world;

pub use self::host::Host;
pub use self::replies::{calls_tools, says};
pub use self::turn::Turn;
