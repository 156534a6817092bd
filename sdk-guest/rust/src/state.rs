//! This agent's own key-value store. It outlives tasks, reloads and restarts.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{HostError, host};

/// The bytes stored under `key`.
pub fn get(key: &str) -> Result<Option<Vec<u8>>, HostError> {
    host::state::get(key)
}

/// Stores bytes under `key`.
pub fn set(key: &str, value: impl AsRef<[u8]>) -> Result<(), HostError> {
    host::state::set(key, value.as_ref())
}

/// The value stored under `key` as JSON.
pub fn get_json<T: DeserializeOwned>(key: &str) -> Result<Option<T>, HostError> {
    let value = get(key)?.map(|json| serde_json::from_slice(&json)).transpose();
    value.map_err(|error| HostError::Failed(format!("the state `{key}` can't be read: {error}")))
}

/// Stores a value under `key` as JSON.
pub fn set_json(key: &str, value: &impl Serialize) -> Result<(), HostError> {
    let json = serde_json::to_vec(value)
        .map_err(|error| HostError::Failed(format!("the state `{key}` can't be written: {error}")))?;
    set(key, json)
}

/// Removes `key`, if it is there.
pub fn delete(key: &str) -> Result<(), HostError> {
    host::state::delete(key)
}

/// The keys that start with `prefix`.
pub fn keys(prefix: &str) -> Result<Vec<String>, HostError> {
    host::state::keys(prefix)
}

/// Sets `key` only if it still holds `expected`, and says whether it did. Tasks run side by side,
/// so this is the way to change a value that they share.
pub fn swap(key: &str, expected: Option<&[u8]>, value: impl AsRef<[u8]>) -> Result<bool, HostError> {
    host::state::swap(key, expected, value.as_ref())
}
