//! Puts a language's SDK and the WIT into a project, where compilers and editors find them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use toml::{Table, Value};

use crate::embedded::{self, Tree};
use crate::{Language, files};

/// Both from the project's folder.
pub const SDK: &str = ".skep/sdk";
pub const WIT: &str = ".skep/wit";

pub fn unpack(root: &Path, language: Language) -> anyhow::Result<()> {
    files::replace(&root.join(crate::project::WORK).join(".gitignore"), b"*\n")?;
    mirror(&root.join(WIT), &embedded::tree("wit"))?;
    mirror(&root.join(SDK), &sdk(language)?)
}

fn sdk(language: Language) -> anyhow::Result<Tree> {
    let mut tree = embedded::tree(language.id());
    tree.retain(|path, _| !path.starts_with("template/"));
    for (_, manifest) in tree.iter_mut().filter(|(path, _)| path.ends_with("Cargo.toml")) {
        *manifest = stand_alone(str::from_utf8(manifest)?)?.into_bytes().into();
    }
    Ok(tree)
}

/// Writes `tree` into `folder`, and removes what another version of skep left there.
fn mirror(folder: &Path, tree: &Tree) -> anyhow::Result<()> {
    let wanted: Vec<_> = tree.keys().map(|path| folder.join(path)).collect();
    prune(folder, &wanted).with_context(|| format!("can't update {}", files::shown(folder)))?;
    tree.iter().try_for_each(|(path, contents)| files::replace(&folder.join(path), contents))
}

/// A link is removed and never followed, since what it points to isn't ours.
fn prune(path: &Path, wanted: &[PathBuf]) -> io::Result<()> {
    let Ok(found) = path.symlink_metadata() else { return Ok(()) };
    let is_wanted_folder = wanted.iter().any(|file| file != path && file.starts_with(path));
    match found.is_dir() {
        true if is_wanted_folder => fs::read_dir(path)?.try_for_each(|entry| prune(&entry?.path(), wanted)),
        true => fs::remove_dir_all(path),
        false if found.is_file() && wanted.iter().any(|file| file == path) => Ok(()),
        false => fs::remove_file(path),
    }
}

/// Rewrites a crate's manifest so that it needs neither skep's workspace nor its own tests.
fn stand_alone(manifest: &str) -> anyhow::Result<String> {
    let mut manifest: Table = manifest.parse()?;
    for key in ["dev-dependencies", "lints", "test"] {
        manifest.remove(key);
    }
    let root: Table = include_str!("../embedded/workspace.toml").parse()?;
    for section in ["package", "dependencies"] {
        let entries = manifest.get_mut(section).and_then(Value::as_table_mut).into_iter().flatten();
        for (key, value) in entries.filter(|(_, value)| value.get("workspace").is_some()) {
            let inherited = root.get("workspace").and_then(|workspace| workspace.get(section)?.get(key));
            *value = inherited.with_context(|| format!("the workspace has no {section}.{key}"))?.clone();
        }
    }
    Ok(manifest.to_string())
}
