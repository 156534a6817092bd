//! Compiles in a child process, so that a hostile file can't crash, stall or bloat the gateway.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Resource, Rlimit};
use wasmtime::Engine;

use super::cache::{self, Cache};
use super::{LoadError, headroom, identify, link};
use crate::config::{Size, Span};
use crate::model::Digest;
use crate::sandbox::engine::base_config;

const MAX_TIME: Span = Span::secs(300);
const MAX_MEMORY: Size = Size::mib(8192);
/// Gives a compile about half the CPU share of a normal process. With much less, a large file would
/// not finish within [`MAX_TIME`] on a busy machine.
const NICENESS: i32 = 3;

pub enum Compiler {
    /// The hidden `compile` command of this program.
    Child,
    /// For unit tests, whose program has no such command.
    #[cfg(test)]
    InProcess,
}

impl Compiler {
    /// Puts the file's code in the cache, and returns the digest of what it read.
    pub(super) async fn run(&self, wasm: &Path, cache: &Cache) -> Result<Digest, LoadError> {
        match self {
            Self::Child => in_child(wasm, cache).await,
            #[cfg(test)]
            Self::InProcess => compile(wasm, cache),
        }
    }
}

async fn in_child(wasm: &Path, cache: &Cache) -> Result<Digest, LoadError> {
    let spawn_error = |error| {
        LoadError::transient(
            format!("the compiler can't start: {error}"),
            "Check the limits on skep's processes, files and memory.",
        )
    };
    // On Linux this is the running program even after an upgrade has replaced its file.
    let program =
        if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() };
    let mut command = tokio::process::Command::new(program.map_err(spawn_error)?);
    command.args(["compile", "--"]).args([wasm, &cache.folder]).arg(cache.engine_settings.to_string());
    command.env_clear().stdin(Stdio::null()).kill_on_drop(true);
    // Transient, because an overloaded machine fails in the same way as a file that is too costly.
    let limits = format!("Compiling may take {MAX_TIME} and {MAX_MEMORY}.");
    let too_slow = |_| {
        LoadError::transient("it takes too long to compile", format!("{limits} Build it with optimisation."))
    };
    let output = tokio::time::timeout(MAX_TIME.0, command.output()).await;
    let output = output.map_err(too_slow)?.map_err(spawn_error)?;
    let reply: Option<Result<String, LoadError>> = serde_json::from_slice(&output.stdout).ok();
    let digest = reply.transpose()?.as_deref().and_then(Digest::from_hex);
    digest.ok_or_else(|| {
        LoadError::transient(
            format!("the compiler stopped with {}", output.status),
            format!("The file may be damaged or too costly. {limits} Build it again, with optimisation."),
        )
    })
}

/// The child's side. Returns the reply to print.
pub fn compile_into(wasm: &Path, folder: PathBuf, engine_settings: u64) -> serde_json::Result<String> {
    // Errors are ignored: these calls fail only if a stricter priority or limit already applies.
    let _ = rustix::process::nice(NICENESS);
    let limit = Some(MAX_MEMORY.0 as u64);
    let _ = rustix::process::setrlimit(Resource::Data, Rlimit { current: limit, maximum: limit });
    serde_json::to_string(&compile(wasm, &Cache { folder, engine_settings }).map(|digest| digest.to_string()))
}

fn compile(wasm: &Path, cache: &Cache) -> Result<Digest, LoadError> {
    let bytes = std::fs::read(wasm).map_err(LoadError::unreadable)?;
    let component = identify::as_component(&bytes)?;
    let code = Engine::new(&base_config()).and_then(|engine| {
        if let Some(rewritten) = optimized(&component)
            && let Ok(code) = engine.precompile_component(&rewritten)
        {
            return Ok(code);
        }
        // Fall back to the original, so that the offsets in an error match the user's file.
        engine.precompile_component(&component)
    });
    let code = code.map_err(|error| {
        let advice =
            "Rebuild it without threads, 64-bit memory, async functions or the legacy form of exceptions.";
        LoadError::new(format!("it is invalid, or uses a feature that skep lacks: {error:#}"), advice)
    })?;
    let digest = Digest::of(&bytes);
    let save_error =
        |error| LoadError::transient(format!("its compiled code can't be saved: {error}"), cache::ADVICE);
    cache.put(digest, &bytes, &code).map_err(save_error)?;
    Ok(digest)
}

/// The component, rewritten so that its instances start faster. `None` if no rewrite applies.
fn optimized(component: &[u8]) -> Option<Vec<u8>> {
    let linked = link::linked(component);
    let with_headroom = headroom::added_to(linked.as_deref().unwrap_or(component));
    with_headroom.or(linked)
}
