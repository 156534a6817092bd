//! Puts a built agent into the agents folder, which a gateway may be serving.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::Context;

use crate::files::{self, shown};
use crate::progress;
use crate::project::Project;

pub fn publish(project: &Project, wasm: &[u8]) -> anyhow::Result<PathBuf> {
    // The settings go first, so that the agent never runs without them.
    copy_settings(project)?;
    let path = project.out.join(project.wasm_name());
    files::replace(&path, wasm)?;
    Ok(path)
}

/// Settings that are already there are the operator's, so a build never changes them.
fn copy_settings(project: &Project) -> anyhow::Result<()> {
    let (from, to) = (project.root.join(project.settings_name()), project.out.join(project.settings_name()));
    let settings = match fs::read(&from) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        read => read.with_context(|| format!("can't read {}", shown(&from)))?,
    };
    if to.symlink_metadata().is_err() {
        return files::replace(&to, &settings);
    }
    // The author has edited the project's copy, and would wonder why nothing changes.
    let modified = |path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
    if modified(&from) > modified(&to) && fs::read(&to).is_ok_and(|live| live != settings) {
        let (from, to) = (shown(&from), shown(&to));
        progress::note(format_args!(
            "note: {from} has changed, but the gateway reads {to}, which a build never overwrites\n  \
             To replace it: cp {from} {to}"
        ));
    }
    Ok(())
}
