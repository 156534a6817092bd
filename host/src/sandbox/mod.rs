//! All of wasmtime: loading agents, running their turns, and enforcing their limits.

mod bindings;
mod convert;
mod cpu;
mod engine;
mod failure;
mod folders;
mod guest;
mod imports;
mod load;
mod log;
mod program;
mod quota;
mod reuse;
mod shape;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use load::{Code, Compiler, LoadError, compile_into};
pub use program::Program;

use self::folders::OwnFiles;
use crate::config::{Settings, Size};
use crate::turn::Budget;

pub struct Sandbox {
    engines: engine::Engines,
    cpu: cpu::Cpu,
    memory: Arc<Budget>,
    loader: load::Loader,
    idle_permits: Arc<tokio::sync::Semaphore>,
    own_files: OwnFiles,
    max_deployed: Size,
}

impl Sandbox {
    /// Compiled code is kept under `data`.
    pub fn new(settings: &Settings, data: &Path, compiler: Compiler) -> anyhow::Result<Arc<Self>> {
        let limits = &settings.limits;
        let cache = data.join("cache");
        let engines = engine::Engines::new(limits.running)?;
        Ok(Arc::new(Self {
            cpu: cpu::Cpu::start(engines.all())?,
            memory: Budget::new(limits.memory.bytes()?),
            loader: load::Loader::new(cache, compiler, limits.wasm, &engines)?,
            own_files: OwnFiles::new(data, &settings.files),
            max_deployed: limits.deployed,
            idle_permits: Arc::new(tokio::sync::Semaphore::new(reuse::MAX_IDLE)),
            engines,
        }))
    }

    /// Adds to the files that no agent's folder may contain. It applies from each agent's next turn.
    pub fn protect(&self, files: &[PathBuf]) {
        self.own_files.add(files);
    }

    pub fn memory(&self) -> &Arc<Budget> {
        &self.memory
    }

    /// The size of the largest file that it loads.
    pub fn max_file(&self) -> Size {
        self.loader.max_file
    }

    /// The size of all the files that one owner may deploy.
    pub fn max_deployed(&self) -> Size {
        self.max_deployed
    }
}
