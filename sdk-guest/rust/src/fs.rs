//! Files in the directories that the operator lists in `allow.dirs`.
//!
//! `std::fs` reaches them too on `wasm32-wasip2`. These functions work on every target, and against
//! the fake host.
//!
//! ```
//! # fn copy() -> skep_agent::Result<()> {
//! use skep_agent::fs;
//!
//! let notes = fs::read_to_string("/docs/notes.txt")?;
//! fs::write("/out/notes.txt", notes.to_uppercase())?;
//! # Ok(())
//! # }
//! ```

use crate::HostError;
use crate::host::fs::{Directory, granted};

/// The contents of a file.
pub fn read(path: &str) -> Result<Vec<u8>, HostError> {
    at(path, Directory::read)
}

/// The contents of a UTF-8 file.
pub fn read_to_string(path: &str) -> Result<String, HostError> {
    String::from_utf8(read(path)?).map_err(|_| Problem::Other("it is not UTF-8 text").at(path))
}

/// Creates or replaces a file, and creates the directories that lead to it.
pub fn write(path: &str, contents: impl AsRef<[u8]>) -> Result<(), HostError> {
    at(path, |directory, inside| directory.write(inside, contents.as_ref()))
}

/// The names in a directory, sorted. Those of directories end in `/`.
pub fn list(path: &str) -> Result<Vec<String>, HostError> {
    let mut names = at(path, Directory::list)?;
    names.sort_unstable();
    Ok(names)
}

/// Removes a file.
pub fn remove_file(path: &str) -> Result<(), HostError> {
    at(path, Directory::remove_file)
}

/// What went wrong, before the path is added.
pub(crate) enum Problem {
    NotGranted,
    NotPermitted,
    Missing,
    IsDirectory,
    NotDirectory,
    Other(&'static str),
}

impl Problem {
    fn at(self, path: &str) -> HostError {
        match self {
            Self::NotGranted => HostError::Denied(format!(
                "{path} is in no granted directory; add under [allow] in the agent's settings: \
                 dirs = [{{ host = \"DIRECTORY\", guest = \"/{}\" }}]",
                steps(path).first().unwrap_or(&"")
            )),
            Self::NotPermitted => HostError::Denied(format!(
                "{path} is read-only or links out of its directory; writing needs `write = true` in allow.dirs"
            )),
            Self::Missing => HostError::NotFound(format!("{path} does not exist")),
            Self::IsDirectory => HostError::Failed(format!("{path} is a directory")),
            Self::NotDirectory => {
                HostError::Failed(format!("{path} needs a directory where there is a file"))
            }
            Self::Other(reason) => HostError::Failed(format!("{path}: {reason}")),
        }
    }
}

/// Finds the innermost granted directory that holds `path`, and the path inside it.
fn at<T>(path: &str, act: impl FnOnce(&Directory, &str) -> Result<T, Problem>) -> Result<T, HostError> {
    let wanted = steps(path);
    let (directory, depth) = granted()
        .into_iter()
        .filter_map(|(directory, root)| {
            let root = steps(&root);
            wanted.starts_with(&root).then_some((directory, root.len()))
        })
        .max_by_key(|&(_, depth)| depth)
        .ok_or_else(|| Problem::NotGranted.at(path))?;
    let inside = if depth == wanted.len() { ".".to_owned() } else { wanted[depth..].join("/") };
    act(&directory, &inside).map_err(|problem| problem.at(path))
}

/// The names that lead from `/` to `path`.
pub(crate) fn steps(path: &str) -> Vec<&str> {
    let mut steps = Vec::new();
    for step in path.split('/') {
        match step {
            "" | "." => {}
            ".." => steps.truncate(steps.len().saturating_sub(1)),
            name => steps.push(name),
        }
    }
    steps
}
