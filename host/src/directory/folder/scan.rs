//! Lists the agents folder.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::{fs, io};

use crate::config::Stamp;

const KINDS: [&str; 2] = ["wasm", "toml"];

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Files {
    pub wasm: Option<Stamp>,
    pub toml: Option<Stamp>,
}

impl Files {
    pub fn of(folder: &Path, name: &str) -> Self {
        let [wasm, toml] = KINDS.map(|kind| Stamp::of(&folder.join(format!("{name}.{kind}"))));
        Self { wasm, toml }
    }

    /// An empty file doesn't count, since it may be a copy that has just begun.
    pub fn has_settings(&self) -> bool {
        self.toml.is_some_and(|stamp| stamp.length() > 0)
    }
}

#[derive(Default)]
pub struct Listing {
    /// By file name, less its extension.
    pub agents: HashMap<String, Files>,
    /// Files such as `a.WASM`, which would be agents' if their extensions were in lower case.
    pub miscased: BTreeSet<String>,
}

pub fn list(folder: &Path) -> io::Result<Listing> {
    let mut listing = Listing::default();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let file_name = entry.file_name();
        let file_name = file_name.to_string_lossy();
        if file_name.starts_with('.') {
            continue;
        }
        let Some((name, extension)) = file_name.rsplit_once('.') else { continue };
        if !KINDS.contains(&extension) {
            if KINDS.iter().any(|kind| kind.eq_ignore_ascii_case(extension)) {
                listing.miscased.insert(file_name.into_owned());
            }
            continue;
        }
        let Some(stamp) = Stamp::of(&entry.path()) else { continue };
        let files = listing.agents.entry(name.to_owned()).or_default();
        if extension == "wasm" {
            files.wasm = Some(stamp);
        } else {
            files.toml = Some(stamp);
        }
    }
    Ok(listing)
}
