//! `skep:agent/config`.

use crate::sandbox::bindings::config::Host;
use crate::sandbox::guest::Guest;

impl Host for Guest {
    async fn get(&mut self, key: String) -> wasmtime::Result<Option<String>> {
        Ok(match self.context() {
            Ok(context) => context.config(&key).await,
            Err(_) => self.profile.settings.config.get(&key).cloned(),
        })
    }
}
