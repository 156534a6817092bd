//! Lists the files under `embedded/` for `src/embedded.rs` to include.
//!
//! That folder is links to the SDKs and the WIT. The Rust SDK is linked piece by piece, with its
//! manifests renamed, because `cargo package` leaves out any folder that holds a `Cargo.toml`.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Names that belong to an SDK's own development, or that tools leave behind.
const LEFT_OUT: [&str; 5] = ["__pycache__", "check", "node_modules", "target", "tests"];
const TEMPLATE: &str = "template";

fn main() -> io::Result<()> {
    let variable = |name| env::var_os(name).map(PathBuf::from).ok_or(io::ErrorKind::NotFound);
    let root = variable("CARGO_MANIFEST_DIR")?.join("embedded");
    let mut files = Vec::new();
    collect(&root, "", &mut files)?;
    files.sort();

    // Cargo scans this folder, through the links, so a new file counts as a change too.
    println!("cargo::rerun-if-changed=embedded");
    let entry = |name: &String| {
        format!(
            "({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/embedded/\", {name:?}))),\n"
        )
    };
    fs::write(
        variable("OUT_DIR")?.join("files.rs"),
        format!("&[{}]", String::from_iter(files.iter().map(entry))),
    )
}

fn collect(folder: &Path, prefix: &str, files: &mut Vec<String>) -> io::Result<()> {
    let in_template = prefix.split('/').any(|name| name == TEMPLATE);
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        let is_a_projects_tests = in_template && name == "tests";
        if name.starts_with('.')
            || name.ends_with('~')
            || (LEFT_OUT.contains(&&*name) && !is_a_projects_tests)
        {
            continue;
        }
        if path.is_dir() {
            collect(&path, &format!("{prefix}{name}/"), files)?;
        } else if path.is_file() {
            files.push(format!("{prefix}{name}"));
        }
    }
    Ok(())
}
