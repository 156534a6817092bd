//! Granted directories, faked in memory.

use std::collections::{BTreeMap, BTreeSet};

use super::world::World;
use crate::fs::{Problem, steps};

/// Contents by [`key`]. A directory exists while it is granted or holds a file.
pub(super) type Files = BTreeMap<String, Vec<u8>>;

pub struct Directory {
    root: String,
    writable: bool,
}

pub fn granted() -> Vec<(Directory, String)> {
    let directories = World::with(|world| world.directories.clone());
    directories
        .into_iter()
        .map(|(root, writable)| (Directory { root: root.clone(), writable }, root))
        .collect()
}

/// A path with a `/` after every name, so that a directory's key starts those of its files.
pub(super) fn key(path: &str) -> String {
    steps(path).into_iter().flat_map(|name| [name, "/"]).collect()
}

impl Directory {
    pub fn read(&self, path: &str) -> Result<Vec<u8>, Problem> {
        self.file(path, |files, key| files.get(&key).cloned())
    }

    pub fn write(&self, path: &str, contents: &[u8]) -> Result<(), Problem> {
        self.check_writable()?;
        self.file(path, |files, key| {
            files.insert(key, contents.to_vec());
            Some(())
        })
    }

    pub fn remove_file(&self, path: &str) -> Result<(), Problem> {
        self.check_writable()?;
        self.file(path, |files, key| files.remove(&key).map(drop))
    }

    pub fn list(&self, path: &str) -> Result<Vec<String>, Problem> {
        let key = self.key(path);
        World::with(|world| {
            let mut names = BTreeSet::new();
            for below in world.files.keys().filter_map(|file| file.strip_prefix(&key)) {
                let (name, deeper) = below.split_once('/').ok_or(Problem::NotDirectory)?;
                names.insert(if deeper.is_empty() { name.to_owned() } else { format!("{name}/") });
            }
            if names.is_empty() && path != "." { Err(Problem::Missing) } else { Ok(Vec::from_iter(names)) }
        })
    }

    /// Acts on a path where a file is or could be. `None` means that it is missing.
    fn file<T>(&self, path: &str, act: impl FnOnce(&mut Files, String) -> Option<T>) -> Result<T, Problem> {
        if self.list(path).is_ok() {
            return Err(Problem::IsDirectory);
        }
        let key = self.key(path);
        World::with(|world| {
            if world.files.keys().any(|file| *file != key && key.starts_with(file)) {
                return Err(Problem::NotDirectory);
            }
            act(&mut world.files, key).ok_or(Problem::Missing)
        })
    }

    fn key(&self, path: &str) -> String {
        key(&format!("{}/{path}", self.root))
    }

    fn check_writable(&self) -> Result<(), Problem> {
        if self.writable { Ok(()) } else { Err(Problem::NotPermitted) }
    }
}
