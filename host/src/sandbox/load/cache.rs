//! Compiled code on disk, by content and engine settings. An entry is the code, then its SHA-256.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, ensure};
use wasmtime::component::Component;

use crate::model::Digest;
use crate::sandbox::engine::{Engines, Runtime};

/// Above this total size, the least recently loaded entries are evicted.
const MAX_SIZE: u64 = 2 << 30;

pub const ADVICE: &str = "Check that the data folder is writable and that its disk has room.";

#[derive(Clone)]
pub struct Cache {
    pub folder: PathBuf,
    pub engine_settings: u64,
}

impl Cache {
    /// Loading an entry runs native code, so nobody else may write to the folder.
    pub fn create(folder: PathBuf, engine_settings: u64) -> anyhow::Result<Self> {
        let shown = folder.display();
        let failed = || format!("can't create the code cache {shown}; choose a writable folder with --data");
        make_private(&folder).with_context(failed)?;
        ensure!(
            folder.metadata()?.uid() == rustix::process::geteuid().as_raw(),
            "the code cache {shown} belongs to another user; delete it, or choose another folder with --data"
        );
        fs::set_permissions(&folder, Permissions::from_mode(0o700)).with_context(failed)?;
        Ok(Self { folder, engine_settings })
    }

    fn entry(&self, source: Digest) -> PathBuf {
        self.folder.join(format!("{source}-{:016x}.cwasm", self.engine_settings))
    }

    /// A copy of the `.wasm` file, which may be replaced in the agents folder while a turn runs on it.
    pub fn source(&self, source: Digest) -> PathBuf {
        self.folder.join(format!("{source}.wasm"))
    }

    pub fn put(&self, source: Digest, wasm: &[u8], code: &[u8]) -> io::Result<()> {
        make_private(&self.folder)?;
        self.evict_for((wasm.len() + code.len()) as u64)?;
        let mut copy = tempfile::NamedTempFile::new_in(&self.folder)?;
        copy.write_all(wasm)?;
        copy.persist(self.source(source))?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(code)?;
        file.write_all(&Digest::of(code).0)?;
        file.persist(self.entry(source))?;
        Ok(())
    }

    /// The entry, unless it is missing or damaged.
    pub fn open<'a>(&self, source: Digest, engines: &'a Engines) -> Option<(&'a Runtime, Component)> {
        let path = self.entry(source);
        let file = File::open(&path).ok()?;
        if !is_intact(&file).unwrap_or(false) {
            return None;
        }
        for part in [&file, &File::open(self.source(source)).ok()?] {
            // Only the order of eviction depends on this.
            let _ = part.set_modified(SystemTime::now());
        }
        #[expect(unsafe_code)]
        // SAFETY: only this user can write to the folder, the checksum shows that the entry is what
        // the compiler wrote, and entries are replaced by renaming, never changed in place.
        engines.open(|engine| unsafe { Component::deserialize_file(engine, &path) }).ok()
    }

    fn evict_for(&self, needed: u64) -> io::Result<()> {
        let described = fs::read_dir(&self.folder)?.flatten().filter_map(|entry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        });
        let mut entries: Vec<_> = described.collect();
        entries.sort();
        let mut total = needed;
        for (_, size, path) in entries.into_iter().rev() {
            total += size;
            if total > MAX_SIZE {
                // Another compile may have removed it first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn is_intact(mut file: &File) -> io::Result<bool> {
    let mut recorded = [0; 32];
    let code_length = file.metadata()?.len().saturating_sub(recorded.len() as u64);
    let actual = Digest::of_written(|hasher| io::copy(&mut file.take(code_length), hasher))?;
    file.read_exact(&mut recorded)?;
    Ok(actual.0 == recorded)
}
