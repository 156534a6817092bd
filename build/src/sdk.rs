//! Puts a language's SDK and the WIT into a project, where compilers and editors find them.

use std::fs;
use std::path::Path;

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
    for path in files::sources(folder) {
        if !tree.contains_key(&*path.strip_prefix(folder)?.to_string_lossy()) {
            fs::remove_file(&path).with_context(|| format!("can't remove {}", files::shown(&path)))?;
        }
    }
    tree.iter().try_for_each(|(path, contents)| files::replace(&folder.join(path), contents))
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
