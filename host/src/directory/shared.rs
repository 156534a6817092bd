//! Follows the cards and the deployed files of a cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::deploy::stage;
use super::{DeployError, Directory};
use crate::model::{Json, name};
use crate::store::StateStore;
use crate::store::nats::{CARDS, FILES, NatsStore};

/// In the agents folder. It lets a node that was away remove what was undeployed meanwhile.
const RECEIPT: &str = ".deployed.json";
const RETRY: Duration = Duration::from_secs(2);

type Versions = BTreeMap<String, u64>;

pub struct Shared {
    pub store: Arc<NatsStore>,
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

impl Directory {
    /// Returns once the folder has the cluster's files, or can't. The future goes on following.
    pub async fn share(self: Arc<Self>, store: Arc<NatsStore>) -> impl Future<Output = ()> {
        let receipt = tokio::fs::read(self.folder.join(RECEIPT)).await.ok();
        let receipt = receipt.and_then(|json| serde_json::from_slice::<Receipt>(&json).ok());
        // Another cluster's files are left alone.
        let files =
            receipt.filter(|it| it.cluster == store.identity()).map(|it| it.files).unwrap_or_default();
        let (receipt, mut changes) =
            (Receipt { cluster: store.identity().into(), files }, store.directory_changes());
        self.shared.get_or_init(|| Shared { store, cards: Mutex::default(), files: Mutex::new(receipt) });
        let mut outcome = self.refresh().await.map_err(|error| error.to_string());
        async move {
            let mut told = None;
            loop {
                match outcome {
                    Ok(()) if changes.changed().await.is_err() => return,
                    Ok(()) => told = None,
                    Err(why) => {
                        if told.replace(why.clone()).as_ref() != Some(&why) {
                            tracing::warn!("can't follow the cluster's agents: {why}");
                        }
                        tokio::time::sleep(RETRY).await;
                    }
                }
                outcome = self.refresh().await.map_err(|error| error.to_string());
            }
        }
    }

    /// Catches up with the cluster. New files have yet to load when it returns.
    pub async fn refresh(&self) -> Result<(), DeployError> {
        let Some(shared) = self.shared.get() else { return Ok(()) };
        let (cards, files) = tokio::join!(self.refresh_cards(shared), self.refresh_files(shared));
        cards.and(files)
    }

    async fn refresh_cards(&self, shared: &Shared) -> Result<(), DeployError> {
        let mut known = shared.cards.lock().await;
        let stored = shared.store.versions(CARDS).await?;
        for name in differing(&known, &stored) {
            let _order = self.registering.lock().await;
            self.copy_card(&name, shared.store.card(&name).await?).await;
        }
        *known = stored;
        Ok(())
    }

    async fn refresh_files(&self, shared: &Shared) -> Result<(), DeployError> {
        let mut receipt = shared.files.lock().await;
        let stored = shared.store.versions(FILES).await?;
        receipt.files.retain(|name, _| self.has_file(name));
        for name in differing(&receipt.files, &stored).into_iter().filter(|name| name::check(name).is_ok()) {
            let bytes = shared.store.value(&FILES.into(), name.clone()).await?;
            let (folder, wasm, version) = (self.folder.clone(), self.wasm_path(&name), stored.get(&name));
            let mut files = receipt.files.clone();
            match version.filter(|_| bytes.is_some()) {
                Some(version) => files.insert(name, *version),
                None => {
                    self.dismiss(&name);
                    files.remove(&name)
                }
            };
            let next = Receipt { cluster: receipt.cluster.clone(), files };
            let json = Json::of(&next).into_string().into_bytes();
            let write = move || {
                set_file(&folder, &wasm, bytes)
                    .and_then(|()| set_file(&folder, &folder.join(RECEIPT), Some(json)))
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
