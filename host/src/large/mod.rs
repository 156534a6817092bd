//! Keeps large things from harming small ones: in time, and in memory.

mod body;
pub mod lane;
mod outgoing;

pub use body::HeldBody;
pub use outgoing::{Held, Outgoing};
