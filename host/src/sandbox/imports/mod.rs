//! The host's side of each interface that an agent may import, one to a file.

mod calls;
pub mod clocks;
mod config;
pub mod files;
mod http;
mod llm;
mod mesh;
mod output;
mod pause;
pub mod readiness;
mod state;
mod stdio;
mod wasi;
mod wasi_http;

pub use calls::Calls;
pub use stdio::Pipes;
pub use wasi::Wasi;

use super::bindings::types::{self, HostError};
use crate::turn::{CallError, CallResult};

/// The outer error ends the turn. The inner one is the guest's to handle.
type Answer<T> = wasmtime::Result<Result<T, HostError>>;

fn answer<T>(result: CallResult<T>) -> Answer<T> {
    Ok(result.map_err(host_error))
}

fn host_error(error: CallError) -> HostError {
    match error {
        CallError::Denied(why) => HostError::Denied(why),
        CallError::NotFound(why) => HostError::NotFound(why),
        CallError::OverLimit(why) => HostError::OverLimit(why),
        CallError::TimedOut(why) | CallError::Failed(why) => HostError::Failed(why),
    }
}

impl types::Host for super::guest::Guest {}
