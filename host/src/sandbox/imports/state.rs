//! `skep:agent/state`.

use super::Answer;
use crate::model::{Change, Changed};
use crate::sandbox::bindings::state::Host;
use crate::sandbox::guest::Guest;
use crate::sandbox::{HostError, HostResult};

const MAX_KEY: usize = 1024;

impl Guest {
    async fn change(&mut self, change: Change) -> HostResult<bool> {
        if change.key.len() > MAX_KEY {
            return Err(HostError::OverLimit(format!("a key may be {MAX_KEY} bytes at most")));
        }
        let host = self.host()?;
        host.before_effect().await?;
        match host.change_value(change).await? {
            Changed::Yes => Ok(true),
            Changed::No => Ok(false),
            Changed::OverQuota => Err(HostError::OverLimit(format!(
                "the agent's state would pass {}; `limits.state` in {}.toml allows more",
                self.profile.settings.limits.state, self.profile.name
            ))),
        }
    }
}

impl Host for Guest {
    async fn get(&mut self, key: String) -> Answer<Option<Vec<u8>>> {
        let host = self.host();
        Ok(async { host?.value(key).await }.await)
    }

    async fn keys(&mut self, prefix: String) -> Answer<Vec<String>> {
        let host = self.host();
        Ok(async { host?.keys(prefix).await }.await)
    }

    async fn set(&mut self, key: String, value: Vec<u8>) -> Answer<()> {
        Ok(self.change(Change { key, value: Some(value), only_if: None }).await.map(drop))
    }

    async fn delete(&mut self, key: String) -> Answer<()> {
        Ok(self.change(Change { key, value: None, only_if: None }).await.map(drop))
    }

    async fn swap(&mut self, key: String, expected: Option<Vec<u8>>, value: Vec<u8>) -> Answer<bool> {
        Ok(self.change(Change { key, value: Some(value), only_if: Some(expected) }).await)
    }
}
