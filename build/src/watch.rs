//! Notices when a project's sources change.
//!
//! It polls. A project is a few files, whereas file events would come from `target` and
//! `node_modules` too, and don't come at all on some shared folders.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::{stderr, stdout};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::ensure;

use crate::files;
use crate::project::Project;

const INTERVAL: Duration = Duration::from_millis(150);
/// A build may write these, and so may the author's package manager.
const LOCK_FILES: [&str; 2] = ["Cargo.lock", "package-lock.json"];

/// A device and an inode.
type FileId = (u64, u64);
type Snapshot = BTreeMap<PathBuf, (FileId, u64, Option<SystemTime>)>;

pub struct Sources {
    root: PathBuf,
    outputs: Vec<PathBuf>,
    /// Where this process's output is redirected to, which may be inside the project.
    logs: Vec<FileId>,
    /// As they were when the latest build started, so that an edit during it isn't missed.
    built: Snapshot,
}

impl Sources {
    pub fn of(project: &Project) -> Self {
        let outputs =
            [project.wasm_name(), project.settings_name()].map(|name| project.out.join(name)).into();
        let logs = [stdout().as_fd(), stderr().as_fd()].into_iter().filter_map(id_of_stream).collect();
        let mut sources = Self { root: project.root.clone(), outputs, logs, built: Snapshot::new() };
        sources.built = sources.scan();
        sources
    }

    /// Takes the lock files as they are now for what was built.
    pub fn accept_lock_files(&mut self) {
        let is_lock_file = |path: &Path| LOCK_FILES.iter().any(|name| path.ends_with(name));
        self.built.extend(self.scan().into_iter().filter(|(path, _)| is_lock_file(path)));
    }

    /// Returns a file that changed, once the changes have paused.
    pub fn wait_for_change(&mut self) -> anyhow::Result<PathBuf> {
        let mut previous = self.scan();
        loop {
            std::thread::sleep(INTERVAL);
            ensure!(self.root.is_dir(), "{} is gone", self.root.display());
            let current = self.scan();
            if current == previous
                && let Some(changed) = difference(&self.built, &current)
            {
                self.built = current;
                return Ok(changed);
            }
            previous = current;
        }
    }

    fn scan(&self) -> Snapshot {
        let stamp = |path: PathBuf| {
            let metadata = path.metadata().ok().filter(|metadata| !self.logs.contains(&id(metadata)))?;
            Some((path, (id(&metadata), metadata.len(), metadata.modified().ok())))
        };
        let is_source = |path: &PathBuf| !self.outputs.contains(path) && !is_scratch(path);
        files::sources(&self.root).into_iter().filter(is_source).filter_map(stamp).collect()
    }
}

fn difference(old: &Snapshot, new: &Snapshot) -> Option<PathBuf> {
    new.keys().chain(old.keys()).find(|&path| old.get(path) != new.get(path)).cloned()
}

/// Editors' backups, and logs.
fn is_scratch(path: &Path) -> bool {
    ["~", "#", ".log"].iter().any(|ending| path.to_string_lossy().ends_with(ending))
}

fn id(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

fn id_of_stream(stream: BorrowedFd) -> Option<FileId> {
    Some(id(&File::from(stream.try_clone_to_owned().ok()?).metadata().ok()?))
}
