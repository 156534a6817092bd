//! `skep new` and `skep build`: agent projects, in each language that skep can build.
//!
//! Every function blocks, and prints its own progress.

#![warn(missing_docs)]

mod embedded;
mod files;
mod language;
mod new;
mod progress;
mod project;
mod publish;
mod recipe;
mod sdk;
#[cfg(test)]
mod tests;
mod tools;
mod watch;

use std::path::{Path, PathBuf};
use std::time::Instant;

use indicatif::DecimalBytes;

pub use crate::language::Language;
use crate::project::Project;

/// Creates the project `name` in the working folder, prints what to do next, and returns its folder.
pub fn new_project(name: &str, language: Language) -> anyhow::Result<PathBuf> {
    let folder = new::create(Path::new(""), name, language)?;
    progress::conclude(new::next_steps(name, language));
    Ok(folder)
}

/// Builds the project that holds `dir` into `out`, or else into the project's own `out`. Returns the
/// path of the `.wasm` file.
pub fn build(dir: &Path, out: Option<&Path>) -> anyhow::Result<PathBuf> {
    let started = Instant::now();
    let project = Project::find(dir, out)?;
    let _one_build_at_a_time = project.lock()?;
    sdk::unpack(&project.root, project.language)?;
    let wasm = recipe::compile(&project)?;
    let path = publish::publish(&project, &wasm)?;
    let (size, seconds) = (DecimalBytes(wasm.len() as u64), started.elapsed().as_secs_f32());
    progress::conclude(format_args!("Built {} ({size}) in {seconds:.1} s", files::shown(&path)));
    Ok(path)
}

/// Builds now, and again whenever a source changes. Returns only if `dir` is in no project, or the
/// project is removed.
pub fn watch(dir: &Path, out: Option<&Path>) -> anyhow::Result<()> {
    let project = Project::find(dir, out)?;
    let mut sources = watch::Sources::of(&project);
    loop {
        if let Err(error) = build(&project.root, out) {
            progress::note(format_args!("error: {error:#}"));
        }
        sources.accept_lock_files();
        progress::note(format_args!("Watching {} for changes. Ctrl-C stops.", project.name));
        let changed = sources.wait_for_change()?;
        progress::note(format_args!("\n{} changed", files::shown(&changed)));
    }
}
