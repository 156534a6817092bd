//! Who may do what, and which agent a name leads to. Requests, child tasks and events all pass
//! these same checks.

mod permissions;
mod router;
mod rules;
mod topics;

pub use permissions::{Guard, Permissions};
pub use router::Router;
pub use rules::Addressed;
pub use topics::{check_publishes, check_subscribes};
