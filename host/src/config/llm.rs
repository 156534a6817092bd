//! The `[llm.NAME]` tables of `skep.toml`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hyper::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use super::gateway::WebUrl;
use super::secrets::{SecretSource, Variable};
use super::units::Span;
use crate::model::text::quoted;

/// The fields of a request that the gateway or the agent must set.
const RESERVED_OPTIONS: [&str; 5] = ["model", "stream", "stream_options", "messages", "tools"];
const RESERVED_HEADERS: [&str; 5] =
    ["content-type", "content-length", "transfer-encoding", "connection", "accept-encoding"];

/// A server with OpenAI's chat-completions API.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// What comes before `/chat/completions`.
    pub url: WebUrl,
    pub model: String,
    pub key_env: Option<Variable>,
    pub key_file: Option<PathBuf>,
    /// One call, with its retries, to the end of its reply.
    #[serde(default = "Model::default_timeout")]
    pub timeout: Span,
    /// Defaults for the fields of a request.
    #[serde(default, deserialize_with = "options")]
    pub options: BTreeMap<String, Value>,
    #[serde(default, deserialize_with = "headers")]
    pub headers: HeaderMap,
    /// The model that is asked when this one is down.
    pub fallback: Option<String>,
}

impl Model {
    fn default_timeout() -> Span {
        Span::secs(300)
    }
}

pub(super) fn check(models: &BTreeMap<String, Model>) -> Result<(), String> {
    for (name, model) in models {
        check_key(&model.key_env, &model.key_file, &model.headers)
            .map_err(|why| format!("[llm.{name}] {why}"))?;
        if let Some(missing) = model.fallback.as_ref().filter(|fallback| !models.contains_key(*fallback)) {
            return Err(format!(
                "the `fallback` of [llm.{name}] must name another table; there is no [llm.{missing}]"
            ));
        }
        let chain = std::iter::successors(Some(name), |name| models.get(*name)?.fallback.as_ref());
        if chain.take(models.len() + 1).count() > models.len() {
            return Err(format!(
                "the fallbacks of [llm.{name}] go round in a circle; remove the last `fallback`"
            ));
        }
    }
    Ok(())
}

/// A server gets its key from one place.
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

fn options<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, Value>, D::Error> {
    let options = BTreeMap::<String, Value>::deserialize(deserializer)?;
    match RESERVED_OPTIONS.iter().find(|name| options.contains_key(**name)) {
        Some(name) => {
            Err(D::Error::custom(format!("`{name}` is set for each request; take it out of `options`")))
        }
        None => Ok(options),
    }
}

pub(super) fn headers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HeaderMap, D::Error> {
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

impl Model {
    pub fn key(&self) -> Option<SecretSource<'_>> {
        SecretSource::of(&self.key_env, &self.key_file)
    }

    pub fn secrets(&self) -> Vec<String> {
        secrets_in(&self.headers, self.key())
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
