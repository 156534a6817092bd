//! The `[auth]` tables of `skep.toml`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Deserializer, de::Error};
use wildmatch::WildMatch;

use super::gateway::WebUrl;
use crate::model::topic::Filter;
use crate::model::{Caller, Digest, Json, Role};

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct Auth {
    pub keys: Vec<Key>,
    pub jwt: Option<Jwt>,
}

/// Declares a table that has the permission keys beside its own. serde's `flatten` would lose the
/// check for unknown keys, and the line numbers.
macro_rules! with_permissions {
    ($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Deserialize, PartialEq)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$attribute])* pub $field: $type,)*
            #[serde(default)]
            role: Role,
            agents: Option<Vec<String>>,
            #[serde(default)]
            deploy: bool,
            #[serde(default)]
            publish: Vec<Filter>,
            #[serde(default)]
            subscribe: Vec<Filter>,
            pub rate: Option<Rate>,
        }

        impl $name {
            /// These permissions, for whoever has the identity `id`.
            pub(super) fn permissions(&self, id: &str) -> Caller {
                let agents = match &self.agents {
                    Some(patterns) => patterns.iter().map(|pattern| WildMatch::new(pattern)).collect(),
                    // A worker or a deployer sees other callers' tasks, so its agents must be listed.
                    None if self.role == Role::Worker || self.deploy => Vec::new(),
                    None => vec![WildMatch::new("*")],
                };
                Caller {
                    role: self.role,
                    agents,
                    deploy: self.deploy,
                    publish: self.publish.clone(),
                    subscribe: self.subscribe.clone(),
                    ..Caller::named(id.into())
                }
            }

            /// Drops every permission that `other` doesn't have.
            pub(super) fn narrow_to(&mut self, other: &Caller) {
                let shared = self.permissions("").shared_with(other);
                self.role = shared.role;
                self.agents = Some(shared.agents.iter().map(WildMatch::to_string).collect());
                self.deploy = shared.deploy;
                self.publish = shared.publish;
                self.subscribe = shared.subscribe;
            }
        }
    };
}

with_permissions!(Key {
    name: String,
    #[serde(deserialize_with = "digest")]
    sha256: Digest,
});

with_permissions!(Jwt {
    issuer: String,
    #[serde(deserialize_with = "audiences")]
    audience: Vec<String>,
    scopes: Option<Vec<String>>,
    jwks_url: Option<WebUrl>,
    jwks_file: Option<PathBuf>,
    #[serde(default)]
    grants: Vec<Grant>,
});

with_permissions!(
    /// Permissions for the tokens that have all these claims.
    Grant {
        claim: BTreeMap<String, serde_json::Value>,
    }
);

impl Key {
    pub fn caller(&self) -> Caller {
        Caller {
            credential: Some(fingerprint(&self.sha256.0)),
            ..self.permissions(&format!("key:{}", self.name))
        }
    }
}

impl Jwt {
    /// What clients are told to ask for: the setting, or else the scopes that callers' grants look for.
    pub fn scopes(&self) -> Vec<String> {
        if let Some(scopes) = &self.scopes {
            return scopes.clone();
        }
        let ordinary = self.grants.iter().filter(|grant| grant.role == Role::Caller && !grant.deploy);
        let claims = ordinary.flat_map(|grant| ["scope", "scp"].map(|name| grant.claim.get(name)?.as_str()));
        let scopes: BTreeSet<_> =
            claims.flatten().flat_map(str::split_whitespace).filter(|it| is_scope(it)).collect();
        scopes.into_iter().map(String::from).collect()
    }

    /// The holder of a token that matches `grant`, or that matches none.
    pub fn caller(&self, id: &str, grant: Option<&Grant>) -> Caller {
        let permissions = grant.map_or_else(|| self.permissions(id), |grant| grant.permissions(id));
        Caller { credential: Some(self.credential(grant)), ..permissions }
    }

    /// The grant that the caller's token matched, if any.
    pub fn grant_of(&self, caller: &Caller) -> Option<&Grant> {
        self.grants.iter().find(|&grant| caller.credential == Some(self.credential(Some(grant))))
    }

    /// A grant that names no rate must not lift the general one.
    pub fn rate_under(&self, grant: Option<&Grant>) -> Option<Rate> {
        grant.and_then(|grant| grant.rate).or(self.rate)
    }

    fn credential(&self, grant: Option<&Grant>) -> Arc<str> {
        // Only the first audience counts, so that adding one revokes nothing.
        let source = Json::of(&(&self.issuer, self.audience.first(), grant.map(|grant| &grant.claim)));
        fingerprint(source.as_str().as_bytes())
    }
}

/// A hash that only has to distinguish credentials. It is short, since tasks and webhooks store it.
fn fingerprint(bytes: &[u8]) -> Arc<str> {
    hex::encode(&Digest::of(bytes).0[..8]).into()
}

impl Auth {
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.jwt.is_none()
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let mut names = HashSet::new();
        let mut hashes = HashSet::new();
        for Key { name, sha256, .. } in &self.keys {
            check_key_name(name)?;
            let is_new_name = names.insert(name);
            let is_new_hash = hashes.insert(sha256);
            if !is_new_name || !is_new_hash {
                return Err(format!(
                    "the key {name} has the same `name` or `sha256` as an earlier one; each needs its own"
                ));
            }
        }
        match &self.jwt {
            Some(jwt) if jwt.jwks_url.is_some() == jwt.jwks_file.is_some() => {
                Err("[auth.jwt] needs exactly one of `jwks_url` and `jwks_file`".into())
            }
            Some(jwt) if jwt.grants.iter().any(|grant| grant.claim.is_empty()) => {
                Err("a grant's `claim` can't be empty; permissions for every token go in [auth.jwt]".into())
            }
            Some(jwt) if !jwt.scopes.iter().flatten().all(|scope| is_scope(scope)) => {
                Err("each of `scopes` must be one word, like [\"openid\", \"skep.call\"]".into())
            }
            _ => Ok(()),
        }
    }
}

fn is_scope(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_graphic() && c != '"' && c != '\\')
}

fn audiences<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let written = toml::Value::deserialize(deserializer)?;
    let all = written.as_array().map_or(std::slice::from_ref(&written), Vec::as_slice);
    let names: Option<Vec<_>> = all.iter().map(|name| name.as_str().map(String::from)).collect();
    let hint = "expected a name or a list of names, like \"skep\" or [\"skep\", \"api://skep\"]";
    names.filter(|names| !names.is_empty()).ok_or_else(|| D::Error::custom(hint))
}

pub fn check_key_name(name: &str) -> Result<(), String> {
    if name.trim().is_empty() || name.len() > 128 || name.contains(char::is_control) {
        return Err("a key's name must be 1 to 128 bytes of text on one line".into());
    }
    Ok(())
}

fn digest<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Digest, D::Error> {
    // The value is not quoted: it may be the key itself.
    let hint =
        "`sha256` must be the key's SHA-256 in 64 hex digits, not the key; `skep key create` writes it";
    Digest::from_hex(String::deserialize(deserializer)?.trim()).ok_or_else(|| D::Error::custom(hint))
}

/// Requests in a period: `"100/s"`, `"600/min"` or `"5/10s"`. All of them may come in one burst.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub count: NonZeroU32,
    pub period: Duration,
}

const MAX_RATE_PERIOD_SECS: u64 = 366 * 86_400;

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        let read = || {
            let (count, period) = value.as_str()?.split_once('/')?;
            let period = period.trim().to_lowercase();
            let period = humantime::parse_duration(&period)
                .or_else(|_| humantime::parse_duration(&format!("1{period}")));
            let rate = Self { count: count.trim().parse().ok()?, period: period.ok()? };
            Some(rate).filter(|rate| {
                rate.period / rate.count.get() > Duration::ZERO
                    && rate.period.as_secs() <= MAX_RATE_PERIOD_SECS
            })
        };
        read().ok_or_else(|| {
            D::Error::custom(format!("{value} is not a rate; write one like \"100/s\" or \"600/min\""))
        })
    }
}
