//! The real host. `testing::imports` has the same shape.

pub(crate) mod fs;
pub(crate) mod system;

pub(crate) use crate::bindings::skep::agent::{calls, config, http, llm, mesh, output, pause, state};
