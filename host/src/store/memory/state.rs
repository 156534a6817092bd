//! Agents' state in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;

use super::MemoryStore;
use crate::model::{Change, Changed, now_millis};
use crate::store::{Result, StateStore};

#[derive(Default)]
pub struct Values {
    /// Each value, with when it expires.
    by_key: BTreeMap<String, (Vec<u8>, Option<u64>)>,
    by_expiry: BTreeSet<(u64, String)>,
    size: usize,
}

impl Values {
    pub fn remove_expired(&mut self, now: u64) {
        while let Some((_, key)) = self.by_expiry.first().filter(|(expires, _)| *expires <= now).cloned() {
            self.remove(&key);
        }
    }

    fn remove(&mut self, key: &str) {
        let Some((key, (value, expires))) = self.by_key.remove_entry(key) else { return };
        self.size -= Change::cost(&key, Some(value.len()));
        if let Some(expires) = expires {
            self.by_expiry.remove(&(expires, key));
        }
    }

    fn get(&self, key: &str) -> Option<&[u8]> {
        self.by_key.get(key).map(|(value, _)| value.as_slice())
    }

    fn apply(&mut self, change: Change, quota: usize) -> Changed {
        let size = match change.size_after(self.get(&change.key), self.size, quota) {
            Ok(size) => size,
            Err(refused) => return refused,
        };
        self.remove(&change.key);
        if let Some(value) = change.value {
            self.by_expiry.extend(change.expires.map(|expires| (expires, change.key.clone())));
            self.by_key.insert(change.key, (value, change.expires));
        }
        self.size = size;
        Changed::Yes
    }
}

impl MemoryStore {
    fn with_values<T>(&self, agent: &Arc<str>, work: impl FnOnce(&mut Values) -> T) -> Result<T> {
        let mut state = self.state.lock();
        let values = state.entry(agent.clone()).or_default();
        values.remove_expired(now_millis());
        Ok(work(values))
    }
}

#[async_trait]
impl StateStore for MemoryStore {
    async fn value(&self, agent: &Arc<str>, key: String) -> Result<Option<Vec<u8>>> {
        self.with_values(agent, |values| values.get(&key).map(Into::into))
    }

    async fn keys(&self, agent: &Arc<str>, prefix: String, limit: usize) -> Result<Vec<String>> {
        self.with_values(agent, |values| {
            let later = values.by_key.range(prefix.clone()..).map(|(key, _)| key);
            later.take_while(|key| key.starts_with(&prefix)).take(limit).cloned().collect()
        })
    }

    async fn change_value(&self, agent: &Arc<str>, change: Change, quota: usize) -> Result<Changed> {
        self.with_values(agent, |values| values.apply(change, quota))
    }
}
