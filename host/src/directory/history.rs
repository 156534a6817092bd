//! Each agent's last files, with who deployed them and when. They are in the store, so every node has them.

use std::sync::Arc;

use crate::model::{Act, Change, Changed, Digest, Version, now_millis};
use crate::store::{Metadata, Result, Store};

const MAX_VERSIONS: usize = 10;
/// The group of values that holds the files, each as `NAME/DIGEST`. No agent can have this name.
const FILES: &str = "#files of versions";

/// How a file came to be live.
#[derive(Clone, Copy)]
pub enum Arrival<'a> {
    Found,
    DeployedBy(&'a str),
    RestoredBy(&'a str),
}

pub struct History(pub Arc<dyn Store>);

fn file_key(name: &str, digest: Digest) -> String {
    format!("{name}/{digest}")
}

/// `versions`, oldest first, once `file` has arrived. A file is never listed twice.
fn with_arrival(mut versions: Vec<Version>, mut file: Version, arrival: Arrival<'_>) -> Vec<Version> {
    let known = versions.iter().position(|version| version.digest == file.digest);
    let latest_live = versions.iter().max_by_key(|version| version.last_made_live());
    file.replaced = file.replaced.or(latest_live.map(|version| version.digest));
    file.number = versions.last().map_or(1, |last| last.number + 1);
    match (known, arrival) {
        // A node that loads a file may be behind the others, so that says nothing new.
        (Some(_), Arrival::Found) => {}
        (Some(index), Arrival::RestoredBy(_)) => versions[index].restored = Some(file.deployed),
        // The folder's watcher can list a deployed file first.
        (Some(index), _) if index + 1 == versions.len() && versions[index].deployed.by.is_none() => {
            versions[index].deployed = file.deployed;
            versions[index].replaced =
                file.replaced.filter(|it| *it != file.digest).or(versions[index].replaced);
        }
        (Some(_), _) if file.replaced == Some(file.digest) => {}
        _ => {
            // Unlink its old entry from the chain of `replaced`, or rollbacks would go round in a circle.
            let before_it = known.and_then(|index| versions[index].replaced);
            for later in versions.iter_mut().filter(|version| version.replaced == Some(file.digest)) {
                later.replaced = before_it;
            }
            versions.retain(|version| version.digest != file.digest);
            versions.push(file);
        }
    }
    if versions.len() > MAX_VERSIONS {
        drop_stalest(&mut versions);
    }
    versions
}

fn drop_stalest(versions: &mut Vec<Version>) {
    let stalest = versions.iter().min_by_key(|version| version.last_made_live()).map(|it| it.number);
    versions.retain(|version| Some(version.number) != stalest);
}

impl History {
    fn lists(&self) -> Metadata<'_, Vec<Version>> {
        Metadata::new(&*self.0, "versions")
    }

    /// Oldest first.
    pub async fn versions(&self, name: &str) -> Result<Vec<Version>> {
        Ok(self.lists().get(name).await?.unwrap_or_default())
    }

    pub async fn file(&self, name: &str, digest: Digest) -> Result<Option<Vec<u8>>> {
        self.0.value(&FILES.into(), file_key(name, digest)).await
    }

    pub async fn has_file(&self, name: &str, digest: Digest) -> Result<bool> {
        Ok(!self.0.keys(&FILES.into(), file_key(name, digest), 1).await?.is_empty())
    }

    /// `digest` is that of `file`, and `replaced` that of the one which was live until now.
    pub async fn add(
        &self,
        name: &str,
        (digest, file): (Digest, Vec<u8>),
        replaced: Option<Digest>,
        arrival: Arrival<'_>,
    ) -> Result<()> {
        let by = match arrival {
            Arrival::Found => None,
            Arrival::DeployedBy(caller) | Arrival::RestoredBy(caller) => Some(caller.to_owned()),
        };
        let deployed = Act { by, at: now_millis() };
        let new = Version { number: 0, digest, size: file.len(), deployed, restored: None, replaced };
        // It is listed before it is stored, or another node could delete it as unlisted.
        self.lists()
            .update(name, |old| with_arrival(old.cloned().unwrap_or_default(), new.clone(), arrival))
            .await?;
        self.delete_unlisted(name).await?;
        // An eviction reads every agent's list, which is too slow to do for each new file in the folder.
        let may_evict = replaced.is_some() || new.deployed.by.is_some();
        while !self.has_file(name, digest).await? {
            let change = Change::to(file_key(name, digest), Some(file.clone()));
            let changed = self.0.change_value(&FILES.into(), change, self.0.room_for_versions()).await?;
            if changed == Changed::OverQuota && !(may_evict && self.evict().await?) {
                tracing::warn!(agent = name, "the store has no room to keep this version for rollbacks");
                break;
            }
        }
        Ok(())
    }

    /// Drops an earlier version of the agent that has the most bytes. Says whether there was one.
    async fn evict(&self) -> Result<bool> {
        let mut largest = None;
        for name in self.lists().keys("", usize::MAX).await? {
            let versions = self.versions(&name).await?;
            if versions.len() > 1 {
                largest = largest.max(Some((versions.iter().map(|it| it.size).sum::<usize>(), name)));
            }
        }
        let Some((_, name)) = largest else { return Ok(false) };
        let without_stalest = |old: Option<&Vec<Version>>| {
            let mut versions = old.cloned().unwrap_or_default();
            drop_stalest(&mut versions);
            versions
        };
        self.lists().update(&name, without_stalest).await?;
        self.delete_unlisted(&name).await.map(|()| true)
    }

    pub async fn erase(&self, name: &str) -> Result<()> {
        self.lists().delete(name).await?;
        self.delete_unlisted(name).await
    }

    async fn delete_unlisted(&self, name: &str) -> Result<()> {
        let stored = self.0.keys(&FILES.into(), format!("{name}/"), usize::MAX).await?;
        let listed = Vec::from_iter(self.versions(name).await?.iter().map(|it| file_key(name, it.digest)));
        for key in stored.into_iter().filter(|key| !listed.contains(key)) {
            self.0.change_value(&FILES.into(), Change::to(key, None), usize::MAX).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store;

    #[tokio::test]
    async fn the_last_versions_are_kept_and_a_large_agent_makes_room_from_its_own() {
        let history = History(store::in_memory(&Default::default()));
        let deploy = async |name: &str, file: Vec<u8>| {
            let file = (Digest::of(&file), file);
            history.add(name, file, None, Arrival::DeployedBy("key:ci")).await.unwrap();
        };
        let numbers = async |name: &str| {
            let versions = history.versions(name).await.unwrap();
            let files = history.0.keys(&FILES.into(), format!("{name}/"), 100).await.unwrap();
            assert_eq!(files.len(), versions.len());
            Vec::from_iter(versions.iter().map(|version| version.number))
        };
        for content in (1..=12).chain([12, 5]) {
            deploy("small", vec![content]).await;
        }
        for content in 1..=4 {
            deploy("large", vec![content; 25 << 20]).await;
        }
        assert_eq!(numbers("small").await, [3, 4, 6, 7, 8, 9, 10, 11, 12, 13]);
        assert_eq!(numbers("large").await, [3, 4]);
        history.erase("large").await.unwrap();
        assert!(numbers("large").await.is_empty());
    }
}
