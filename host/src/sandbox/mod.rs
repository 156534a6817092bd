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

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use host::{Host, HostError, HostResult, Turn};
pub use load::{Code, Compiler, LoadError, compile_into};
pub use memory::{Budget, Lease};
pub use program::Program;

use crate::config::{AgentSettings, Settings, Size};

pub struct Sandbox {
    engines: engine::Engines,
    cpu: cpu::Cpu,
    memory: Arc<Budget>,
    loader: load::Loader,
    idle_places: Arc<tokio::sync::Semaphore>,
    /// What no agent may write: native code, tasks and keys.
    own_files: Vec<PathBuf>,
}

impl Sandbox {
    /// Compiled code is kept under `data`.
    pub fn new(settings: &Settings, data: &Path, compiler: Compiler) -> anyhow::Result<Arc<Self>> {
        let (limits, cache) = (&settings.limits, data.join("cache"));
        let engines = engine::Engines::new(limits.running)?;
        Ok(Arc::new(Self {
            cpu: cpu::Cpu::start(engines.all())?,
            memory: Budget::new(limits.memory.bytes()),
            loader: load::Loader::new(cache, compiler, limits.wasm, &engines)?,
            own_files: [data.into(), data.join("cache")].into_iter().chain(settings.files.clone()).collect(),
            idle_places: Arc::new(tokio::sync::Semaphore::new(reuse::MAX_IDLE)),
            engines,
        }))
    }

    fn check_folders(&self, agent: &str, settings: &AgentSettings) -> Result<(), LoadError> {
        for dir in &settings.allow.dirs {
            let mut own = self.own_files.iter().filter_map(|path| real_path(path));
            let Some(own) = own.find(|own| own.starts_with(&dir.host) || dir.host.starts_with(own)) else {
                continue;
            };
            let problem = format!("`allow.dirs` opens the gateway's own {} to the agent", own.display());
            if dir.write {
                return Err(LoadError::new(problem, "Give the agent a folder of its own."));
            }
            tracing::warn!(agent, "{problem}, which can then read it");
        }
        Ok(())
    }

    pub fn memory(&self) -> &Arc<Budget> {
        &self.memory
    }

    /// The size of the largest file that it loads.
    pub fn max_file(&self) -> Size {
        self.loader.max_file
    }
}

/// Where `path` is, or would be if it were created.
fn real_path(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    path.canonicalize().ok().or_else(|| Some(real_path(path.parent()?)?.join(path.file_name()?)))
}
