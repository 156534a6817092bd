//! The agents that a new agents folder starts with.

use std::path::Path;
use std::{fs, io};

macro_rules! starters {
    ($($file:literal),*) => { &[$(($file, include_bytes!(concat!("../../starters/", $file)))),*] };
}

const FILES: &[(&str, &[u8])] = starters![
    "assistant.wasm",
    "assistant.toml",
    "echo.wasm",
    "echo.toml",
    "weather-agent.wasm",
    "weather-agent.toml"
];

/// Creates `folder` unless it exists. An empty folder is the user's own, and stays empty.
pub fn create_with_starters(folder: &Path) -> io::Result<()> {
    if folder.exists() {
        return fs::read_dir(folder).map(drop);
    }
    fs::create_dir_all(folder)?;
    FILES.iter().try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes))
}
