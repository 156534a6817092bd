//! All of wasmtime: loading agents, running their turns, and holding them to their limits.

mod bindings;
mod convert;
mod cpu;
mod egress;
mod engine;
mod failure;
mod guest;
mod host;
mod imports;
mod load;
mod log;
mod memory;
mod program;
mod reuse;

use std::path::PathBuf;
use std::sync::Arc;

pub use host::{Host, HostError, HostResult, Turn};
pub use load::{Code, Compiler, LoadError, compile_into};
pub use memory::{Budget, Lease};
pub use program::Program;

use crate::config::Limits;

pub struct Sandbox {
    engines: engine::Engines,
    cpu: cpu::Cpu,
    memory: Arc<Budget>,
    loader: load::Loader,
    idle_places: Arc<tokio::sync::Semaphore>,
}

impl Sandbox {
    /// Compiled code is kept in `cache`.
    pub fn new(limits: &Limits, cache: PathBuf, compiler: Compiler) -> anyhow::Result<Arc<Self>> {
        let engines = engine::Engines::new(limits.running)?;
        Ok(Arc::new(Self {
            cpu: cpu::Cpu::start(engines.all())?,
            memory: Budget::new(limits.memory.bytes()),
            loader: load::Loader::new(cache, compiler, limits.wasm, &engines)?,
            idle_places: Arc::new(tokio::sync::Semaphore::new(reuse::MAX_IDLE)),
            engines,
        }))
    }

    pub fn memory(&self) -> &Arc<Budget> {
        &self.memory
    }
}
