//! The `[mcp.NAME]` and `[a2a.NAME]` tables of `skep.toml`: outside servers that are agents here.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hyper::header::HeaderMap;
use serde::Deserialize;

use super::gateway::WebUrl;
use super::headers;
use super::secrets::{SecretSource, Variable};
use crate::model::name;
use crate::model::text::quoted;

/// A server that is reached over HTTP.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebServer {
    pub url: WebUrl,
    pub key_env: Option<Variable>,
    pub key_file: Option<PathBuf>,
    #[serde(default, deserialize_with = "headers::parse")]
    pub headers: HeaderMap,
}

/// A server that the gateway starts, and talks to on its stdin and stdout.
#[derive(Clone, Debug)]
pub struct ServerCommand {
    pub program: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Where it runs: the folder of `skep.toml`.
    pub folder: PathBuf,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "McpTable")]
pub enum McpServer {
    Command(ServerCommand),
    Web(WebServer),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct McpTable {
    command: Option<String>,
    #[serde(default, deserialize_with = "super::agent::arguments")]
    args: Vec<String>,
    #[serde(default, deserialize_with = "super::agent::variables")]
    env: BTreeMap<String, String>,
    url: Option<WebUrl>,
    key_env: Option<Variable>,
    key_file: Option<PathBuf>,
    #[serde(default, deserialize_with = "headers::parse")]
    headers: HeaderMap,
}

impl TryFrom<McpTable> for McpServer {
    type Error = &'static str;

    fn try_from(table: McpTable) -> Result<Self, Self::Error> {
        let McpTable { command, args, env, url, key_env, key_file, headers } = table;
        match (command, url) {
            (Some(_), None) if key_env.is_some() || key_file.is_some() || !headers.is_empty() => Err(
                "`key_env`, `key_file` and `headers` are for a `url`; give a command its secrets in `env`",
            ),
            (Some(program), None) => {
                Ok(Self::Command(ServerCommand { program, args, env, folder: PathBuf::new() }))
            }
            (None, Some(_)) if !args.is_empty() || !env.is_empty() => {
                Err("`args` and `env` are for a `command`; take them out, since this has a `url`")
            }
            (None, Some(url)) => Ok(Self::Web(WebServer { url, key_env, key_file, headers })),
            _ => Err("an MCP server needs either `command` or `url`, and not both"),
        }
    }
}

impl McpServer {
    pub(super) fn web(&self) -> Option<&WebServer> {
        match self {
            Self::Web(server) => Some(server),
            Self::Command(_) => None,
        }
    }
}

impl WebServer {
    pub fn key(&self) -> Option<SecretSource<'_>> {
        SecretSource::of(&self.key_env, &self.key_file)
    }

    /// Text that changes when any of its settings does. It holds secrets.
    pub fn fingerprint(&self) -> String {
        let headers = Vec::from_iter(self.headers.iter().map(|(name, value)| (name, value.as_bytes())));
        format!("{} {:?} {headers:?}", self.url.0, self.key())
    }

    /// `text` without the server's URL and keys, for callers to read.
    pub fn redact(&self, text: &str) -> String {
        let mut secrets = headers::secrets_in(&self.headers, self.key());
        secrets.insert(0, self.url.0.to_string());
        secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "…"))
    }
}

pub(super) fn check(
    mcp: &BTreeMap<String, McpServer>,
    a2a: &BTreeMap<String, WebServer>,
) -> Result<(), String> {
    for agent in mcp.keys().chain(a2a.keys()) {
        name::check(agent)
            .map_err(|rule| format!("{} can't name an outside server: {rule}", quoted(agent)))?;
    }
    if let Some(both) = mcp.keys().find(|agent| a2a.contains_key(*agent)) {
        return Err(format!("[mcp.{both}] and [a2a.{both}] would be the same agent; rename one"));
    }
    let mcp_on_web = mcp.iter().filter_map(|(agent, server)| Some((agent, server.web()?)));
    for (agent, server) in mcp_on_web.chain(a2a) {
        headers::check_key(&server.key_env, &server.key_file, &server.headers)
            .map_err(|why| format!("the server {agent} {why}"))?;
    }
    Ok(())
}
