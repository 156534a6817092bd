//! Puts uploaded agents into the folder, and takes them out. A file gets its name only once it is
//! known to load, so a bad upload replaces nothing. The folder's watcher does the rest.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempPath;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::folder::{self, Files};
use super::{Directory, Table};
use crate::config::{AgentSettings, Size};
use crate::model::text::quoted;
use crate::model::{Caller, name};
use crate::sandbox::{Program, Sandbox};
use crate::store::StoreError;
use crate::store::nats::FILES;

const MAX_UPLOADS: usize = 8;
const MAX_AGENTS: usize = 10_000;
/// Of one owner that is not an admin, so that it can't use up the gateway's.
const MAX_OWNED: usize = 1000;
/// Hidden, so that the watcher passes it by.
const PREFIX: &str = ".upload-";
/// An upload this old was left by a crash.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);
const WATCHER_WAIT: Duration = Duration::from_secs(300);

#[derive(Debug, thiserror::Error)]
pub enum DeployError {
    #[error("{0}")]
    Unusable(String),
    #[error("the file is larger than {0}; build it in release mode, or raise `limits.wasm` in skep.toml")]
    TooLarge(Size),
    #[error(
        "with this file, the agents that you own would pass {0}; remove some, or raise `limits.deployed` in skep.toml"
    )]
    OverQuota(Size),
    #[error("{0}")]
    Conflict(String),
    #[error("there is no wasm agent {0}")]
    Unknown(String),
    #[error("{0}; try again later")]
    Busy(String),
    #[error("can't change the agents folder: {}; the gateway needs room and the right to write there", .0.kind())]
    Folder(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub struct Deploys {
    places: Arc<Semaphore>,
    /// Held from a change of a file until that has taken effect.
    changing: Mutex<()>,
}

impl Default for Deploys {
    fn default() -> Self {
        Self { places: Arc::new(Semaphore::new(MAX_UPLOADS)), changing: Mutex::new(()) }
    }
}

/// A file on its way in. Dropping it leaves nothing behind.
pub struct Upload {
    pub name: String,
    directory: Arc<Directory>,
    sandbox: Arc<Sandbox>,
    file: tokio::fs::File,
    path: TempPath,
    size: usize,
    _place: OwnedSemaphorePermit,
}

impl Directory {
    pub async fn begin_upload(self: &Arc<Self>, name: &str) -> Result<Upload, DeployError> {
        check_name(name)?;
        self.ready().await;
        self.table.read().check_room(name)?;
        let busy = |why: &str| DeployError::Busy(why.into());
        let sandbox = self.sandbox.get().cloned().ok_or_else(|| busy("the agents folder is not watched"))?;
        let place = self.deploys.places.clone().try_acquire_owned();
        let _place = place.map_err(|_| busy(&format!("{MAX_UPLOADS} agents are being deployed")))?;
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
            _place,
        })
    }

    /// Returns once the agent is gone. Its settings stay.
    pub async fn remove_file(&self, name: &str) -> Result<(), DeployError> {
        check_name(name)?;
        let _alone = self.deploys.changing.lock().await;
        match self.shared.get() {
            Some(shared) if shared.store.versions(FILES).await?.contains_key(name) => {
                shared.store.set(FILES, name, None).await?;
                self.refresh().await?;
            }
            _ => match tokio::fs::remove_file(self.wasm_path(name)).await {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    return Err(DeployError::Unknown(name.into()));
                }
                removed => removed?,
            },
        }
        self.dismiss(name);
        let is_gone = |table: &Table| {
            let is_broken = table.broken.get(name).is_some_and(|failure| failure.files.wasm.is_some());
            !table.wasm.contains_key(name) && !is_broken
        };
        self.watcher_shows(|table| (is_gone(table) || self.has_file(name)).then_some(Ok(()))).await
    }

    pub(super) fn wasm_path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.wasm"))
    }

    async fn watcher_shows(
        &self,
        shown: impl Fn(&Table) -> Option<Result<(), DeployError>>,
    ) -> Result<(), DeployError> {
        let late = |_| DeployError::Busy("the file is changed, but the gateway has not caught up".into());
        timeout(WATCHER_WAIT, self.until(shown)).await.map_err(late)?
    }
}

impl Table {
    fn check_room(&self, name: &str) -> Result<(), DeployError> {
        Err(DeployError::Conflict(match self.remote.get(name) {
            Some(holder) => format!(
                "the remote agent {} has that name; choose another, or delete that card",
                holder.registration.identity
            ),
            None if self.wasm.len() >= MAX_AGENTS && !self.wasm.contains_key(name) => {
                format!("the gateway has {MAX_AGENTS} agents; remove one first")
            }
            None => return Ok(()),
        }))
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
        let (mut count, mut size, mut replaced) = (0, 0, None);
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
    pub async fn finish(mut self, owner: &Caller) -> Result<(), DeployError> {
        // Before the compiler is troubled, and again once no other deploy can come between.
        self.check_quota(owner).await?;
        let (directory, name) = (&self.directory, &*self.name);
        self.file.flush().await?;
        self.file.sync_all().await?;
        let wasm = directory.wasm_path(name);
        let settings = AgentSettings::load(&wasm.with_extension("toml"))
            .map_err(|error| DeployError::Unusable(error.to_string()))?;
        let tried = async {
            let code = self.sandbox.load(&self.path, None).await?;
            Program::new(&self.sandbox, name, code, settings).await
        };
        let digest =
            tried.await.map_err(|error| DeployError::Unusable(format!("{name}.wasm: {error}")))?.code.digest;

        let _alone = directory.deploys.changing.lock().await;
        directory.table.read().check_room(name)?;
        self.check_quota(owner).await?;
        directory.hints.lock().push((name.into(), folder::Hint::Deploying));
        match directory.shared.get() {
            Some(shared) => {
                shared.store.set(FILES, name, Some(tokio::fs::read(&self.path).await?)).await?;
                directory.refresh().await?;
            }
            None => self.path.persist(&wasm).map_err(|failed| failed.error)?,
        }
        tokio::fs::File::open(&directory.folder).await?.sync_all().await?;
        let ours = Files::of(&directory.folder, name);
        let shown = |table: &Table| match (table.wasm.get(name), table.broken.get(name)) {
            (_, Some(failure)) if failure.files == ours => {
                Some(Err(DeployError::Unusable(failure.error.clone())))
            }
            (Some(program), None) if program.code.digest == digest => Some(Ok(())),
            _ => (Files::of(&directory.folder, name).wasm != ours.wasm)
                .then(|| Err(DeployError::Conflict("another file took its place meanwhile".into()))),
        };
        directory.watcher_shows(shown).await
    }
}

fn check_name(name: &str) -> Result<(), DeployError> {
    name::check(name).map_err(|rule| DeployError::Unusable(format!("{} can't be used: {rule}", quoted(name))))
}

pub(super) fn stage(folder: &Path) -> io::Result<tempfile::NamedTempFile> {
    for entry in fs::read_dir(folder)?.flatten() {
        let is_old = || Some(entry.metadata().ok()?.modified().ok()?.elapsed().ok()? > ABANDONED);
        if entry.file_name().to_string_lossy().starts_with(PREFIX) && is_old() == Some(true) {
            // It only takes room.
            let _ = fs::remove_file(entry.path());
        }
    }
    tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o644)).tempfile_in(folder)
}
