//! Remote agents: their cards and heartbeats.

use std::sync::Arc;
use std::time::Duration;

use super::Directory;
use crate::error::{CardError, StoreError};
use crate::executor::worker::Remote;
use crate::model::{Card, Identity, Registration};
use crate::wire;

const MAX_CARDS: usize = 10_000;
const MAX_CARDS_SIZE: usize = 64 << 20;
/// A card that stays offline for this long is deleted.
const OFFLINE_TTL: Duration = Duration::from_secs(24 * 3600);

impl Directory {
    /// Lists the stored cards again, as offline. At start a wasm file has first claim to a name.
    pub async fn restore_cards(&self) -> Result<(), StoreError> {
        for card in self.store.cards().await? {
            let name = card.identity.name();
            if self.has_file(&name) {
                tracing::warn!("{name}.wasm takes the name of the remote agent {}", card.identity);
            } else {
                // A card that only an earlier version accepted is still listed, but without skills.
                let skills = wire::card_of(&card).unwrap_or_else(Card::defective);
                self.change(|table| table.remote.insert(name, Remote::new(card, skills).into()));
            }
        }
        Ok(())
    }

    pub async fn register(&self, card: Registration) -> Result<(), CardError> {
        let mut card = Arc::new(card);
        let skills = compile(&card).await.map_err(CardError::Unusable)?;
        let _guard = self.registering.lock().await;
        let name = card.identity.name();
        let taken = match self.remote(&name) {
            Some(holder) => {
                Arc::make_mut(&mut card).founder = holder.registration.founder.clone();
                holder.registration.identity != card.identity
            }
            None => self.named(&name).is_some() || self.has_file(&name),
        };
        if taken {
            return Err(CardError::Taken(name));
        }
        if !self.has_room_for(&name, &card) {
            return Err(CardError::Full(MAX_CARDS));
        }
        match self.store.put_card(card.clone()).await {
            Err(StoreError::Conflict) => return Err(CardError::Taken(name)),
            stored => stored?,
        }
        self.list_card(card, skills);
        Ok(())
    }

    fn list_card(&self, card: Arc<Registration>, skills: Card) {
        let name = card.identity.name();
        let remote = Remote::new(card, skills);
        self.change(|table| {
            let is_same = |old: &&Arc<Remote>| old.registration.identity == remote.registration.identity;
            let has_polled = table.remote.get(&name).filter(is_same).is_some_and(|old| old.has_polled());
            remote.was_heard(Duration::ZERO, has_polled);
            table.remote.insert(name, remote.into());
        });
    }

    fn unlist_card(&self, name: &str) {
        self.change(|table| {
            table.remote.remove(name);
            table.inboxes.close(name);
        });
    }

    /// Lists what another node has stored under `name`. `read` is awaited under the registration lock.
    pub async fn copy_card(
        &self,
        name: &str,
        read: impl Future<Output = Result<Option<Arc<Registration>>, StoreError>>,
    ) -> Result<(), StoreError> {
        let _guard = self.registering.lock().await;
        let listed = self.remote(name).map(|remote| remote.registration.clone());
        match read.await? {
            stored if stored == listed => {}
            Some(_) if listed.is_none() && self.has_file(name) => {}
            Some(card) => self.list_card(card.clone(), compile(&card).await.unwrap_or_else(Card::defective)),
            None => self.unlist_card(name),
        }
        Ok(())
    }

    pub fn remote(&self, name: &str) -> Option<Arc<Remote>> {
        self.table.read().remote.get(name).cloned()
    }

    /// How long a remote agent may be silent and still count as online.
    pub fn card_ttl(&self) -> Duration {
        self.table.read().card_ttl
    }

    pub fn remotes(&self) -> Vec<Arc<Remote>> {
        self.table.read().remote.values().cloned().collect()
    }

    fn has_room_for(&self, name: &str, card: &Registration) -> bool {
        let table = self.table.read();
        let others = table.remote.values().filter(|remote| &*remote.name != name);
        let sizes =
            others.map(|remote| &*remote.registration).chain([card]).map(|card| card.card.as_str().len());
        sizes.clone().count() <= MAX_CARDS && sizes.sum::<usize>() <= MAX_CARDS_SIZE
    }

    pub async fn deregister(&self, identity: &Identity) -> Result<(), CardError> {
        let _guard = self.registering.lock().await;
        match self.identified(identity) {
            Some(agent) if agent.registration().is_some() => Ok(self.forget(agent.name()).await?),
            Some(other) => Err(CardError::IsWasm(other.name().to_string())),
            None => Err(CardError::Unknown(identity.to_string())),
        }
    }

    pub fn heartbeat(&self, identity: &Identity) -> Result<(), CardError> {
        let agent = self.identified(identity).ok_or_else(|| CardError::Unknown(identity.to_string()))?;
        if let Some(remote) = self.remote(agent.name()) {
            remote.hear();
        }
        Ok(())
    }

    pub async fn delete_abandoned_cards(&self) -> Result<(), StoreError> {
        let _guard = self.registering.lock().await;
        let limit = self.card_ttl() + OFFLINE_TTL;
        for remote in self.remotes().iter().filter(|remote| remote.silence() >= limit) {
            self.forget(&remote.name).await?;
        }
        Ok(())
    }

    async fn forget(&self, name: &str) -> Result<(), StoreError> {
        self.store.delete_card(name).await?;
        self.unlist_card(name);
        Ok(())
    }
}

async fn compile(card: &Arc<Registration>) -> Result<Card, String> {
    let card = card.clone();
    tokio::task::spawn_blocking(move || wire::card_of(&card))
        .await
        .unwrap_or_else(|error| Err(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[tokio::test(start_paused = true)]
    async fn a_silent_card_goes_offline_and_a_day_later_goes_away() {
        let store = testing::memory_store();
        let directory = Directory::new("no-folder".into(), store.clone(), Duration::from_secs(60));
        let card = testing::registration("worker");
        let identity = card.identity.clone();
        directory.register(card).await.unwrap();
        let is_online = || directory.identified(&identity).map(|agent| agent.is_online());

        tokio::time::advance(Duration::from_secs(59)).await;
        assert_eq!(is_online(), Some(true));
        tokio::time::advance(Duration::from_secs(1)).await;
        assert_eq!(is_online(), Some(false));
        directory.heartbeat(&identity).unwrap();
        assert_eq!(is_online(), Some(true));

        tokio::time::advance(OFFLINE_TTL).await;
        directory.delete_abandoned_cards().await.unwrap();
        assert_eq!(is_online(), Some(false));
        tokio::time::advance(Duration::from_secs(60)).await;
        directory.delete_abandoned_cards().await.unwrap();
        assert_eq!(is_online(), None);
        assert!(store.cards().await.unwrap().is_empty());
    }
}
