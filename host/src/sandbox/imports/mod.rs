//! The host's side of each interface that an agent may import, one to a file.

mod config;
mod denied;
mod output;
mod wasi;

pub use wasi::Wasi;

impl super::bindings::types::Host for super::guest::Guest {}
