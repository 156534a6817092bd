//! Agents' state in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::MemoryStore;
use crate::model::{Change, Changed};
use crate::store::{Result, StateStore};

#[derive(Default)]
pub struct Values {
    by_key: BTreeMap<String, Vec<u8>>,
    size: usize,
}

#[async_trait]
impl StateStore for MemoryStore {
    async fn value(&self, agent: &Arc<str>, key: String) -> Result<Option<Vec<u8>>> {
        Ok(self.state.lock().get(agent).and_then(|values| values.by_key.get(&key)).cloned())
    }

    async fn keys(&self, agent: &Arc<str>, prefix: String, limit: usize) -> Result<Vec<String>> {
        let state = self.state.lock();
        let later = state.get(agent).into_iter().flat_map(|values| values.by_key.range(prefix.clone()..));
        Ok(later
            .map(|(key, _)| key)
            .take_while(|key| key.starts_with(&prefix))
            .take(limit)
            .cloned()
            .collect())
    }

    async fn change_value(&self, agent: &Arc<str>, change: Change, quota: usize) -> Result<Changed> {
        let mut state = self.state.lock();
        let Values { by_key, size } = state.entry(agent.clone()).or_default();
        *size = match change.size_after(by_key.get(&change.key).map(Vec::as_slice), *size, quota) {
            Ok(size) => size,
            Err(refused) => return Ok(refused),
        };
        match change.value {
            Some(value) => by_key.insert(change.key, value),
            None => by_key.remove(&change.key),
        };
        Ok(Changed::Yes)
    }
}
