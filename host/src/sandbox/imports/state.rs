//! `skep:agent/state`.

use super::{Answer, answer};
use crate::model::Change;
use crate::sandbox::bindings::state::Host;
use crate::sandbox::guest::Guest;
use crate::turn::CallResult;

impl Guest {
    async fn change(&mut self, change: Change) -> CallResult<bool> {
        self.context()?.change_value(change).await
    }
}

impl Host for Guest {
    async fn get(&mut self, key: String) -> Answer<Option<Vec<u8>>> {
        let context = self.context();
        answer(async { context?.value(key).await }.await)
    }

    async fn keys(&mut self, prefix: String) -> Answer<Vec<String>> {
        let context = self.context();
        answer(async { context?.keys(prefix).await }.await)
    }

    async fn set(&mut self, key: String, value: Vec<u8>) -> Answer<()> {
        answer(self.change(Change { key, value: Some(value), only_if: None }).await.map(drop))
    }

    async fn delete(&mut self, key: String) -> Answer<()> {
        answer(self.change(Change { key, value: None, only_if: None }).await.map(drop))
    }

    async fn swap(&mut self, key: String, expected: Option<Vec<u8>>, value: Vec<u8>) -> Answer<bool> {
        answer(self.change(Change { key, value: Some(value), only_if: Some(expected) }).await)
    }
}
