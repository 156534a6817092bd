//! From a `.wasm` file to code that can be instantiated.

mod cache;
mod compile;
mod headroom;
mod identify;
mod link;
mod relocate;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use wasmtime::component::InstancePre;

pub use compile::{Compiler, compile_into};

use self::cache::Cache;
use super::Sandbox;
use super::engine::{Engines, SPARE_SLOTS};
use super::guest::Guest;
use super::shape::{self, Shape};
use crate::config::Size;
use crate::model::{Digest, text};

/// Files up to this size compile in their own queue, so that they never wait for a large one.
const SMALL_FILE: u64 = 2 << 20;

/// Why a file is not a usable agent, and what to do about it.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("can't load: {problem}\n  {advice}")]
pub struct LoadError {
    problem: String,
    advice: String,
    /// Whether the cause lies outside the file, so that a retry may work.
    pub is_transient: bool,
}

impl LoadError {
    pub fn new(problem: impl AsRef<str>, advice: impl Into<String>) -> Self {
        // A problem may quote names from the file.
        let problem = text::printable(&text::shorten(problem.as_ref(), 1000));
        Self { problem, advice: advice.into(), is_transient: false }
    }

    pub fn transient(problem: impl AsRef<str>, advice: impl Into<String>) -> Self {
        Self { is_transient: true, ..Self::new(problem, advice) }
    }

    fn unreadable(error: io::Error) -> Self {
        Self::transient(error.to_string(), "Check that the file exists, and that skep may read it.")
    }
}

/// Compiled and linked code.
#[derive(Clone)]
pub struct Code {
    /// The digest of the `.wasm` file.
    pub digest: Digest,
    pub(super) pre: InstancePre<Guest>,
    pub(super) shape: Arc<dyn Shape>,
}

impl Code {
    /// What kind of file it is, in words.
    pub fn kind(&self) -> &'static str {
        self.shape.name()
    }

    /// The interfaces that it imports.
    pub fn imports(&self) -> Vec<String> {
        let component = self.pre.component().component_type();
        component.imports(self.pre.engine()).map(|(name, _)| name.to_owned()).collect()
    }
}

pub struct Loader {
    cache: Cache,
    compiler: Compiler,
    pub(super) max_file: Size,
    small_compiles: Semaphore,
    large_compiles: Semaphore,
    pub(super) spare_slots: Semaphore,
}

impl Loader {
    pub fn new(
        cache: PathBuf,
        compiler: Compiler,
        max_file: Size,
        engines: &Engines,
    ) -> anyhow::Result<Self> {
        let mut engine_settings = DefaultHasher::new();
        (engines.plain.engine.precompile_compatibility_hash(), headroom::PAGES, link::REVISION)
            .hash(&mut engine_settings);
        Ok(Self {
            cache: Cache::create(cache, engine_settings.finish())?,
            compiler,
            max_file,
            small_compiles: Semaphore::new(2),
            large_compiles: Semaphore::new(2),
            spare_slots: Semaphore::new(SPARE_SLOTS),
        })
    }

    fn digest_and_size(&self, path: &Path) -> Result<(Digest, u64), LoadError> {
        let metadata = path.metadata().map_err(LoadError::unreadable)?;
        if !metadata.is_file() {
            return Err(LoadError::new("it is not a regular file", "An agent is one .wasm file."));
        }
        if metadata.len() > self.max_file.0 as u64 {
            let problem = format!("it is larger than {}", self.max_file);
            return Err(LoadError::new(
                problem,
                "Build it in release mode, or raise `limits.wasm` in skep.toml.",
            ));
        }
        let digest = Digest::of_written(|hasher| io::copy(&mut File::open(path)?, hasher));
        Ok((digest.map_err(LoadError::unreadable)?, metadata.len()))
    }
}

impl Sandbox {
    /// Loads the file at `path`, compiling it unless it is `current` or in the cache.
    pub async fn load(self: &Arc<Self>, path: &Path, current: Option<&Code>) -> Result<Code, LoadError> {
        let owned_path = path.to_owned();
        let (digest, size) =
            self.blocking(move |sandbox| sandbox.loader.digest_and_size(&owned_path)).await?;
        if let Some(current) = current.filter(|current| current.digest == digest) {
            return Ok(current.clone());
        }
        if let Some(code) = self.blocking(move |sandbox| sandbox.open_cached(digest)).await? {
            return Ok(code);
        }
        let loader = &self.loader;
        let queue = if size <= SMALL_FILE { &loader.small_compiles } else { &loader.large_compiles };
        let _permit = queue.acquire().await;
        // A copy of the same file may have been compiled meanwhile.
        if let Some(code) = self.blocking(move |sandbox| sandbox.open_cached(digest)).await? {
            return Ok(code);
        }
        let digest = loader.compiler.run(path, &loader.cache).await?;
        let code = self.blocking(move |sandbox| sandbox.open_cached(digest)).await?;
        code.ok_or_else(|| LoadError::transient("its compiled code can't be read back", cache::ADVICE))
    }

    /// Loads code that is no longer in the agents folder: from the cache, or else from `file`.
    pub(super) async fn load_earlier(
        self: &Arc<Self>,
        digest: Digest,
        file: impl Future<Output = Option<Vec<u8>>>,
    ) -> Result<Code, String> {
        if let Ok(Some(code)) = self.blocking(move |sandbox| sandbox.open_cached(digest)).await {
            return Ok(code);
        }
        let file = file.await.filter(|file| Digest::of(file) == digest);
        let file = file.ok_or("the version of the agent that began it is gone")?;
        let loaded = async {
            let copy =
                tempfile::NamedTempFile::new_in(&self.loader.cache.folder).map_err(LoadError::unreadable)?;
            tokio::fs::write(copy.path(), file).await.map_err(LoadError::unreadable)?;
            self.load(copy.path(), None).await
        };
        loaded.await.map_err(|error| format!("the version of the agent that began it {error}"))
    }

    pub(super) async fn source_of(&self, digest: Digest) -> Option<Vec<u8>> {
        tokio::fs::read(self.loader.cache.source(digest)).await.ok()
    }

    fn open_cached(&self, digest: Digest) -> Result<Option<Code>, LoadError> {
        let Some((runtime, component)) = self.loader.cache.open(digest, &self.engines) else {
            return Ok(None);
        };
        let linked = runtime.linker().and_then(|linker| linker.instantiate_pre(&component));
        let pre = linked.map_err(|error| LoadError::new(format!("{error:#}"), identify::IMPORTS_HINT))?;
        let shape = shape::of(&pre, &self.loader.cache.source(digest));
        let shape = shape.map_err(|error| LoadError::new(format!("{error:#}"), identify::SHAPES_HINT))?;
        Ok(Some(Code { digest, pre, shape }))
    }

    pub(super) async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, LoadError> + Send + 'static,
    ) -> Result<T, LoadError> {
        let sandbox = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&sandbox)).await;
        done.map_err(|error| LoadError::new(error.to_string(), "This is a fault in skep; please report it."))?
    }
}
