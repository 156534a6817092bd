//! Setting a client up.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::redirect::Policy;
use url::{Host, Url};

use crate::error::root_cause;
use crate::transport::Transport;
use crate::{Card, Client, Error, RemoteAgent, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Less than the gateway's default `read_timeout`, so that no request meets a connection as it closes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
#[must_use]
pub struct Builder {
    url: String,
    key: Option<String>,
    reconnect_for: Duration,
    heartbeat: Duration,
}

impl Client {
    /// `url` is like `https://agents.example.com`, or a bare `host:port` for plain HTTP.
    pub fn builder(url: impl Into<String>) -> Builder {
        Builder {
            url: url.into(),
            key: None,
            reconnect_for: Duration::from_secs(30),
            heartbeat: Duration::from_secs(10),
        }
    }
}

impl Builder {
    /// An API key or a JWT.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// How long a wait, a stream or a subscription tries to get a lost gateway back. The default is 30 s.
    pub fn reconnect_for(self, time: Duration) -> Self {
        Self { reconnect_for: time, ..self }
    }

    /// How often a remote agent shows that it, and each of its jobs, is alive. The default is 10 s.
    /// Keep it well under the gateway's `cards.ttl`.
    pub fn heartbeat(self, every: Duration) -> Self {
        Self { heartbeat: every, ..self }
    }

    /// Makes no request yet.
    pub fn build(self) -> Result<Client> {
        let base = parse_url(self.url.trim())?;
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("skep-client/", env!("CARGO_PKG_VERSION")))
            .default_headers(credentials(self.key.as_deref())?)
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT);
        if is_loopback(&base) {
            http = http.no_proxy();
        }
        if base.scheme() == "http" {
            // The system's certificates are slow to load, and a small container has none.
            http = http.tls_certs_only([]);
        }
        let http = http.build().map_err(|error| {
            Error::Setup(format!("can't set up TLS: {}; install CA certificates", root_cause(&error)))
        })?;
        Ok(Client { transport: Arc::new(Transport { http, base, reconnect_for: self.reconnect_for }) })
    }

    /// Registers `card`, and keeps it online until the agent is dropped.
    pub async fn register(self, card: Card) -> Result<RemoteAgent> {
        let heartbeat = self.heartbeat;
        if heartbeat.is_zero() {
            return Err(Error::Setup("the time between heartbeats must be more than zero".into()));
        }
        RemoteAgent::register(self.build()?, card, heartbeat).await
    }
}

fn parse_url(text: &str) -> Result<Url> {
    let bad = |why: &str| {
        Error::Setup(format!("the gateway's URL is not valid: {why}; write it like http://127.0.0.1:10105"))
    };
    let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) };
    let url = url.map_err(|error| bad(&error.to_string()))?;
    if !matches!(url.scheme(), "http" | "https") {
        Err(bad("it must start with http:// or https://"))
    } else if !url.username().is_empty() || url.password().is_some() {
        Err(bad("it has a user name or a password, and the gateway takes a key instead"))
    } else if url.query().is_some() || url.fragment().is_some() {
        Err(bad("it has a `?` or a `#`"))
    } else {
        Ok(url)
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

fn credentials(key: Option<&str>) -> Result<HeaderMap> {
    let Some(key) = key.map(str::trim).filter(|key| !key.is_empty()) else { return Ok(HeaderMap::new()) };
    let mut value = HeaderValue::try_from(format!("Bearer {key}")).map_err(|_| {
        Error::Setup("the key holds a line break or another control character; copy it again".into())
    })?;
    value.set_sensitive(true);
    Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
}
