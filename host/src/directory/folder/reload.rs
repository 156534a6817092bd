//! Brings one agent up to date with its files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::scan::Files;
use super::tracked::Retry;
use crate::config::{self, AgentSettings, SettingsError, Stamp};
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

/// `NAME.toml`, as it was at one moment.
struct SettingsFile {
    path: PathBuf,
    text: String,
    loaded: Result<AgentSettings, SettingsError>,
}

impl SettingsFile {
    /// `None` if the file has changed since `stamp`: a read during a copy could wrongly give the defaults.
    fn read(path: PathBuf, stamp: Option<Stamp>) -> Option<Self> {
        let text = config::read_lossy(&path);
        let loaded = AgentSettings::load(&path);
        (Stamp::of(&path) == stamp).then_some(Self { path, text, loaded })
    }
}

/// Loads the agent at `wasm`, with the settings beside it.
pub async fn load_file(sandbox: &Arc<Sandbox>, wasm: &Path) -> Result<Program, FileError> {
    load(sandbox, wasm, AgentSettings::load(&wasm.with_extension("toml")), None).await
}

/// Reuses the compiled code of `current` if the file is unchanged.
async fn load(
    sandbox: &Arc<Sandbox>,
    wasm: &Path,
    settings: Result<AgentSettings, SettingsError>,
    current: Option<&Program>,
) -> Result<Program, FileError> {
    let settings = settings?;
    let name = wasm.file_stem().unwrap_or_default().to_string_lossy();
    let loaded = async {
        let code = sandbox.load(wasm, current.map(|program| &program.code)).await?;
        Program::new(sandbox, &name, code, settings).await
    };
    loaded.await.map_err(|error| FileError::wasm(wasm, error))
}

/// Like [`load`], for an agent that is to be served under `name`.
pub(super) async fn load_named(
    sandbox: &Arc<Sandbox>,
    name: &str,
    wasm: &Path,
    settings: Result<AgentSettings, SettingsError>,
    current: Option<&Program>,
) -> Result<Program, FileError> {
    name::check(name).map_err(|rule| FileError::wasm(wasm, LoadError::new(rule, "Rename the file.")))?;
    load(sandbox, wasm, settings, current).await
}

pub async fn apply(directory: &Directory, sandbox: &Arc<Sandbox>, name: &str, files: Files) -> Retry {
    let wasm = directory.wasm_path(name);
    let Some(toml) = SettingsFile::read(wasm.with_extension("toml"), files.toml) else {
        return Retry::EverySecond;
    };
    if files.wasm.is_none() {
        without_wasm(directory, name, toml, files);
        return Retry::Never;
    }

    let current = directory.table.read().wasm.get(name).cloned();
    let error = match load_named(sandbox, name, &wasm, toml.loaded.clone(), current.as_deref()).await {
        Ok(program) => {
            install(directory, program, current.is_some());
            return Retry::Never;
        }
        Err(error) => error,
    };
    let mut serving = "";
    if let Some(current) = current {
        serving = "\n  The previous version is still serving.";
        apply_new_settings(directory, sandbox, &current, toml).await;
    }
    let (kind, retry) = match &error {
        // Settings can name a folder that is yet to be made or mounted.
        FileError::Settings(_) => ("toml", Retry::EverySecond),
        FileError::Wasm(_, error) if error.is_transient => ("wasm", Retry::WithBackoff),
        FileError::Wasm(..) => ("wasm", Retry::Never),
    };
    let file = format!("{name}.{kind}");
    record_failure(directory, name, LoadFailure { file, error: format!("{error}{serving}"), files });
    retry
}

fn record_failure(directory: &Directory, name: &str, failure: LoadFailure) {
    if directory.table.read().broken.get(name) != Some(&failure) {
        directory.change(|table| table.broken.insert(name.to_owned(), failure.clone()));
        tracing::error!("{}", failure.error);
    }
}

fn install(directory: &Directory, program: Program, replaces: bool) {
    let name = program.name().clone();
    directory.install(Arc::new(program));
    let table = directory.table.read();
    match table.remote.get(&*name) {
        _ if table.configured.contains_key(&*name) => {
            tracing::error!(
                "{name}.wasm can't serve: a server in skep.toml has that name. Rename one of them."
            );
        }
        Some(holder) => tracing::error!(
            "{name}.wasm can't serve: the remote agent {} has that name. Rename the file, or delete that card.",
            holder.registration.identity
        ),
        None => tracing::info!("{} {name}", if replaces { "reloaded" } else { "loaded" }),
    }
}

/// Applies the new settings to the version that is still serving, so that a revoked grant takes
/// effect even while the `.wasm` or the `.toml` is broken.
async fn apply_new_settings(
    directory: &Directory,
    sandbox: &Arc<Sandbox>,
    current: &Program,
    toml: SettingsFile,
) {
    let salvaged = current.settings().salvaged(&toml.path, &toml.text);
    for settings in toml.loaded.into_iter().chain([salvaged]) {
        if settings == *current.settings() {
            return;
        }
        if let Ok(program) = Program::new(sandbox, current.name(), current.code.clone(), settings).await {
            return directory.install(Arc::new(program));
        }
    }
}

fn without_wasm(directory: &Directory, name: &str, toml: SettingsFile, files: Files) {
    let removed = directory.change(|table| {
        table.broken.remove(name);
        table.wasm.remove(name)
    });
    match toml.loaded {
        Ok(settings) => directory.set_remote_settings(name, settings),
        Err(error) => {
            let previous = directory.table.read().remote_settings.get(name).cloned().unwrap_or_default();
            directory.set_remote_settings(name, previous.salvaged(&toml.path, &toml.text));
            record_failure(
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
