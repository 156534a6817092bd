//! Requests and replies as JSON, in either version's names.

mod params;
mod read;
mod write;

pub use read::{Method, read_request};
pub use write::{event, nothing, page, push_config, push_configs, task};
