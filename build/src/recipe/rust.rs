//! Rust: cargo, with whichever wasm target is installed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, bail, ensure};

use crate::files::shown;
use crate::progress;
use crate::project::Project;
use crate::tools::{self, Packages};

/// Best first. On the second, `std` has no clock, files or stdio.
const TARGETS: [&str; 2] = ["wasm32-wasip2", "wasm32-unknown-unknown"];

/// Rust's own installer, since many systems package neither rustup nor a recent Rust.
const GET_RUSTUP: &str = "curl --proto '=https' -sSf https://sh.rustup.rs | sh -s --";
const LINKER: Packages = Packages { apt: "build-essential", dnf: "gcc", pacman: "base-devel", brew: "gcc" };

struct Toolchain {
    target: &'static str,
    /// The folder of its programs, unless they are the ones on `PATH`.
    bin: Option<PathBuf>,
}

/// The part of cargo's report on a built crate that matters here.
#[derive(serde::Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

pub fn compile(project: &Project) -> anyhow::Result<Vec<u8>> {
    let manifest = project.root.join("Cargo.toml");
    // Cargo would look further up, and build something else.
    ensure!(manifest.is_file(), "a Rust project needs {}", shown(&manifest));

    let mut built = None;
    let mut command = Toolchain::find(&project.root)?.cargo_build()?;
    let on_report = |line: &str| {
        if let Some(artifact) =
            serde_json::from_str::<Artifact>(line).ok().filter(|a| a.manifest_path == manifest)
        {
            let is_wasm = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "wasm");
            built = artifact.filenames.into_iter().find(is_wasm).or(built.take());
        }
    };
    super::run(project, &mut command, on_report, |line| progress::note(line)).map_err(|error| {
        match tools::find("cc") {
            Some(_) => error,
            None => LINKER.missing("cargo needs cc to link macros, and it isn't on PATH"),
        }
    })?;
    let built = built.with_context(|| {
        format!(
            "cargo built no .wasm file\n  {} needs `crate-type = [\"cdylib\"]` under [lib].",
            shown(&manifest)
        )
    })?;
    fs::read(&built).with_context(|| format!("can't read {}", shown(&built)))
}

impl Toolchain {
    /// The user's Rust, or else the one that `scripts/wasm-toolchain` installs.
    fn find(root: &Path) -> anyhow::Result<Self> {
        if let Some(target) = best_target(Path::new("rustc"), root).filter(|_| tools::find("cargo").is_some())
        {
            return Ok(Self { target, bin: None });
        }
        if let Ok(bin) = tools::cache().map(|cache| cache.join("wasm-rust/bin"))
            && let Some(target) = best_target(&bin.join("rustc"), root)
        {
            return Ok(Self { target, bin: Some(bin) });
        }
        let (problem, command) = match tools::find("rustup") {
            Some(_) => ("this Rust has no wasm target", "rustup target add".to_owned()),
            None => ("there is no Rust with a wasm target on PATH", format!("{GET_RUSTUP} --target")),
        };
        bail!("{problem}\n  Install it with: {command} {}", TARGETS[0])
    }

    fn cargo_build(&self) -> anyhow::Result<Command> {
        let mut command = Command::new("cargo");
        if let Some(bin) = &self.bin {
            let path = env::var_os("PATH").unwrap_or_default();
            let path = env::join_paths([bin.clone()].into_iter().chain(env::split_paths(&path)))?;
            command.env("PATH", path).env("RUSTC", bin.join("rustc"));
        }
        command.args(["build", "--release", "--lib", "--target", self.target]);
        command.arg("--message-format=json-render-diagnostics");
        if super::wants_colour() {
            command.arg("--color=always");
        }
        Ok(command)
    }
}

/// Asks from the project's folder, where a `rust-toolchain.toml` may choose another Rust.
fn best_target(rustc: &Path, root: &Path) -> Option<&'static str> {
    TARGETS.into_iter().find(|target| {
        let mut command = Command::new(rustc);
        command.args(["--print", "target-libdir", "--target", target]).current_dir(root);
        let libraries = tools::ask(&mut command).and_then(|folder| fs::read_dir(folder).ok());
        libraries
            .into_iter()
            .flatten()
            .flatten()
            .any(|file| file.file_name().to_string_lossy().starts_with("libstd-"))
    })
}
