//! The gateway's own files, which no agent's folder may hold.

use std::io;
use std::path::{Path, PathBuf};

use parking_lot::RwLock;

use super::LoadError;
use crate::config::AgentSettings;

/// It exposes the gateway's environment and memory, and so its secrets.
const PROCFS: &str = "/proc";

/// Native code, tasks, settings and keys.
pub struct OwnFiles(RwLock<Vec<PathBuf>>);

impl OwnFiles {
    pub fn new(data: &Path, files: &[PathBuf]) -> Self {
        let own = Self(RwLock::new(vec![data.into(), data.join("cache"), PROCFS.into()]));
        own.add(files);
        own
    }

    pub fn add(&self, files: &[PathBuf]) {
        let mut known = self.0.write();
        for file in files {
            if !known.contains(file) {
                known.push(file.clone());
            }
        }
    }

    /// From now on, the files of the agent's secrets are guarded too.
    pub fn check_grants(&self, settings: &AgentSettings) -> Result<(), LoadError> {
        self.add(&Vec::from_iter(settings.secrets.iter().filter_map(|secret| secret.file.clone())));
        let checked = settings.allow.dirs.iter().try_for_each(|dir| self.check(&dir.host));
        checked.map_err(|problem| LoadError::transient(problem, "Give the agent a folder of its own."))
    }

    /// `folder` is a grant's canonical path at load time. Links and settings may have changed since.
    pub fn check(&self, folder: &Path) -> Result<(), String> {
        let shown = folder.display();
        let canonical =
            folder.canonicalize().map_err(|error| format!("can't open the folder {shown}: {error}"))?;
        if canonical != folder {
            return Err(format!("the folder {shown} has been replaced by a link"));
        }
        for file in self.0.read().iter() {
            let paths =
                paths_of(file).map_err(|error| format!("can't tell where {} is: {error}", file.display()))?;
            if let Some(own) = paths.iter().find(|own| own.starts_with(folder) || folder.starts_with(own)) {
                return Err(format!("`allow.dirs` opens the gateway's own {} to the agent", own.display()));
            }
        }
        Ok(())
    }
}

/// The file's real path, and the path of the symlink to it. They are equal if `file` is no symlink.
fn paths_of(file: &Path) -> io::Result<[PathBuf; 2]> {
    let file = std::path::absolute(file)?;
    let link = match (file.parent(), file.file_name()) {
        (Some(folder), Some(name)) => real_path(folder)?.join(name),
        _ => real_path(&file)?,
    };
    Ok([real_path(&file)?, link])
}

/// Like `canonicalize`, but `path` need not exist.
fn real_path(path: &Path) -> io::Result<PathBuf> {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Err(error), Some(folder), Some(name)) if error.kind() == io::ErrorKind::NotFound => {
            Ok(real_path(folder)?.join(name))
        }
        (found, ..) => found,
    }
}
