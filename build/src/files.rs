//! Small jobs on files and paths.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::Context;

/// Gives `path` these contents in one step, so that no reader sees half a file. A file that already
/// has them is left alone, since compilers and the gateway would take a new time for a change.
pub fn replace(path: &Path, contents: &[u8]) -> anyhow::Result<()> {
    if fs::read(path).is_ok_and(|old| old == contents) {
        return Ok(());
    }
    let write = || -> std::io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        // The name starts with a dot, so the gateway ignores it. The umask narrows the mode.
        let mut file =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(contents)?;
        Ok(file.into_temp_path().persist(path)?)
    };
    write().with_context(|| format!("can't write {}", shown(path)))
}

/// The files under `folder`, sorted. What is hidden, installed or compiled is left out.
pub fn sources(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    collect(folder, &mut Vec::new(), &mut found);
    found.sort();
    found
}

fn collect(folder: &Path, visited: &mut Vec<PathBuf>, found: &mut Vec<PathBuf>) {
    // Links are followed, and may form a loop.
    match folder.canonicalize() {
        Ok(real) if !visited.iter().any(|seen| seen.starts_with(&real)) => visited.push(real),
        _ => return,
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        if path.is_file() {
            found.push(path);
        } else if path.is_dir() && !is_generated(&path) {
            collect(&path, visited, found);
        }
    }
    visited.pop();
}

fn is_generated(folder: &Path) -> bool {
    ["__pycache__", "node_modules", "target"].iter().any(|name| folder.ends_with(name))
        || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|marker| folder.join(marker).exists())
}

/// `base` joined to `path`, with leading `..` worked out. `base` must hold no links.
pub fn resolve(base: &Path, path: &Path) -> PathBuf {
    let mut resolved = base.to_owned();
    let mut rest = path.components().filter(|part| *part != Component::CurDir).peekable();
    while rest.next_if_eq(&Component::ParentDir).is_some() {
        resolved.pop();
    }
    resolved.extend(rest);
    resolved
}

/// A path for a message: from the working folder, if it is near.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    if here.starts_with(path) {
        return path.display().to_string();
    }
    for (base, up) in here.ancestors().zip(["", "../", "../../"]) {
        let is_root = base.parent().is_none();
        if !is_root && let Ok(rest) = path.strip_prefix(base) {
            return format!("{up}{}", rest.display());
        }
    }
    path.display().to_string()
}
