//! Notes each version of an agent that goes live, and finds the one that a rollback goes to.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::Directory;
use super::history::Arrival;
use crate::error::DeployError;
use crate::model::{Digest, Version};
use crate::sandbox::Program;

/// How soon a version that could not be stored is tried again.
const RETRY: Duration = Duration::from_secs(60);

/// By name, the file that was last noted as live here.
pub type Noted = HashMap<String, Digest>;

impl Directory {
    /// Notes the files that are copied into the folder. Runs until it is dropped.
    pub async fn keep_versions(self: Arc<Self>) {
        self.ready().await;
        let mut changes = self.changes();
        loop {
            changes.mark_unchanged();
            let names = Vec::from_iter(self.table.read().wasm.keys().cloned());
            for name in names {
                self.note_version(&name, Arrival::Found, None).await;
            }
            let _ = tokio::time::timeout(RETRY, changes.changed()).await;
        }
    }

    fn live_program(&self, name: &str) -> Option<Arc<Program>> {
        self.table.read().wasm.get(name).cloned()
    }

    pub fn live_digest(&self, name: &str) -> Option<Digest> {
        Some(self.table.read().wasm.get(name)?.code.digest)
    }

    /// Notes the file that is live now. If that fails, the agent serves all the same.
    pub(super) async fn note_version(&self, name: &str, arrival: Arrival<'_>, replaced: Option<Digest>) {
        let mut noted = self.noted.lock().await;
        let Some(program) = self.live_program(name) else { return };
        let digest = program.code.digest;
        let earlier = noted.get(name).copied();
        let noting = async {
            if matches!(arrival, Arrival::Found)
                && (earlier == Some(digest) || self.history.has_file(name, digest).await?)
            {
                return Ok(());
            }
            let Some(file) = program.file().await else { return Ok(()) };
            self.history.add(name, (digest, file), replaced.or(earlier), arrival).await
        };
        match noting.await {
            Ok(()) => drop(noted.insert(name.to_owned(), digest)),
            Err(error) => tracing::debug!(agent = name, "can't keep this version for rollbacks: {error}"),
        }
    }

    /// Oldest first. A removed agent has them too.
    pub async fn versions(&self, name: &str) -> Result<Vec<Version>, DeployError> {
        self.ready().await;
        self.note_version(name, Arrival::Found, None).await;
        let versions = self.history.versions(name).await?;
        if versions.is_empty() { Err(DeployError::Unknown(name.into())) } else { Ok(versions) }
    }

    /// The version with this number, or else the one before the present one, and its file.
    pub async fn earlier_version(
        &self,
        name: &str,
        number: Option<u64>,
    ) -> Result<(Version, Vec<u8>), DeployError> {
        let versions = self.versions(name).await?;
        let with_digest = |digest| versions.iter().find(|version| Some(version.digest) == digest);
        let live = with_digest(self.live_digest(name));
        let chosen = match (number, live) {
            (Some(number), _) => versions.iter().find(|version| version.number == number),
            // The present file doesn't load, so the one before it is the one that still serves.
            (None, Some(live)) if self.is_broken(name) => Some(live),
            (None, Some(live)) => with_digest(live.replaced),
            (None, None) => versions.iter().max_by_key(|version| version.last_made_live()),
        };
        let not_kept = || {
            let which = number.map_or("earlier version".into(), |number| format!("version {number}"));
            DeployError::Conflict(format!(
                "no {which} of {name} is kept; `skep versions {name}` lists those that are"
            ))
        };
        let chosen = chosen.ok_or_else(not_kept)?;
        let file = self.history.file(name, chosen.digest).await?.ok_or_else(not_kept)?;
        Ok((chosen.clone(), file))
    }

    pub(super) async fn erase_versions(&self, name: &str) -> Result<(), DeployError> {
        let mut noted = self.noted.lock().await;
        noted.remove(name);
        Ok(self.history.erase(name).await?)
    }
}
