//! The host's side of each interface that an agent may import, one to a file.

mod config;
pub mod files;
mod http;
mod llm;
mod mesh;
mod output;
mod state;
mod wasi;
mod wasi_http;

pub use wasi::Wasi;

/// The outer error ends the turn. The inner one is the guest's to handle.
type Answer<T> = wasmtime::Result<super::HostResult<T>>;

impl super::bindings::types::Host for super::guest::Guest {}
