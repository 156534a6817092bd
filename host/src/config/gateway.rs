//! `skep.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, de::Error};
use url::{Host, Url};

use super::auth::Auth;
use super::brokers::{self, Broker, Source};
use super::bus::{self, Route, Sink, Topics, Webhooks};
use super::file::{self, SettingsError};
use super::llm::{self, Model};
use super::nats::{Nats, StoreKind};
use super::outside::{self, McpServer, WebServer};
use super::secrets::SecretSource;
use super::units::{Memory, Size, Span, at_least_one, count};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: Option<String>,
    pub agents: Option<PathBuf>,
    pub data: Option<PathBuf>,
    pub store: Option<StoreKind>,
    pub nats: Nats,
    /// Where callers reach the gateway. It is accepted as `Host` and `Origin`.
    pub public_url: Option<WebUrl>,
    /// Web pages that may call the gateway. None by default, since any page could otherwise reach localhost.
    pub cors_origins: Vec<WebUrl>,
    /// Whether each commit waits for the disk, so that it survives a power cut too. On, unless set.
    pub fsync: Option<bool>,
    /// `false` turns off `/metrics` and the console's charts.
    pub metrics: Option<bool>,
    /// Takes the gRPC requests that name no agent, and has the card at the gateway's root.
    pub default_agent: Option<String>,
    pub tasks: Tasks,
    pub cards: Cards,
    pub limits: Limits,
    pub tls: Option<Tls>,
    pub auth: Auth,
    pub llm: BTreeMap<String, Model>,
    pub mcp: BTreeMap<String, McpServer>,
    pub a2a: BTreeMap<String, WebServer>,
    pub topics: Topics,
    pub webhooks: Webhooks,
    pub brokers: BTreeMap<String, Broker>,
    pub sources: Vec<Source>,
    pub sinks: Vec<Sink>,
    pub routes: Vec<Route>,
    /// This file, and the key and credential files that it names.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
    /// The settings that take effect only at startup, as they were written.
    #[serde(skip)]
    pub restart_only: toml::Table,
}

/// The tables that a running gateway reloads when the file changes.
const RELOADED: [&str; 9] =
    ["a2a", "auth", "brokers", "llm", "mcp", "routes", "sinks", "sources", "webhooks"];
const RELOADED_OF_TOPICS: [&str; 2] = ["tries", "backoff"];

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// PEM: the gateway's certificate, then any intermediate ones.
    pub cert: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tasks {
    /// How long a finished task is kept. The default depends on the store.
    pub ttl: Option<Span>,
    /// How many finished tasks are kept. The default depends on the store.
    pub max_finished: Option<u32>,
    /// The bytes of the finished tasks that are kept. The default depends on the store.
    pub max_size: Option<Size>,
    /// How often expired tasks and cards are deleted.
    pub sweep: Span,
    /// How long a sync call waits before it answers with the task's id.
    pub sync_wait: Span,
    pub input_wait: Span,
    /// How long running tasks get to finish when the gateway stops.
    pub grace: Span,
}

impl Default for Tasks {
    fn default() -> Self {
        Self {
            ttl: None,
            max_finished: None,
            max_size: None,
            sweep: Span::secs(60),
            sync_wait: Span::secs(30),
            input_wait: Span::secs(86_400),
            grace: Span::secs(10),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cards {
    /// Without a heartbeat for this long, a remote agent is offline.
    pub ttl: Span,
    /// Whether A2A cards have 0.3's fields too, unless a request asks for 1.0.
    pub legacy_fields: bool,
}

impl Default for Cards {
    fn default() -> Self {
        Self { ttl: Span::secs(60), legacy_fields: true }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub body: Size,
    /// An agent's file.
    pub wasm: Size,
    /// The files of all the agents that one caller owns. A deploy that would pass it is refused.
    pub deployed: Size,
    /// Instances at once, over all agents. Each reserves address space, but no memory until used.
    #[serde(deserialize_with = "at_least_one")]
    pub running: usize,
    /// Tasks waiting to run or waiting for input, over all agents.
    #[serde(deserialize_with = "count")]
    pub queued: usize,
    /// The bytes that those tasks hold.
    pub queued_size: Size,
    /// All instances together, with the output that they have sent.
    pub memory: Memory,
    #[serde(deserialize_with = "at_least_one")]
    pub connections: usize,
    /// How long a client may take over a request's headers, or pause in its body.
    pub read_timeout: Span,
    /// How many agents may call, or publish to, one another in a chain.
    #[serde(deserialize_with = "count")]
    pub call_depth: usize,
    /// Messages or events in one request.
    #[serde(deserialize_with = "at_least_one")]
    pub batch: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body: Size::mib(16),
            wasm: Size::mib(128),
            deployed: Size::mib(2048),
            running: 4096,
            queued: 100_000,
            queued_size: Size::mib(1024),
            memory: Memory::Percent(50.0),
            connections: 20_000,
            read_timeout: Span::secs(10),
            call_depth: 8,
            batch: 1000,
        }
    }
}

impl Settings {
    /// For a gateway that has no file at `path` yet. It would load one, so the path is guarded.
    pub fn without_file(path: &Path) -> Self {
        Self { files: vec![path.into()], ..Self::default() }
    }

    pub fn syncs(&self) -> bool {
        self.fsync.unwrap_or(true)
    }

    /// The keys and tables that have changed since the gateway `started`, and need a restart to apply.
    pub fn awaiting_restart<'a>(&'a self, started: &'a Self) -> BTreeSet<&'a str> {
        let names = self.restart_only.keys().chain(started.restart_only.keys());
        names
            .filter(|name| self.restart_only.get(*name) != started.restart_only.get(*name))
            .map(String::as_str)
            .collect()
    }

    /// Where the keys and passwords for other servers are read from. Brokers' files are left out, since
    /// [`Broker::files`] lists them.
    pub fn keys(&self) -> impl Iterator<Item = SecretSource<'_>> {
        let servers = self.mcp.values().filter_map(McpServer::web).chain(self.a2a.values());
        let brokers = self.brokers.values().filter_map(Broker::secret);
        servers
            .filter_map(WebServer::key)
            .chain(self.llm.values().filter_map(Model::key))
            .chain(self.sinks.iter().filter_map(Sink::key))
            .chain(brokers.filter(|source| matches!(source, SecretSource::Variable(_))))
            .chain(self.nats.password())
            .chain(self.nats.token())
    }

    /// The files that hold the keys of other servers.
    fn key_files(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let mcp = self.mcp.values_mut().filter_map(|server| match server {
            McpServer::Web(server) => Some(server),
            McpServer::Command(_) => None,
        });
        let servers = mcp.chain(self.a2a.values_mut()).map(|server| &mut server.key_file);
        let models = self.llm.values_mut().map(|model| &mut model.key_file);
        let sinks = self.sinks.iter_mut().map(|sink| &mut sink.key_file);
        let nats = [&mut self.nats.password_file, &mut self.nats.token_file];
        servers
            .chain(models)
            .chain(sinks)
            .chain(nats)
            .flatten()
            .chain(self.brokers.values_mut().flat_map(Broker::files))
    }

    pub fn load(path: &Path) -> Result<Self, SettingsError> {
        Self::parse(path, &file::read_text(path)?)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, SettingsError> {
        let mut settings: Self = file::parse(path, text)?;
        settings.check().map_err(|problem| SettingsError::new(path, problem))?;
        settings.resolve_paths(file::folder_of(path));
        settings.files = settings.protected_files(path);
        settings.restart_only = without_reloaded(file::parse(path, text)?);
        Ok(settings)
    }

    fn check(&self) -> Result<(), String> {
        self.auth.check()?;
        bus::check(&self.sinks, &self.routes)?;
        brokers::check(&self.brokers, &self.sources, &self.sinks)?;
        self.nats.check()?;
        llm::check(&self.llm)?;
        outside::check(&self.mcp, &self.a2a)
    }

    /// Makes every relative path start from `folder`.
    fn resolve_paths(&mut self, folder: &Path) {
        let jwks_file = self.auth.jwt.as_mut().and_then(|jwt| jwt.jwks_file.as_mut());
        let tls_files = self.tls.iter_mut().flat_map(|tls| [&mut tls.cert, &mut tls.key]);
        let single = [self.agents.as_mut(), self.data.as_mut(), jwks_file];
        for relative in single.into_iter().flatten().chain(tls_files).chain(self.nats.files()) {
            *relative = folder.join(&relative);
        }
        for relative in self.key_files() {
            *relative = folder.join(&relative);
        }
        for server in self.mcp.values_mut() {
            if let McpServer::Command(command) = server {
                command.folder = folder.join(".");
            }
        }
    }

    /// The files that no agent may read. `path` is that of the settings file itself.
    fn protected_files(&mut self, path: &Path) -> Vec<PathBuf> {
        let keys = [
            self.tls.clone().map(|tls| tls.key),
            self.nats.credentials.clone(),
            self.nats.key.clone(),
            self.auth.jwt.clone().and_then(|jwt| jwt.jwks_file),
        ];
        let mut files: Vec<PathBuf> = keys.into_iter().flatten().collect();
        files.push(path.into());
        for key_file in self.key_files() {
            files.push(key_file.clone());
        }
        files
    }
}

/// The settings as they were written, less those that a running gateway reloads.
fn without_reloaded(mut written: toml::Table) -> toml::Table {
    if let Some(toml::Value::Table(topics)) = written.get_mut("topics") {
        topics.retain(|name, _| !RELOADED_OF_TOPICS.contains(&name));
    }
    let is_empty = |value: &toml::Value| value.as_table().is_some_and(toml::Table::is_empty);
    written.retain(|name, value| !RELOADED.contains(&name) && !is_empty(value));
    written
}

/// An `http` or `https` URL.
#[derive(Clone, Debug, PartialEq)]
pub struct WebUrl(pub Url);

impl WebUrl {
    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
    }
}

impl<'de> Deserialize<'de> for WebUrl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Url::parse(&String::deserialize(deserializer)?) {
            Ok(url) if matches!(url.scheme(), "http" | "https") && !url.authority().contains('*') => {
                Ok(Self(url))
            }
            _ => Err(D::Error::custom("expected a full URL with no `*`, like \"https://example.com\"")),
        }
    }
}
