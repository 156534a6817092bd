//! Loads agents with no server, for `run`, `inspect` and `check`.

use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;

use super::home::{DEFAULT_DATA, load_settings};
use crate::config::Settings;
use crate::directory;
use crate::sandbox::{Compiler, Program, Sandbox};

/// A small instance pool starts sooner.
const MAX_INSTANCES: usize = 256;

#[derive(clap::Args)]
pub struct AgentFile {
    /// The agent; NAME.toml beside it gives its settings
    #[arg(value_name = "FILE.wasm")]
    pub file: PathBuf,
    /// The gateway's settings file [default: skep.toml, if there is one]
    #[arg(long, env = "SKEP_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder for the compiled-code cache [default: .skep, if there is one]
    #[arg(long, env = "SKEP_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
}

pub struct Loaded {
    pub settings: Settings,
    pub sandbox: Arc<Sandbox>,
    pub program: Arc<Program>,
    _scratch: Option<TempDir>,
}

/// A sandbox for a command that ends soon.
pub struct OfflineSandbox {
    pub sandbox: Arc<Sandbox>,
    scratch: Option<TempDir>,
}

impl OfflineSandbox {
    /// With no `data` folder, compiled code is cached in a temporary one, which is deleted on drop.
    pub fn new(settings: &mut Settings, data: Option<PathBuf>) -> anyhow::Result<Self> {
        settings.limits.running = settings.limits.running.min(MAX_INSTANCES);
        let (data, scratch) = match data {
            Some(data) => (data, None),
            None => {
                let scratch = TempDir::new()?;
                (scratch.path().to_owned(), Some(scratch))
            }
        };
        Ok(Self { sandbox: Sandbox::new(settings, &data, Compiler::Child)?, scratch })
    }
}

impl AgentFile {
    pub async fn load(&self) -> anyhow::Result<Loaded> {
        let mut settings = load_settings(self.config.as_deref())?;
        let existing = Some(PathBuf::from(DEFAULT_DATA)).filter(|data| data.is_dir());
        let data = self.data.clone().or(settings.data.take()).or(existing);
        let OfflineSandbox { sandbox, scratch } = OfflineSandbox::new(&mut settings, data)?;
        let program = Arc::new(directory::load_file(&sandbox, &self.file).await?);
        Ok(Loaded { settings, sandbox, program, _scratch: scratch })
    }
}
