//! The `[config]` table of this agent's settings file.

use crate::host;

/// The value that the operator gave `key`, if any.
pub fn get(key: &str) -> Option<String> {
    host::config::get(key)
}
