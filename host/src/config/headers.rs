//! The `headers` and the key that are sent to a model, an outside server or EventMesh.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hyper::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Deserializer, de::Error};

use super::secrets::{SecretSource, Variable};
use crate::model::text::quoted;

const RESERVED_HEADERS: [&str; 5] =
    ["content-type", "content-length", "transfer-encoding", "connection", "accept-encoding"];

pub(super) fn parse<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HeaderMap, D::Error> {
    let read = |(name, value): (String, String)| {
        let name: HeaderName =
            name.trim().parse().map_err(|_| format!("{} can't name a header", quoted(&name)))?;
        if RESERVED_HEADERS.contains(&name.as_str()) {
            return Err(format!("the gateway sets {name} itself; take it out of `headers`"));
        }
        // The value is not quoted: it may be a secret.
        let mut value =
            HeaderValue::from_str(value.trim()).map_err(|_| format!("the header {name} must be one line"))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    let written = BTreeMap::<String, String>::deserialize(deserializer)?;
    written.into_iter().map(read).collect::<Result<_, _>>().map_err(D::Error::custom)
}

/// Refuses a key that is given in more than one way.
pub(super) fn check_key(
    key_env: &Option<Variable>,
    key_file: &Option<PathBuf>,
    headers: &HeaderMap,
) -> Result<(), String> {
    let given = [
        key_env.is_some().then_some("`key_env`"),
        key_file.is_some().then_some("`key_file`"),
        headers.contains_key(AUTHORIZATION).then_some("an Authorization header"),
    ];
    match Vec::from_iter(given.into_iter().flatten())[..] {
        [one, other, ..] => Err(format!("has both {one} and {other}; keep one")),
        _ => Ok(()),
    }
}

/// A server's key, and what may be one among its headers.
pub(super) fn secrets_in(headers: &HeaderMap, key: Option<SecretSource<'_>>) -> Vec<String> {
    /// Shorter words in a header's value don't count as secrets, since they may be ordinary words.
    const MIN_LENGTH: usize = 8;

    let words = headers.values().flat_map(|value| value.to_str()).flat_map(|value| value.split(' '));
    let key = key.and_then(|key| key.read().ok());
    words.filter(|word| word.len() >= MIN_LENGTH).map(String::from).chain(key).collect()
}
