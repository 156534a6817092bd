//! Small records of the gateway's own. They are kept like an agent's state, in groups whose names no
//! agent can have, so every store has them.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Result, StateStore};
use crate::error::StoreError;
use crate::model::{Change, Changed, Json};

const MAX_SIZE: usize = 1 << 30;

pub struct Metadata<'a, T> {
    store: &'a dyn StateStore,
    /// It is part of the stored format.
    name: &'static str,
    kind: PhantomData<fn(T) -> T>,
}

impl<'a, T: Serialize + DeserializeOwned> Metadata<'a, T> {
    pub fn new(store: &'a dyn StateStore, name: &'static str) -> Self {
        Self { store, name, kind: PhantomData }
    }

    pub async fn get(&self, key: &str) -> Result<Option<T>> {
        let Some(bytes) = self.store.value(&self.group(), key.into()).await? else { return Ok(None) };
        let damaged =
            |error| StoreError::Unavailable(format!("one of its {} is damaged: {error}", self.name));
        serde_json::from_slice(&bytes).map(Some).map_err(damaged)
    }

    /// The first `limit` that begin with `prefix`, in byte order.
    pub async fn keys(&self, prefix: &str, limit: usize) -> Result<Vec<String>> {
        self.store.keys(&self.group(), prefix.into(), limit).await
    }

    pub async fn put(&self, key: &str, value: &T) -> Result<()> {
        self.change(Change::to(key, Some(encoded(value)))).await.map(drop)
    }

    pub async fn delete(&self, key: &str) -> Result<()> {
        self.change(Change::to(key, None)).await.map(drop)
    }

    /// Replaces the value with what `next` makes of it, though others do so at the same time.
    pub async fn update(&self, key: &str, next: impl Fn(Option<&T>) -> T) -> Result<()> {
        loop {
            let stored = self.get(key).await?;
            if self.swap(key, stored.as_ref(), Some(&next(stored.as_ref()))).await? {
                return Ok(());
            }
        }
    }

    /// Says whether the key held `old`, and so now holds `new`.
    pub async fn swap(&self, key: &str, old: Option<&T>, new: Option<&T>) -> Result<bool> {
        let change = Change::to(key, new.map(encoded)).only_if(old.map(encoded));
        self.change(change).await
    }

    async fn change(&self, change: Change) -> Result<bool> {
        match self.store.change_value(&self.group(), change, MAX_SIZE).await? {
            Changed::OverQuota => Err(StoreError::Unavailable(format!("it holds 1GiB of {}", self.name))),
            changed => Ok(changed == Changed::Yes),
        }
    }

    fn group(&self) -> std::sync::Arc<str> {
        format!("#{}", self.name).into()
    }
}

fn encoded(value: &impl Serialize) -> Vec<u8> {
    Json::of(value).into_string().into()
}
