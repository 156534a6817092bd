//! A gateway's folders and settings, and putting one together from them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;

use crate::config::Settings;
use crate::directory;
use crate::gateway::{Backend, Gateway};
use crate::outbound::proxy;
use crate::sandbox::{Compiler, Sandbox};

pub const DEFAULT_DATA: &str = ".skep";
pub const DEFAULT_CONFIG: &str = "skep.toml";

#[derive(clap::Args)]
pub struct Home {
    /// The folder of .wasm files; a missing one is created, with the starter agents [default: agents]
    #[arg(long, env = "SKEP_AGENTS", value_name = "DIR")]
    agents: Option<PathBuf>,
    /// The folder for the database and the compiled-code cache [default: .skep]
    #[arg(long, env = "SKEP_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// The settings file [default: skep.toml, if there is one]
    #[arg(long, env = "SKEP_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The form of the log on stderr
    #[arg(long, env = "SKEP_LOG_FORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    pub log_format: super::logging::Format,
}

/// The file that was named, or else the default one if it is there.
pub fn settings_file(named: Option<&Path>) -> Option<&Path> {
    named.or(Some(Path::new(DEFAULT_CONFIG)).filter(|path| path.symlink_metadata().is_ok()))
}

pub fn load_settings(named: Option<&Path>) -> anyhow::Result<Settings> {
    let absent = || Settings::without_file(DEFAULT_CONFIG.as_ref());
    Ok(settings_file(named).map(Settings::load).transpose()?.unwrap_or_else(absent))
}

impl Home {
    pub fn agents(&self, settings: &Settings) -> PathBuf {
        self.agents.clone().or(settings.agents.clone()).unwrap_or_else(|| "agents".into())
    }

    pub fn data(&self, settings: &Settings) -> PathBuf {
        self.data.clone().or(settings.data.clone()).unwrap_or_else(|| DEFAULT_DATA.into())
    }

    /// Starts a gateway, and returns once it has recovered its unfinished tasks. Agents load in the
    /// background. Auth, subscriptions, versions and schedules are set up only if `is_server`.
    pub async fn start(
        &self,
        settings: &Settings,
        backend: Backend,
        is_server: bool,
    ) -> anyhow::Result<Arc<Gateway>> {
        proxy::check_variables().map_err(anyhow::Error::msg)?;
        let directory = backend.directory.clone();
        let folder = directory.folder();
        directory::create_with_starters(folder).with_context(|| {
            format!("can't use {} as the agents folder; choose another with --agents", folder.display())
        })?;
        let sandbox = Sandbox::new(settings, &self.data(settings), Compiler::Child)?;
        directory.restore_cards().await?;
        let gateway = Gateway::open(settings, backend, sandbox.memory().clone())?;
        if is_server {
            gateway.set_auth(&settings.auth);
            tokio::spawn(gateway.run_subscriptions());
            tokio::spawn(directory.clone().keep_versions());
        }
        gateway.recover().await?;
        tokio::spawn(directory::watch_folder(directory, sandbox));
        tokio::spawn(gateway.clone().keep_up());
        if is_server {
            tokio::spawn(gateway.clone().run_schedules());
        }
        Ok(gateway)
    }
}
