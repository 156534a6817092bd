//! The gateway's own small records. They are kept like an agent's state, under names that no agent
//! can have, so every store has them.

use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Error, Result};
use crate::model::{Change, Changed, Json};
use crate::store::{Store, StoreError};

const MAX_SIZE: usize = 1 << 30;

pub struct Notes<T> {
    store: Arc<dyn Store>,
    shelf: Arc<str>,
    kind: PhantomData<fn(T) -> T>,
}

impl<T: Serialize + DeserializeOwned> Notes<T> {
    pub fn new(store: &Arc<dyn Store>, name: &str) -> Self {
        Self { store: store.clone(), shelf: format!("#{name}").into(), kind: PhantomData }
    }

    pub async fn get(&self, key: &str) -> Result<Option<T>> {
        let bytes = self.store.value(&self.shelf, key.into()).await?;
        let damaged =
            |error| StoreError::Unavailable(format!("one of its {} is damaged: {error}", &self.shelf[1..]));
        Ok(bytes.map(|bytes| serde_json::from_slice(&bytes).map_err(damaged)).transpose()?)
    }

    pub async fn keys(&self, prefix: &str, limit: usize) -> Result<Vec<String>> {
        Ok(self.store.keys(&self.shelf, prefix.into(), limit).await?)
    }

    pub async fn put(&self, key: &str, note: &T) -> Result<()> {
        self.change(Change { key: key.into(), value: Some(encoded(note)), only_if: None }).await.map(drop)
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        self.change(Change { key: key.into(), value: None, only_if: None }).await.map(drop)
    }

    /// Says whether the key held `old`, and so now holds `new`.
    pub async fn swap(&self, key: &str, old: Option<&T>, new: Option<&T>) -> Result<bool> {
        self.change(Change { key: key.into(), value: new.map(encoded), only_if: Some(old.map(encoded)) })
            .await
    }

    async fn change(&self, change: Change) -> Result<bool> {
        match self.store.change_value(&self.shelf, change, MAX_SIZE).await? {
            Changed::OverQuota => Err(Error::Busy(format!("the gateway holds 1GiB of {}", &self.shelf[1..]))),
            changed => Ok(changed == Changed::Yes),
        }
    }
}

fn encoded(note: &impl Serialize) -> Vec<u8> {
    Json::of(note).into_string().into()
}
