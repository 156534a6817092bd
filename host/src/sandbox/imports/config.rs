//! `skep:agent/config`.

use crate::sandbox::bindings::config::Host;
use crate::sandbox::guest::Guest;

impl Host for Guest {
    fn get(&mut self, key: String) -> wasmtime::Result<Option<String>> {
        Ok(self.profile.settings.config.get(&key).cloned())
    }
}
