//! Keeps this node's cards and deployed files the same as the cluster's.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::directory::{Directory, remove_local_file, stage};
use crate::error::DeployError;
use crate::model::{Json, name};
use crate::store::StateStore;
use crate::store::nats::{CARDS, FILES, NatsStore};

/// In the agents folder. It lets a node that was away remove what was undeployed meanwhile.
const RECEIPT: &str = ".deployed.json";
const RETRY: Duration = Duration::from_secs(2);

type Versions = BTreeMap<String, u64>;

pub struct Replica {
    store: Arc<NatsStore>,
    directory: Arc<Directory>,
    cards: Mutex<Versions>,
    files: Mutex<Receipt>,
}

/// The files in the folder that came from the cluster.
#[derive(Default, Serialize, Deserialize)]
struct Receipt {
    cluster: String,
    files: Versions,
}

fn differing(known: &Versions, stored: &Versions) -> BTreeSet<String> {
    known.keys().chain(stored.keys()).filter(|name| known.get(*name) != stored.get(*name)).cloned().collect()
}

impl Replica {
    pub fn new(store: Arc<NatsStore>, directory: Arc<Directory>) -> Self {
        Self { store, directory, cards: Mutex::default(), files: Mutex::default() }
    }

    /// Returns once the folder has the cluster's files, or can't.
    pub async fn start(&self) -> Result<(), DeployError> {
        let receipt = tokio::fs::read(self.directory.folder().join(RECEIPT)).await.ok();
        let receipt = receipt.and_then(|json| serde_json::from_slice::<Receipt>(&json).ok());
        // Another cluster's files are left alone. A receipt of format 1 has that format before the id.
        let cluster = self.store.identity();
        let files = receipt.filter(|it| it.cluster.ends_with(cluster)).map(|it| it.files).unwrap_or_default();
        *self.files.lock().await = Receipt { cluster: cluster.into(), files };
        self.refresh().await
    }

    /// Goes on from the outcome of [`Self::start`]. Runs until it is dropped.
    pub async fn follow(&self, mut outcome: Result<(), DeployError>) {
        let mut changes = self.store.directory_changes();
        // Something may have changed since the start.
        changes.mark_changed();
        let mut logged = None;
        loop {
            match outcome {
                Ok(()) if changes.changed().await.is_err() => return,
                Ok(()) => logged = None,
                Err(error) => {
                    let why = error.to_string();
                    if logged.as_ref() != Some(&why) {
                        tracing::warn!("can't follow the cluster's agents: {why}");
                    }
                    logged = Some(why);
                    tokio::time::sleep(RETRY).await;
                }
            }
            outcome = self.refresh().await;
        }
    }

    pub async fn install_file(&self, name: &str, bytes: Vec<u8>) -> Result<(), DeployError> {
        self.store.set(FILES, name, Some(bytes)).await?;
        self.refresh().await
    }

    /// A file that was copied into the folder by hand is this node's alone.
    pub async fn remove_file(&self, name: &str) -> Result<(), DeployError> {
        if !self.store.versions(FILES).await?.contains_key(name) {
            return remove_local_file(&self.directory, name).await;
        }
        self.store.set(FILES, name, None).await?;
        self.refresh().await
    }

    /// Catches up with the cluster. New files have yet to load when it returns.
    pub async fn refresh(&self) -> Result<(), DeployError> {
        let (cards, files) = tokio::join!(self.refresh_cards(), self.refresh_files());
        cards.and(files)
    }

    async fn refresh_cards(&self) -> Result<(), DeployError> {
        let mut known = self.cards.lock().await;
        let stored = self.store.versions(CARDS).await?;
        for name in differing(&known, &stored) {
            self.directory.copy_card(&name, self.store.card(&name)).await?;
        }
        *known = stored;
        Ok(())
    }

    async fn refresh_files(&self) -> Result<(), DeployError> {
        let mut receipt = self.files.lock().await;
        let stored = self.store.versions(FILES).await?;
        receipt.files.retain(|name, _| self.directory.has_file(name));
        for name in differing(&receipt.files, &stored).into_iter().filter(|name| name::check(name).is_ok()) {
            let bytes = self.store.value(&FILES.into(), name.clone()).await?;
            let folder = self.directory.folder().to_owned();
            let wasm = self.directory.wasm_path(&name);
            let mut files = receipt.files.clone();
            match stored.get(&name).filter(|_| bytes.is_some()) {
                Some(version) => files.insert(name, *version),
                None => {
                    self.directory.mark_removed(&name);
                    files.remove(&name)
                }
            };
            let next = Receipt { cluster: receipt.cluster.clone(), files };
            let json = Json::of(&next).into_string().into_bytes();
            let write = move || {
                set_file(&folder, &wasm, bytes)?;
                set_file(&folder, &folder.join(RECEIPT), Some(json))
            };
            tokio::task::spawn_blocking(write).await.map_err(io::Error::from)??;
            *receipt = next;
        }
        Ok(())
    }
}

fn set_file(folder: &Path, path: &Path, bytes: Option<Vec<u8>>) -> io::Result<()> {
    match bytes {
        None if path.symlink_metadata().is_ok() => std::fs::remove_file(path),
        Some(bytes) if std::fs::read(path).ok().as_ref() != Some(&bytes) => {
            let mut staged = stage(folder)?;
            staged.write_all(&bytes)?;
            staged.as_file().sync_all()?;
            staged.persist(path).map(drop).map_err(|failed| failed.error)
        }
        _ => Ok(()),
    }
}
