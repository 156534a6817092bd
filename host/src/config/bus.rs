//! The tables of `skep.toml` for topics, sinks, webhooks and routes.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, de::Error};
use toml::Value;
use wildmatch::WildMatch;

use super::Origin;
use super::gateway::WebUrl;
use super::secrets::{SecretSource, Variable, check_one_source};
use super::units::{Size, Span, at_least_one};
use crate::model::name;
use crate::model::text::quoted;
use crate::model::topic::Filter;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Topics {
    pub retention: Span,
    /// Of all topics together. The oldest events go first.
    pub max_size: Size,
    /// How many times an event is delivered to an agent or a sink before it is dead-lettered.
    #[serde(deserialize_with = "at_least_one")]
    pub tries: usize,
    /// The pause after a first failed try, here and for webhooks. It doubles, up to 5 minutes.
    pub backoff: Span,
}

impl Topics {
    /// Events from before this time have expired.
    pub fn cutoff(&self, now: u64) -> u64 {
        now.saturating_sub(self.retention.0.as_millis() as u64)
    }
}

impl Default for Topics {
    fn default() -> Self {
        Self { retention: Span::secs(86_400), max_size: Size::mib(1024), tries: 8, backoff: Span::secs(1) }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Webhooks {
    /// Private origins that callers' webhooks may use. Public ones need no entry.
    pub allow: Vec<Origin>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "SinkTable")]
pub struct Sink {
    /// The sink's offset in the event log is stored under this name.
    pub name: String,
    pub topic: Filter,
    pub target: SinkTarget,
    pub mode: EventMode,
    key_env: Option<Variable>,
    pub(super) key_file: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub enum SinkTarget {
    Url(WebUrl),
    /// `to` is the broker's topic.
    Broker {
        broker: String,
        to: String,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SinkTable {
    name: String,
    topic: Filter,
    url: Option<WebUrl>,
    broker: Option<String>,
    to: Option<String>,
    #[serde(default)]
    mode: EventMode,
    key_env: Option<Variable>,
    key_file: Option<PathBuf>,
}

impl TryFrom<SinkTable> for Sink {
    type Error = String;

    fn try_from(table: SinkTable) -> Result<Self, String> {
        let SinkTable { name, topic, url, broker, to, mode, key_env, key_file } = table;
        check_one_source("key", &key_env, &key_file)?;
        let target = match (url, broker, to) {
            (Some(url), None, None) => SinkTarget::Url(url),
            (None, Some(_), Some(_)) if key_env.is_some() || key_file.is_some() => {
                return Err("a sink's key is for a `url`; give a broker its secrets under [brokers]".into());
            }
            (None, Some(broker), Some(to)) => SinkTarget::Broker { broker, to },
            _ => return Err("a sink needs either `url`, or `broker` and `to`".into()),
        };
        Ok(Self { name, topic, target, mode, key_env, key_file })
    }
}

impl Sink {
    /// A bearer token for its URL.
    pub fn key(&self) -> Option<SecretSource<'_>> {
        SecretSource::of(&self.key_env, &self.key_file)
    }
}

/// How a CloudEvent travels over HTTP or Kafka.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum EventMode {
    #[default]
    Structured,
    Binary,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// Event attributes, and the patterns of which each must match one.
    #[serde(rename = "match", deserialize_with = "conditions")]
    pub conditions: Vec<(String, Vec<WildMatch>)>,
    /// Agents and their weights. Empty leaves the task with the agent that it names.
    #[serde(default, deserialize_with = "weights")]
    pub to: Vec<(String, f64)>,
    pub fallback: Option<String>,
    #[serde(default)]
    pub deny: bool,
}

pub(super) fn check(sinks: &[Sink], routes: &[Route]) -> Result<(), String> {
    for sink in sinks {
        warn_of_foreign_wildcard(&sink.topic);
    }
    let mut names = HashSet::new();
    for sink in sinks {
        let is_new_name = names.insert(&sink.name);
        if name::check(&sink.name).is_err() || !is_new_name {
            let rule = "each sink needs a name of its own, of up to 64 letters, digits, `_` and `-`";
            return Err(format!("the sink {} can't have that name; {rule}", quoted(&sink.name)));
        }
    }
    match routes.iter().position(|route| route.deny && (!route.to.is_empty() || route.fallback.is_some())) {
        Some(index) => Err(format!("route {} has `deny`, so it can't have `to` or `fallback`", index + 1)),
        None => Ok(()),
    }
}

pub(super) fn warn_of_foreign_wildcard(filter: &Filter) {
    if filter.has_foreign_wildcard() {
        let rule = "a wildcard is a whole level: `*` for one, or a final `>` for the rest";
        tracing::warn!("part of the filter {} is taken as plain text; {rule}", quoted(&filter.to_string()));
    }
}

fn conditions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(String, Vec<WildMatch>)>, D::Error> {
    let condition = |(name, pattern): (String, Value)| {
        if !name.chars().all(|c| c.is_ascii_alphanumeric()) {
            let hint = "attribute names are letters and digits, like `targetagent` and `a2amethod`";
            return Err(D::Error::custom(format!("{} can never match: {hint}", quoted(&name))));
        }
        if let Some(meant) = probably_meant(&name.to_lowercase()) {
            tracing::warn!(
                "a route matches on `{name}`, which only an event of your own would have; did you mean `{meant}`?"
            );
        }
        let read = |pattern: &Value| match pattern {
            Value::String(text) => Ok(WildMatch::new(text)),
            Value::Integer(_) | Value::Boolean(_) => Ok(WildMatch::new(&pattern.to_string())),
            _ => Err(D::Error::custom(format!("`{name}` takes a pattern in quotes, or a list of them"))),
        };
        let patterns = pattern.as_array().map_or(std::slice::from_ref(&pattern), Vec::as_slice);
        Ok((name.to_lowercase(), patterns.iter().map(read).collect::<Result<_, _>>()?))
    };
    BTreeMap::deserialize(deserializer)?.into_iter().map(condition).collect()
}

/// The built-in attribute of which `attribute` looks like a misspelling. Any name is allowed, but a
/// typo would make a `deny` route match nothing, and so let everything through.
fn probably_meant(attribute: &str) -> Option<&'static str> {
    let is_like = |own: &&str| {
        *own != attribute
            && ((attribute.len() >= 5 && own.contains(attribute)) || strsim::levenshtein(own, attribute) <= 2)
    };
    ["targetagent", "a2amethod"].into_iter().find(is_like)
}

fn weights<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(String, f64)>, D::Error> {
    let weight = |(name, value): (String, Value)| {
        let weight = value.as_float().or(value.as_integer().map(|whole| whole as f64));
        Some((name, weight.filter(|weight| (0.0..f64::INFINITY).contains(weight))?))
    };
    let weights = match Value::deserialize(deserializer)? {
        Value::String(name) => Some(vec![(name, 1.0)]),
        Value::Table(table) => table.into_iter().map(weight).collect(),
        _ => None,
    };
    weights.filter(|weights| weights.iter().any(|(_, weight)| *weight > 0.0)).ok_or_else(|| {
        D::Error::custom(
            "`to` is a name, or names with weights that aren't all zero, like { old = 90, new = 10 }",
        )
    })
}
