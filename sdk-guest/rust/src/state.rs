//! This agent's own key-value store. It outlives tasks, reloads and restarts.

use std::time::Duration;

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

/// Like [`set`], and the key is gone after `ttl`, unless it is set again before.
pub fn set_for(key: &str, value: impl AsRef<[u8]>, ttl: Duration) -> Result<(), HostError> {
    host::state::set_for(key, value.as_ref(), millis(ttl))
}

/// The value stored under `key` as JSON.
pub fn get_json<T: DeserializeOwned>(key: &str) -> Result<Option<T>, HostError> {
    decode(key, get(key)?.as_deref())
}

/// Stores a value under `key` as JSON.
pub fn set_json(key: &str, value: &impl Serialize) -> Result<(), HostError> {
    set(key, encode(key, value)?)
}

/// Changes the JSON value under `key`, which starts as its default, and returns what `change` does.
/// If another task changes it meanwhile, `change` runs again on the newer value.
pub fn update_json<T, R>(key: &str, change: impl FnMut(&mut T) -> R) -> Result<R, HostError>
where
    T: Default + Serialize + DeserializeOwned,
{
    update(key, change, |stored, value| swap(key, stored, value))
}

/// Like [`update_json`], and the key is gone after `ttl`, unless it is set again before.
pub fn update_json_for<T, R>(
    key: &str,
    ttl: Duration,
    change: impl FnMut(&mut T) -> R,
) -> Result<R, HostError>
where
    T: Default + Serialize + DeserializeOwned,
{
    update(key, change, |stored, value| swap_for(key, stored, value, ttl))
}

fn update<T: Default + Serialize + DeserializeOwned, R>(
    key: &str,
    mut change: impl FnMut(&mut T) -> R,
    swap: impl Fn(Option<&[u8]>, Vec<u8>) -> Result<bool, HostError>,
) -> Result<R, HostError> {
    loop {
        let stored = get(key)?;
        let mut value = decode(key, stored.as_deref())?.unwrap_or_default();
        let result = change(&mut value);
        if swap(stored.as_deref(), encode(key, &value)?)? {
            return Ok(result);
        }
    }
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

/// Like [`swap`], and the key is gone after `ttl`, unless it is set again before.
pub fn swap_for(
    key: &str,
    expected: Option<&[u8]>,
    value: impl AsRef<[u8]>,
    ttl: Duration,
) -> Result<bool, HostError> {
    host::state::swap_for(key, expected, value.as_ref(), millis(ttl))
}

fn millis(ttl: Duration) -> u64 {
    ttl.as_millis().try_into().unwrap_or(u64::MAX)
}

fn decode<T: DeserializeOwned>(key: &str, stored: Option<&[u8]>) -> Result<Option<T>, HostError> {
    let value = stored.map(serde_json::from_slice).transpose();
    value.map_err(|error| HostError::Failed(format!("the state `{key}` can't be read: {error}")))
}

fn encode(key: &str, value: &impl Serialize) -> Result<Vec<u8>, HostError> {
    serde_json::to_vec(value)
        .map_err(|error| HostError::Failed(format!("the state `{key}` can't be written: {error}")))
}
