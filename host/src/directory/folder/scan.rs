//! One look at the agents folder.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

use crate::config::Stamp;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Files {
    pub wasm: Option<Stamp>,
    pub toml: Option<Stamp>,
}

impl Files {
    pub fn of(folder: &Path, name: &str) -> Self {
        let [wasm, toml] = ["wasm", "toml"].map(|kind| Stamp::of(&folder.join(format!("{name}.{kind}"))));
        Self { wasm, toml }
    }
    pub fn lacks_some_of(&self, other: &Self) -> bool {
        (self.wasm.is_none() && other.wasm.is_some()) || (self.toml.is_none() && other.toml.is_some())
    }
}

/// By file name, less its extension.
pub type Listing = HashMap<String, Files>;

pub fn list(folder: &Path) -> io::Result<Listing> {
    let mut listing = Listing::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let file_name = entry.file_name();
        let file_name = file_name.to_string_lossy();
        let Some((name, extension @ ("wasm" | "toml"))) = file_name.rsplit_once('.') else { continue };
        let Some(stamp) = Stamp::of(&entry.path()).filter(|_| !file_name.starts_with('.')) else { continue };
        let files = listing.entry(name.to_owned()).or_default();
        *if extension == "wasm" { &mut files.wasm } else { &mut files.toml } = Some(stamp);
    }
    Ok(listing)
}
