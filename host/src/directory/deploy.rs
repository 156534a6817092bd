//! Puts uploaded agents into the folder, and takes them out. A file gets its name only once it is
//! known to load, so a bad upload replaces nothing. The folder's watcher does the rest.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tempfile::TempPath;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::folder::{self, Files};
use super::{Arrival, Directory, Table};
use crate::error::DeployError;
use crate::model::text::quoted;
use crate::model::{Caller, name};
use crate::sandbox::{Program, Sandbox};

const MAX_UPLOADS: usize = 8;
const MAX_AGENTS: usize = 10_000;
/// The limit on agents for each owner but an admin, so that one owner can't use up `MAX_AGENTS`.
const MAX_OWNED: usize = 1000;
/// Makes a staged file hidden, so that the watcher ignores it.
const PREFIX: &str = ".upload-";
/// An upload this old was left by a crash.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);
const WATCHER_TIMEOUT: Duration = Duration::from_secs(300);

/// Changes an agent's file in the agents folder of every node.
#[async_trait]
pub trait Distribution: Send + Sync {
    /// Gives the `staged` file the agent's name.
    async fn install_file(&self, name: &str, staged: TempPath) -> Result<(), DeployError>;

    async fn remove_file(&self, name: &str) -> Result<(), DeployError>;
}

pub struct Deploys {
    permits: Arc<Semaphore>,
    /// Held from a change of a file until that has taken effect.
    pub(super) changing: Mutex<()>,
}

impl Default for Deploys {
    fn default() -> Self {
        Self { permits: Arc::new(Semaphore::new(MAX_UPLOADS)), changing: Mutex::new(()) }
    }
}

/// An upload in progress. Dropping it deletes the staged file.
pub struct Upload {
    pub name: String,
    directory: Arc<Directory>,
    sandbox: Arc<Sandbox>,
    file: tokio::fs::File,
    path: TempPath,
    size: usize,
    _permit: OwnedSemaphorePermit,
}

impl Directory {
    pub async fn begin_upload(self: &Arc<Self>, name: &str) -> Result<Upload, DeployError> {
        check_name(name)?;
        self.ready().await;
        self.table.read().check_can_add(name)?;
        let busy = |why: &str| DeployError::Busy(why.into());
        let sandbox = self.sandbox.get().cloned().ok_or_else(|| busy("the agents folder is not watched"))?;
        let permit = self.deploys.permits.clone().try_acquire_owned();
        let _permit = permit.map_err(|_| busy(&format!("{MAX_UPLOADS} agents are being deployed")))?;
        let folder = self.folder.clone();
        let staged = tokio::task::spawn_blocking(move || stage(&folder)).await.map_err(io::Error::from)?;
        let (file, path) = staged?.into_parts();
        Ok(Upload {
            name: name.into(),
            directory: self.clone(),
            sandbox,
            file: file.into(),
            path,
            size: 0,
            _permit,
        })
    }

    /// Returns once the agent is gone. Its settings, state and versions stay.
    pub async fn undeploy(&self, name: &str, nodes: &dyn Distribution) -> Result<(), DeployError> {
        check_name(name)?;
        let _guard = self.deploys.changing.lock().await;
        self.remove_file(name, nodes).await
    }

    /// Call it while no other change is made.
    pub(super) async fn remove_file(&self, name: &str, nodes: &dyn Distribution) -> Result<(), DeployError> {
        self.note_version(name, Arrival::Found, None).await;
        nodes.remove_file(name).await?;
        self.mark_removed(name);
        let is_gone = |table: &Table| {
            let is_broken = table.broken.get(name).is_some_and(|failure| failure.files.wasm.is_some());
            !table.wasm.contains_key(name) && !is_broken
        };
        self.wait_for_watcher(|table| (is_gone(table) || self.has_file(name)).then_some(Ok(()))).await
    }

    pub fn wasm_path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.wasm"))
    }

    async fn wait_for_watcher(
        &self,
        outcome: impl Fn(&Table) -> Option<Result<(), DeployError>>,
    ) -> Result<(), DeployError> {
        let late = |_| DeployError::Busy("the file is changed, but the gateway has not caught up".into());
        timeout(WATCHER_TIMEOUT, self.until(outcome)).await.map_err(late)?
    }
}

impl Table {
    fn check_can_add(&self, name: &str) -> Result<(), DeployError> {
        if let Some(holder) = self.remote.get(name) {
            return Err(DeployError::Conflict(format!(
                "the remote agent {} has that name; choose another, or delete that card",
                holder.registration.identity
            )));
        }
        if self.configured.contains_key(name) {
            return Err(DeployError::Conflict("a server in skep.toml has that name; choose another".into()));
        }
        if self.wasm.len() >= MAX_AGENTS && !self.wasm.contains_key(name) {
            return Err(DeployError::Conflict(format!(
                "the gateway has {MAX_AGENTS} agents; remove one first"
            )));
        }
        Ok(())
    }
}

impl Upload {
    /// Refuses at once a file that is announced as too large.
    pub fn expect(&self, size: usize) -> Result<(), DeployError> {
        let limit = self.sandbox.max_file();
        if size > limit.0 { Err(DeployError::TooLarge(limit)) } else { Ok(()) }
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<(), DeployError> {
        self.size += bytes.len();
        self.expect(self.size)?;
        Ok(self.file.write_all(bytes).await?)
    }

    /// Refuses a file that would give `owner` more than its share of the folder.
    async fn check_quota(&self, owner: &Caller) -> Result<(), DeployError> {
        let path = self.directory.folder.clone();
        let listing =
            tokio::task::spawn_blocking(move || folder::list(&path)).await.map_err(io::Error::from)??;
        // `count` and `size` cover the owner's other agents. `replaced` is the size of this one's old file.
        let mut count = 0;
        let mut size = 0;
        let mut replaced = None;
        for (name, files) in listing.agents.iter().filter(|(name, _)| owner.may_deploy(name)) {
            match files.wasm.map(|stamp| stamp.length() as usize) {
                Some(length) if *name == self.name => replaced = Some(length),
                Some(length) => {
                    count += 1;
                    size += length;
                }
                None => {}
            }
        }
        let limit = self.sandbox.max_deployed();
        if size + self.size > limit.0 && replaced.is_none_or(|length| self.size > length) {
            return Err(DeployError::OverQuota(limit));
        }
        if count >= MAX_OWNED && replaced.is_none() && !owner.is_admin() {
            return Err(DeployError::Conflict(format!("you own {MAX_OWNED} agents; remove one first")));
        }
        Ok(())
    }

    /// Returns once the agent is live.
    pub async fn finish(
        mut self,
        owner: &Caller,
        arrival: Arrival<'_>,
        nodes: &dyn Distribution,
    ) -> Result<(), DeployError> {
        // Checked before the costly compile, and again below under the lock that excludes other deploys.
        self.check_quota(owner).await?;
        let directory = &self.directory;
        let name = &*self.name;
        self.file.flush().await?;
        self.file.sync_all().await?;
        let settings = directory.settings_file(name)?;
        let tried = async {
            let code = self.sandbox.load(&self.path, None).await?;
            Program::new(&self.sandbox, name, code, settings).await
        };
        let digest =
            tried.await.map_err(|error| DeployError::Unusable(format!("{name}.wasm: {error}")))?.code.digest;

        let _guard = directory.deploys.changing.lock().await;
        directory.table.read().check_can_add(name)?;
        self.check_quota(owner).await?;
        directory.note_version(name, Arrival::Found, None).await;
        let replaced = directory.live_digest(name);
        directory.hints.lock().push((name.into(), folder::Hint::Deploying));
        nodes.install_file(name, self.path).await?;
        tokio::fs::File::open(&directory.folder).await?.sync_all().await?;
        let ours = Files::of(&directory.folder, name);
        let outcome = |table: &Table| match (table.wasm.get(name), table.broken.get(name)) {
            (_, Some(failure)) if failure.files == ours => {
                Some(Err(DeployError::Unusable(failure.error.clone())))
            }
            (Some(program), None) if program.code.digest == digest => Some(Ok(())),
            _ if Files::of(&directory.folder, name).wasm != ours.wasm => {
                Some(Err(DeployError::Conflict("another file took its place meanwhile".into())))
            }
            _ => None,
        };
        directory.wait_for_watcher(outcome).await?;
        directory.note_version(name, arrival, replaced).await;
        Ok(())
    }
}

/// Removes the agent's file from this gateway's folder alone.
pub async fn remove_local_file(directory: &Directory, name: &str) -> Result<(), DeployError> {
    match tokio::fs::remove_file(directory.wasm_path(name)).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(DeployError::Unknown(name.into())),
        removed => Ok(removed?),
    }
}

pub(super) fn check_name(name: &str) -> Result<(), DeployError> {
    name::check(name).map_err(|rule| DeployError::Unusable(format!("{} can't be used: {rule}", quoted(name))))
}

/// Creates a hidden file in the agents folder, to be renamed to `NAME.wasm`. Deletes abandoned ones.
pub fn stage(folder: &Path) -> io::Result<tempfile::NamedTempFile> {
    for entry in fs::read_dir(folder)?.flatten() {
        let is_old = || Some(entry.metadata().ok()?.modified().ok()?.elapsed().ok()? > ABANDONED_AFTER);
        if entry.file_name().to_string_lossy().starts_with(PREFIX) && is_old() == Some(true) {
            // If this fails, the file only wastes disk space.
            let _ = fs::remove_file(entry.path());
        }
    }
    tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o644)).tempfile_in(folder)
}
