//! `skep:agent/state`.

use std::time::Duration;

use super::{Answer, answer};
use crate::model::Change;
use crate::sandbox::bindings::state::Host;
use crate::sandbox::guest::Guest;
use crate::turn::CallResult;

impl Guest {
    async fn change(&mut self, change: Change, millis: Option<u64>) -> CallResult<bool> {
        self.context()?.change_value(change, millis.map(Duration::from_millis)).await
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
        answer(self.change(Change::to(key, Some(value)), None).await.map(drop))
    }

    async fn set_for(&mut self, key: String, value: Vec<u8>, millis: u64) -> Answer<()> {
        answer(self.change(Change::to(key, Some(value)), Some(millis)).await.map(drop))
    }

    async fn delete(&mut self, key: String) -> Answer<()> {
        answer(self.change(Change::to(key, None), None).await.map(drop))
    }

    async fn swap(&mut self, key: String, expected: Option<Vec<u8>>, value: Vec<u8>) -> Answer<bool> {
        answer(self.change(Change::to(key, Some(value)).only_if(expected), None).await)
    }

    async fn swap_for(
        &mut self,
        key: String,
        expected: Option<Vec<u8>>,
        value: Vec<u8>,
        millis: u64,
    ) -> Answer<bool> {
        answer(self.change(Change::to(key, Some(value)).only_if(expected), Some(millis)).await)
    }
}
