//! Finds other programs, and says how to install those that are missing.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, anyhow};

/// The packages that provide a tool, for each package manager.
pub struct Packages {
    pub apt: &'static str,
    pub dnf: &'static str,
    pub pacman: &'static str,
    pub brew: &'static str,
}

impl Packages {
    /// The error for a missing tool: `problem`, and the command that installs the tool on this system.
    pub fn missing(&self, problem: impl std::fmt::Display) -> anyhow::Error {
        let managers = [
            ("apt-get", "sudo apt-get install", self.apt),
            ("dnf", "sudo dnf install", self.dnf),
            ("pacman", "sudo pacman -S", self.pacman),
            ("brew", "brew install", self.brew),
        ];
        let ours = managers.iter().find(|(manager, ..)| find(manager).is_some());
        let likeliest = if cfg!(target_os = "macos") { &managers[3] } else { &managers[0] };
        let (_, command, packages) = ours.unwrap_or(likeliest);
        anyhow!("{problem}\n  Install it with: {command} {packages}")
    }
}

/// Looks for a program on `PATH`.
pub fn find(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let found = env::split_paths(&path).map(|folder| folder.join(program)).find(|path| is_program(path))?;
    std::path::absolute(found).ok()
}

pub fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

/// What a command prints, if it succeeds.
pub fn ask(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}

/// The folder for tools that all of this user's projects share.
pub fn cache() -> anyhow::Result<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = chosen.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(base.context("there is no home folder to keep tools in\n  Set HOME or XDG_CACHE_HOME.")?.join("skep"))
}
