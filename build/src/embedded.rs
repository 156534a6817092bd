//! The SDKs, their templates and the WIT, which travel inside the binary.

use std::borrow::Cow;
use std::collections::BTreeMap;

static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// The contents of files, by their paths from some folder.
pub type Tree = BTreeMap<String, Cow<'static, [u8]>>;

/// The files under `folder`, with the names that they have in a project.
pub fn tree(folder: &str) -> Tree {
    let inside = |&(path, contents): &(&str, &'static [u8])| {
        let path = path.strip_prefix(folder)?.strip_prefix('/')?;
        Some((real_name(path), Cow::Borrowed(contents)))
    };
    FILES.iter().filter_map(inside).collect()
}

/// Undoes the renaming that keeps git and cargo from acting on a template's files.
fn real_name(path: &str) -> String {
    let path = path.strip_suffix(".tmpl").unwrap_or(path);
    if path == "gitignore" { ".gitignore" } else { path }.to_owned()
}
