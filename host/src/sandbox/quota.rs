//! Enforces `limits.files` on an agent's writable folders.
//!
//! Each write is added to an estimate. Deletions are not tracked: the folders are measured again
//! whenever the estimate would pass the limit.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use rustix::io::Errno;
use tokio::sync::{Mutex, MutexGuard};

use crate::config::AgentSettings;

/// Charged for each file, folder or link on top of its length, so that empty ones count too.
const ENTRY_SIZE: u64 = 4096;

pub struct Quota {
    limit: u64,
    folders: Arc<[PathBuf]>,
    usage: Mutex<Usage>,
}

#[derive(Default)]
pub struct Usage {
    /// Absent until the first change.
    estimate: Option<u64>,
    /// Files that have been written. A deleted one still uses disk space while it is open.
    written: Vec<Weak<File>>,
}

pub enum Change<'a> {
    NewEntry,
    /// This many bytes, at an offset or else at the end.
    Write {
        file: &'a Arc<File>,
        offset: Option<u64>,
        length: u64,
    },
}

impl Quota {
    pub fn new(settings: &AgentSettings) -> Self {
        let writable = settings.allow.dirs.iter().filter(|dir| dir.write).map(|dir| &dir.host);
        let is_outermost =
            |folder: &&PathBuf| !writable.clone().any(|other| other != *folder && folder.starts_with(other));
        let mut folders: Vec<_> = writable.clone().filter(is_outermost).cloned().collect();
        folders.sort();
        folders.dedup();
        Self { limit: settings.limits.files.0 as u64, folders: folders.into(), usage: Mutex::default() }
    }

    /// Fails with `ENOSPC` if the change would exceed the quota. Keep the guard until the change is
    /// made, so that no measurement misses it.
    pub async fn admit(&self, change: Change<'_>) -> io::Result<MutexGuard<'_, Usage>> {
        let mut usage = self.usage.lock().await;
        let growth = match change {
            Change::NewEntry => ENTRY_SIZE,
            Change::Write { file, offset, length } => {
                usage.track_written(file);
                let size = file.metadata()?.len();
                offset.unwrap_or(size).saturating_add(length).saturating_sub(size)
            }
        };
        if growth == 0 {
            return Ok(usage);
        }
        let fits = |used: &u64| used.saturating_add(growth) <= self.limit;
        let used = match usage.estimate.filter(fits) {
            Some(estimate) => estimate,
            None => self.measure(&usage).await?,
        };
        if !fits(&used) {
            usage.estimate = Some(used);
            return Err(Errno::NOSPC.into());
        }
        usage.estimate = Some(used + growth);
        Ok(usage)
    }

    async fn measure(&self, usage: &Usage) -> io::Result<u64> {
        let open: Vec<_> = usage.written.iter().filter_map(Weak::upgrade).collect();
        let folders = self.folders.to_vec();
        let limit = self.limit;
        let measuring = tokio::task::spawn_blocking(move || {
            let mut deleted: u64 = 0;
            for file in open {
                let metadata = file.metadata()?;
                if metadata.nlink() == 0 {
                    deleted += metadata.len();
                }
            }
            Ok(deleted.saturating_add(size_of_folders(folders, limit)?))
        });
        measuring.await?
    }
}

impl Usage {
    fn track_written(&mut self, file: &Arc<File>) {
        if !self.written.iter().any(|known| known.as_ptr() == Arc::as_ptr(file)) {
            self.written.retain(|known| known.strong_count() > 0);
            self.written.push(Arc::downgrade(file));
        }
    }
}

/// It stops counting once it is past `limit`, and follows no link.
fn size_of_folders(mut pending: Vec<PathBuf>, limit: u64) -> io::Result<u64> {
    let mut size: u64 = 0;
    while size <= limit
        && let Some(folder) = pending.pop()
    {
        let entries = match fs::read_dir(folder) {
            // The agent can't enter such a folder either.
            Err(error)
                if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) =>
            {
                continue;
            }
            entries => entries?,
        };
        for entry in entries {
            let entry = entry?;
            // It may just have been deleted.
            let Ok(found) = entry.metadata() else { continue };
            size = size.saturating_add(ENTRY_SIZE);
            if found.is_dir() {
                pending.push(entry.path());
            } else {
                size = size.saturating_add(found.len());
            }
        }
    }
    Ok(size)
}
