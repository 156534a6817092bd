//! Brings one agent up to date with its files.

use std::path::Path;
use std::sync::Arc;

use super::scan::Files;
use crate::config::{self, AgentSettings, SettingsError};
use crate::directory::{Directory, LoadFailure};
use crate::model::{name, text};
use crate::sandbox::{LoadError, Program, Sandbox};

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("{0}: {1}")]
    Wasm(String, LoadError),
    #[error(transparent)]
    Settings(#[from] SettingsError),
}

impl FileError {
    fn wasm(path: &Path, error: LoadError) -> Self {
        Self::Wasm(text::printable(&path.to_string_lossy()), error)
    }
}

/// Loads the agent at `wasm`, with the settings beside it. `current` saves work if it is unchanged.
pub async fn load_file(
    sandbox: &Arc<Sandbox>,
    wasm: &Path,
    current: Option<&Program>,
) -> Result<Program, FileError> {
    let name = wasm.file_stem().unwrap_or_default().to_string_lossy();
    let settings = AgentSettings::load(&wasm.with_extension("toml"))?;
    let loaded = async {
        let code = sandbox.load(wasm, current.map(|program| &program.code)).await?;
        Program::new(sandbox, &name, code, settings).await
    };
    loaded.await.map_err(|error| FileError::wasm(wasm, error))
}

/// Says whether to try again though the files stay as they are: settings can name a folder that is
/// yet to be made or mounted.
pub async fn apply(directory: &Directory, sandbox: &Arc<Sandbox>, name: &str, files: Files) -> bool {
    let wasm = directory.folder.join(format!("{name}.wasm"));
    if files.wasm.is_none() {
        without_wasm(directory, name, &wasm.with_extension("toml"), files);
        return false;
    }

    let current = directory.table.read().wasm.get(name).cloned();
    let loaded = match name::check(name) {
        Ok(()) => load_file(sandbox, &wasm, current.as_deref()).await,
        Err(rule) => Err(FileError::wasm(&wasm, LoadError::new(rule, "Rename the file."))),
    };
    let error = match loaded {
        Ok(program) => {
            install(directory, program, current.is_some());
            return false;
        }
        Err(error) => error,
    };
    let mut serving = "";
    if let Some(current) = current {
        serving = "\n  The previous version is still serving.";
        apply_new_settings(directory, sandbox, &current, &wasm.with_extension("toml")).await;
    }
    let is_in_settings = matches!(error, FileError::Settings(_));
    let file = format!("{name}.{}", if is_in_settings { "toml" } else { "wasm" });
    note_failure(directory, name, LoadFailure { file, error: format!("{error}{serving}"), files });
    is_in_settings
}

fn note_failure(directory: &Directory, name: &str, failure: LoadFailure) {
    if directory.table.read().broken.get(name) != Some(&failure) {
        directory.change(|table| table.broken.insert(name.to_owned(), failure.clone()));
        tracing::error!("{}", failure.error);
    }
}

fn install(directory: &Directory, program: Program, replaces: bool) {
    let name = program.name().clone();
    directory.install(Arc::new(program));
    match directory.table.read().remote.get(&*name) {
        Some(holder) => tracing::error!(
            "{name}.wasm can't serve: the remote agent {} has that name. Rename the file, or delete that card.",
            holder.registration.identity
        ),
        None => tracing::info!("{} {name}", if replaces { "reloaded" } else { "loaded" }),
    }
}

/// A withdrawn grant must not wait for a broken file to be mended, whichever file that is.
async fn apply_new_settings(directory: &Directory, sandbox: &Arc<Sandbox>, current: &Program, toml: &Path) {
    let salvaged = current.settings().salvaged(toml, &config::read_lossy(toml));
    for settings in AgentSettings::load(toml).into_iter().chain([salvaged]) {
        if settings == *current.settings() {
            return;
        }
        if let Ok(program) = Program::new(sandbox, current.name(), current.code.clone(), settings).await {
            return directory.install(Arc::new(program));
        }
    }
}

fn without_wasm(directory: &Directory, name: &str, toml: &Path, files: Files) {
    let removed = directory.change(|table| {
        table.broken.remove(name);
        table.wasm.remove(name)
    });
    match AgentSettings::load(toml) {
        Ok(settings) => directory.set_remote_settings(name, settings),
        Err(error) => {
            let previous = directory.table.read().remote_settings.get(name).cloned().unwrap_or_default();
            directory.set_remote_settings(name, previous.salvaged(toml, &config::read_lossy(toml)));
            note_failure(
                directory,
                name,
                LoadFailure { file: format!("{name}.toml"), error: error.to_string(), files },
            );
        }
    }
    if removed.is_some() {
        tracing::info!("removed {name}");
    }
}
