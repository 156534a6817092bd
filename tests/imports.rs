//! The host's modules import along the arrows in `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::repository;

const FOR_ALL: [&str; 3] = ["model", "config", "wire"];

/// Each module, and those beside `FOR_ALL` that it may use.
const ARROWS: [(&str, &[&str]); 12] = [
    ("model", &[]),
    ("config", &[]),
    ("wire", &[]),
    ("outbound", &[]),
    ("store", &[]),
    ("bus", &["store"]),
    ("cluster", &["bus", "store"]),
    ("sandbox", &["outbound"]),
    ("directory", &["sandbox", "store"]),
    ("gateway", &["directory", "sandbox", "outbound", "cluster", "bus", "store"]),
    ("api", &["gateway", "outbound"]),
    ("cli", &["api", "gateway", "directory", "sandbox", "outbound", "cluster", "bus", "store"]),
];

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => path.extension().filter(|it| *it == "rs").map(|_| path.into()).into_iter().collect(),
    }
}

#[test]
fn no_import_points_the_wrong_way() {
    let root = repository().join("host/src");
    let folders = fs::read_dir(&root).unwrap().flatten().filter(|entry| entry.path().is_dir());
    assert_eq!(folders.count(), ARROWS.len(), "a new module needs its arrows");
    for (place, (module, further)) in ARROWS.into_iter().enumerate() {
        let shared = &FOR_ALL[..place.min(FOR_ALL.len())];
        for file in sources(&root.join(module)) {
            for path in fs::read_to_string(&file).unwrap().split("crate::").skip(1) {
                let used = path.split(|c: char| !c.is_ascii_lowercase()).next().unwrap();
                let is_allowed = [&[module, "testing"], shared, further].concat().contains(&used);
                assert!(is_allowed, "{} uses `{used}`", file.display());
            }
        }
    }
}
