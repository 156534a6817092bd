//! A project: a folder with a `skep-project.toml`.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};

use crate::files::{self, shown};
use crate::{Language, progress};

pub const MANIFEST: &str = "skep-project.toml";
/// The folder, beside a new project, that it builds into.
pub const AGENTS: &str = "agents";
/// The folder in a project that holds the SDK and the work in progress.
pub const WORK: &str = ".skep";

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    name: String,
    language: Language,
    out: Option<PathBuf>,
}

/// Both paths are absolute.
pub struct Project {
    pub root: PathBuf,
    pub out: PathBuf,
    pub name: String,
    pub language: Language,
}

impl Project {
    /// The project that holds `dir`. `out` overrides the manifest's.
    pub fn find(dir: &Path, out: Option<&Path>) -> anyhow::Result<Self> {
        let start = dir.canonicalize().with_context(|| format!("can't open {}", dir.display()))?;
        let root = start.ancestors().find(|folder| folder.join(MANIFEST).is_file());
        let root = root.ok_or_else(|| no_project(&start))?;
        let path = root.join(MANIFEST);
        let Manifest { name, language, out: default_out } = read(&path).with_context(|| shown(&path))?;
        let out = match out {
            Some(out) => files::resolve(&std::env::current_dir()?, out),
            None => files::resolve(root, &default_out.unwrap_or_else(|| Path::new("..").join(AGENTS))),
        };
        Ok(Self { root: root.to_owned(), out, name, language })
    }

    pub fn wasm_name(&self) -> String {
        format!("{}.wasm", self.name)
    }

    pub fn settings_name(&self) -> String {
        format!("{}.toml", self.name)
    }

    /// Keeps other builds of this project waiting until the file is dropped.
    pub fn lock(&self) -> anyhow::Result<File> {
        let folder = self.root.join(WORK);
        let lock = || -> std::io::Result<File> {
            fs::create_dir_all(&folder)?;
            let file = File::create(folder.join("build.lock"))?;
            // A file system without locks is no reason to refuse a build.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                progress::note(format_args!("Waiting for another build of {}", self.name));
                file.lock()?;
            }
            Ok(file)
        };
        lock().with_context(|| format!("can't write in {}", shown(&folder)))
    }
}

fn read(path: &Path) -> anyhow::Result<Manifest> {
    let manifest: Manifest = toml::from_str(&fs::read_to_string(path)?)?;
    check_name(&manifest.name)?;
    Ok(manifest)
}

/// The name becomes part of a path, and the gateway must accept it.
pub fn check_name(name: &str) -> anyhow::Result<()> {
    let is_well_formed = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
        && name.len() <= 64
        && !name.contains("__");
    ensure!(
        is_well_formed,
        "{name:?} can't be an agent's name\n  \
         A name has up to 64 letters, digits, `-` and `_`, starts with a letter or a digit, and has no `__`."
    );
    ensure!(name != "registry", "the name `registry` is reserved\n  Choose another.");
    Ok(())
}

fn no_project(start: &Path) -> anyhow::Error {
    let children = fs::read_dir(start).into_iter().flatten().flatten().map(|entry| entry.path());
    let advice = match children.filter(|child| child.join(MANIFEST).is_file()).min() {
        Some(project) => format!("Name the project's folder: skep build {}", shown(&project)),
        None => "`skep new NAME --lang rust|python|js|c|go` creates a project.".to_owned(),
    };
    anyhow!("there is no {MANIFEST} in {} or above it\n  {advice}", shown(start))
}
