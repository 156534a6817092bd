//! Which store a gateway uses, and the `[nats]` table.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::Deserialize;
use url::Url;

use super::secrets::{SecretSource, Variable, check_one_source};

const DEFAULT_PORT: u16 = 4222;

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub enum StoreKind {
    #[default]
    Sqlite,
    Memory,
    Nats(Servers),
}

/// Some servers of one NATS cluster. A URL may hold a password, which is never shown.
#[derive(Clone, PartialEq)]
pub struct Servers(pub Vec<Url>);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Nats {
    /// The prefix of every subject and stream name, so that several skep clusters can share NATS.
    pub prefix: String,
    /// Copies of each stream. Unset, new streams get 3 on a NATS cluster and 1 on a lone server.
    pub replicas: Option<usize>,
    /// A `.creds` file.
    pub credentials: Option<PathBuf>,
    pub user: Option<String>,
    password_env: Option<Variable>,
    pub(super) password_file: Option<PathBuf>,
    token_env: Option<Variable>,
    pub(super) token_file: Option<PathBuf>,
    /// PEM: the authority that signed the servers' certificates.
    pub ca: Option<PathBuf>,
    /// PEM: the gateway's own certificate and key, for servers that ask for one.
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl Default for Nats {
    fn default() -> Self {
        Self {
            prefix: "skep".into(),
            replicas: None,
            credentials: None,
            user: None,
            password_env: None,
            password_file: None,
            token_env: None,
            token_file: None,
            ca: None,
            cert: None,
            key: None,
        }
    }
}

impl Nats {
    pub fn password(&self) -> Option<SecretSource<'_>> {
        SecretSource::of(&self.password_env, &self.password_file)
    }

    pub fn token(&self) -> Option<SecretSource<'_>> {
        SecretSource::of(&self.token_env, &self.token_file)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        check_one_source("password", &self.password_env, &self.password_file)?;
        check_one_source("token", &self.token_env, &self.token_file)?;
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        let auth_methods = [self.credentials.is_some(), self.user.is_some(), self.token().is_some()];
        let problem = if !(1..=32).contains(&self.prefix.len()) || !self.prefix.chars().all(is_plain) {
            "`prefix` must be 1 to 32 lower-case letters, digits and `-`"
        } else if self.replicas.is_some_and(|replicas| !(1..=5).contains(&replicas)) {
            "`replicas` must be 1 to 5"
        } else if self.user.is_some() != self.password().is_some() {
            "`user` and `password_env` go together; `password_file` may stand for the latter"
        } else if self.cert.is_some() != self.key.is_some() {
            "`cert` and `key` go together"
        } else if auth_methods.into_iter().filter(|given| *given).count() > 1 {
            "give only one of `credentials`, `user` and `token_env`"
        } else {
            return Ok(());
        };
        Err(format!("under [nats], {problem}"))
    }

    pub(super) fn files(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        [&mut self.credentials, &mut self.ca, &mut self.cert, &mut self.key].into_iter().flatten()
    }
}

impl FromStr for StoreKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().split_once("://") {
            None if text.trim().eq_ignore_ascii_case("memory") => Some(Self::Memory),
            None if text.trim().eq_ignore_ascii_case("sqlite") => Some(Self::Sqlite),
            Some((scheme @ ("nats" | "tls"), _)) => Servers::parse(scheme, text).map(Self::Nats),
            _ => None,
        }
        .ok_or_else(|| "the store must be `sqlite`, `memory`, or like `nats://HOST:4222,OTHER:4222`".into())
    }
}

impl TryFrom<String> for StoreKind {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Servers {
    /// Parses a comma-separated list. A server without a scheme gets `scheme`, that of the first.
    fn parse(scheme: &str, list: &str) -> Option<Self> {
        let server = |text: &str| {
            let url = if text.contains("://") {
                Url::parse(text)
            } else {
                Url::parse(&format!("{scheme}://{text}"))
            };
            url.ok().filter(|url| {
                matches!(url.scheme(), "nats" | "tls") && url.has_host() && url.path().len() <= 1
            })
        };
        list.split(',')
            .map(str::trim)
            .filter(|text| !text.is_empty())
            .map(server)
            .collect::<Option<_>>()
            .map(Self)
    }
}

impl fmt::Display for Servers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = |url: &Url| {
            format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(DEFAULT_PORT))
        };
        f.write_str(&Vec::from_iter(self.0.iter().map(address)).join(", "))
    }
}

impl fmt::Debug for Servers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_servers_is_read_as_people_type_it_and_shown_without_passwords() {
        for text in ["nats://me:secret@a,b:1", " NATS://a:4222/ , nats://b:1,", "tls://a,b:1"] {
            let Ok(StoreKind::Nats(servers)) = text.parse() else { panic!("{text}") };
            assert_eq!(format!("{servers:?}"), "a:4222, b:1");
        }
        for text in
            ["nats", "nats://", "a:4222", "http://a", "nats://a,http://b", "nats://a:x", "nats://a/db"]
        {
            assert!(text.parse::<StoreKind>().is_err(), "{text}");
        }
    }
}
