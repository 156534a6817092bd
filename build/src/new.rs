//! Creates a project from its language's template.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::embedded::{self, Tree};
use crate::project::{self, AGENTS, MANIFEST};
use crate::{Language, files, sdk};

/// Creates `parent/name`, whole or not at all.
pub fn create(parent: &Path, name: &str, language: Language) -> anyhow::Result<PathBuf> {
    project::check_name(name)?;
    ensure!(name != AGENTS, "`{AGENTS}` is the folder that projects are built into\n  Choose another name.");
    let folder = parent.join(name);
    let is_empty = fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_none());
    ensure!(
        is_empty || folder.symlink_metadata().is_err(),
        "{} already exists\n  Choose another name, or move it away.",
        folder.display()
    );
    let contents = contents(name, language)?;

    let cant_create = || format!("can't create {}", folder.display());
    let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o777)).tempdir_in(parent);
    let draft = draft.with_context(cant_create)?;
    for (path, bytes) in &contents {
        files::replace(&draft.path().join(path), bytes)?;
    }
    sdk::unpack(draft.path(), language)?;
    fs::rename(draft.path(), &folder).with_context(cant_create)?;
    Ok(folder)
}

pub fn next_steps(name: &str, language: Language) -> String {
    let is_main = |path: &String| path == "src/lib.rs" || path == "main.go" || path.starts_with("agent.");
    let main = template(language).into_keys().filter(is_main).min_by_key(String::len).unwrap_or_default();
    format!(
        "Created {name}/. The agent is {name}/{main}. Next:\n\n  \
         skep build {name}\n  \
         skep run {AGENTS}/{name}.wasm Ada\n\n\
         `skep` serves everything in {AGENTS}/, and `skep build {name} --watch` keeps it up to date."
    )
}

fn template(language: Language) -> Tree {
    embedded::tree(&format!("{}/template", language.id()))
}

fn contents(name: &str, language: Language) -> anyhow::Result<Tree> {
    let mut tree = template(language);
    tree.insert(MANIFEST.to_owned(), include_bytes!("../templates/skep-project.toml").into());

    let settings = format!("{name}.toml");
    // Some file systems ignore case.
    ensure!(
        !tree.keys().any(|path| path.eq_ignore_ascii_case(&settings)),
        "the agent's settings would be {settings}, which the project needs for something else\n  \
         Choose another name."
    );
    tree.insert(settings, include_bytes!("../templates/settings.toml").into());

    for bytes in tree.values_mut() {
        let text = str::from_utf8(bytes)?.replace("{{name}}", name).replace("{{language}}", language.id());
        *bytes = text.into_bytes().into();
    }
    Ok(tree)
}
