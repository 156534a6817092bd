//! Remote agents: their cards and heartbeats.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Agent, Directory};
use crate::model::{Card, Identity, Registration};
use crate::store::StoreError;
use crate::wire;

const MAX_CARDS: usize = 10_000;
const MAX_CARDS_SIZE: usize = 64 << 20;
/// A card that stays offline for this long is deleted.
const OFFLINE_LIFE: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, thiserror::Error)]
pub enum CardError {
    #[error("the name {0} is taken; choose another agent id")]
    Taken(String),
    #[error("{0}")]
    Unusable(String),
    #[error("{0} is not a remote agent; a wasm agent comes and goes with its file in the agents folder")]
    IsWasm(String),
    #[error("no agent is registered as {0}; POST its card to /a2a/cards/card/ORG/UNIT/AGENT first")]
    Unknown(String),
    #[error("the gateway holds its limit of {MAX_CARDS} cards or 64MiB of them; delete some first")]
    Full,
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub struct Remote {
    pub name: Arc<str>,
    pub registration: Arc<Registration>,
    pub card: Arc<Card>,
    /// Absent until the first sign of life since the gateway started.
    heard: Mutex<Option<Instant>>,
    listed: Instant,
    /// The Java client registers a card and never asks for work.
    has_polled: AtomicBool,
}

impl Remote {
    fn new(registration: Arc<Registration>, card: Card, heard: Option<Instant>) -> Self {
        let (name, has_polled) = (registration.identity.name().into(), AtomicBool::new(false));
        Self {
            name,
            registration,
            card: card.into(),
            heard: Mutex::new(heard),
            listed: Instant::now(),
            has_polled,
        }
    }

    pub fn hear(&self) {
        *self.heard.lock() = Some(Instant::now());
    }

    /// Says whether this poll is its first.
    pub fn hear_poll(&self) -> bool {
        self.hear();
        !self.has_polled.swap(true, Relaxed)
    }

    /// Takes another node's word. Says whether that tells of its first poll.
    pub fn was_heard(&self, ago: Duration, has_polled: bool) -> bool {
        let mut heard = self.heard.lock();
        *heard = (*heard).max(Instant::now().checked_sub(ago));
        has_polled && !self.has_polled.swap(true, Relaxed)
    }

    pub fn last_heard(&self) -> Option<Duration> {
        self.heard.lock().map(|heard| heard.elapsed())
    }

    pub fn has_polled(&self) -> bool {
        self.has_polled.load(Relaxed)
    }

    pub fn was_heard_within(&self, time: Duration) -> bool {
        self.heard.lock().is_some_and(|heard| heard.elapsed() < time)
    }

    fn silence(&self) -> Duration {
        self.heard.lock().unwrap_or(self.listed).elapsed()
    }
}

impl Directory {
    /// Lists the stored cards again, as offline. At start a wasm file has first claim to a name.
    pub async fn restore_cards(&self) -> Result<(), StoreError> {
        for card in self.store.cards().await? {
            let name = card.identity.name();
            if self.has_file(&name) {
                tracing::warn!("{name}.wasm takes the name of the remote agent {}", card.identity);
            } else {
                // What an earlier version accepted still opens, if without its skills.
                let skills = wire::card_of(&card).unwrap_or_else(Card::defective);
                self.change(|table| table.remote.insert(name, Remote::new(card, skills, None).into()));
            }
        }
        Ok(())
    }

    pub async fn register(&self, card: Registration) -> Result<(), CardError> {
        let mut card = Arc::new(card);
        let skills = compile(&card).await.map_err(CardError::Unusable)?;
        let _order = self.registering.lock().await;
        let name = card.identity.name();
        let taken = match self.named(&name) {
            Some(Agent::Remote(holder, _)) => {
                Arc::make_mut(&mut card).founder = holder.registration.founder.clone();
                holder.registration.identity != card.identity
            }
            Some(_) => true,
            None => self.has_file(&name),
        };
        if taken {
            return Err(CardError::Taken(name));
        }
        if !self.has_room_for(&name, &card) {
            return Err(CardError::Full);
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
        self.change(|table| {
            let old = table.remote.get(&name).filter(|old| old.registration.identity == card.identity);
            let has_polled = old.is_some_and(|old| old.has_polled()).into();
            table
                .remote
                .insert(name, Remote { has_polled, ..Remote::new(card, skills, Some(Instant::now())) }.into())
        });
    }

    /// Lists what another node has stored under `name`. Call it with `registering` held.
    pub(super) async fn copy_card(&self, name: &str, stored: Option<Arc<Registration>>) {
        let listed = self.table.read().remote.get(name).map(|remote| remote.registration.clone());
        match stored {
            stored if stored == listed => {}
            Some(_) if listed.is_none() && self.has_file(name) => {}
            Some(card) => self.list_card(card.clone(), compile(&card).await.unwrap_or_else(Card::defective)),
            None => drop(self.change(|table| table.remote.remove(name))),
        }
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
        let _order = self.registering.lock().await;
        match self.identified(identity) {
            Some(Agent::Remote(remote, _)) => Ok(self.forget(&remote.name).await?),
            Some(other) => Err(CardError::IsWasm(other.name().to_string())),
            None => Err(CardError::Unknown(identity.to_string())),
        }
    }

    pub fn heartbeat(&self, identity: &Identity) -> Result<(), CardError> {
        let agent = self.identified(identity).ok_or_else(|| CardError::Unknown(identity.to_string()))?;
        if let Agent::Remote(remote, _) = agent {
            remote.hear();
        }
        Ok(())
    }

    pub async fn delete_abandoned_cards(&self) -> Result<(), StoreError> {
        let _order = self.registering.lock().await;
        for remote in self.remotes().iter().filter(|remote| remote.silence() >= self.card_ttl + OFFLINE_LIFE)
        {
            self.forget(&remote.name).await?;
        }
        Ok(())
    }

    async fn forget(&self, name: &str) -> Result<(), StoreError> {
        self.store.delete_card(name).await?;
        self.change(|table| table.remote.remove(name));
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
        let is_online = || directory.identified(&identity).map(|agent| directory.is_online(&agent));

        tokio::time::advance(Duration::from_secs(59)).await;
        assert_eq!(is_online(), Some(true));
        tokio::time::advance(Duration::from_secs(1)).await;
        assert_eq!(is_online(), Some(false));
        directory.heartbeat(&identity).unwrap();
        assert_eq!(is_online(), Some(true));

        tokio::time::advance(OFFLINE_LIFE).await;
        directory.delete_abandoned_cards().await.unwrap();
        assert_eq!(is_online(), Some(false));
        tokio::time::advance(Duration::from_secs(60)).await;
        directory.delete_abandoned_cards().await.unwrap();
        assert_eq!(is_online(), None);
        assert!(store.cards().await.unwrap().is_empty());
    }
}
