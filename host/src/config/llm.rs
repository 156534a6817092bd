//! The `[llm.NAME]` tables of `skep.toml`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hyper::header::HeaderMap;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use super::gateway::WebUrl;
use super::headers;
use super::secrets::{SecretSource, Variable};
use super::units::Span;

/// The fields of a request that the gateway or the agent must set.
const RESERVED_OPTIONS: [&str; 5] = ["model", "stream", "stream_options", "messages", "tools"];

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
    #[serde(default, deserialize_with = "headers::parse")]
    pub headers: HeaderMap,
    /// The model that is asked when this one is down.
    pub fallback: Option<String>,
}

impl Model {
    fn default_timeout() -> Span {
        Span::secs(300)
    }

    pub fn key(&self) -> Option<SecretSource<'_>> {
        SecretSource::of(&self.key_env, &self.key_file)
    }

    pub fn secrets(&self) -> Vec<String> {
        headers::secrets_in(&self.headers, self.key())
    }
}

pub(super) fn check(models: &BTreeMap<String, Model>) -> Result<(), String> {
    for (name, model) in models {
        headers::check_key(&model.key_env, &model.key_file, &model.headers)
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

fn options<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, Value>, D::Error> {
    let options = BTreeMap::<String, Value>::deserialize(deserializer)?;
    match RESERVED_OPTIONS.iter().find(|name| options.contains_key(**name)) {
        Some(name) => {
            Err(D::Error::custom(format!("`{name}` is set for each request; take it out of `options`")))
        }
        None => Ok(options),
    }
}
