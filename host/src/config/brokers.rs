//! The `[brokers.NAME]` and `[[sources]]` tables of `skep.toml`.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use hyper::HeaderMap;
use serde::{Deserialize, Deserializer, de::Error};
use wildmatch::WildMatch;

use super::bus::{Sink, SinkTarget};
use super::gateway::WebUrl;
use super::outside::WebServer;
use super::secrets::{SecretSource, Variable, check_one_source};
use super::{grants, headers};
use crate::model::text::quoted;
use crate::model::topic::{self, Filter};
use crate::model::{Caller, name};

const KAFKA_PORT: u16 = 9092;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "BrokerTable")]
pub enum Broker {
    Kafka(Kafka),
    EventMesh(WebServer),
}

#[derive(Clone, Debug)]
pub struct Kafka {
    /// Each is `HOST:PORT`.
    pub servers: Vec<String>,
    pub tls: bool,
    /// PEM: the authority that signed the brokers' certificates, in place of the system's.
    pub ca: Option<PathBuf>,
    /// PEM: the gateway's own certificate and key, for brokers that ask for one.
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub login: Option<Login>,
}

#[derive(Clone, Debug)]
pub struct Login {
    pub mechanism: Sasl,
    pub user: String,
    password_env: Option<Variable>,
    password_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Sasl {
    #[serde(rename = "plain", alias = "PLAIN")]
    Plain,
    #[serde(rename = "scram-sha-256", alias = "SCRAM-SHA-256")]
    ScramSha256,
    #[serde(rename = "scram-sha-512", alias = "SCRAM-SHA-512")]
    ScramSha512,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct BrokerTable {
    #[serde(deserialize_with = "servers")]
    kafka: Vec<String>,
    tls: Option<bool>,
    ca: Option<PathBuf>,
    cert: Option<PathBuf>,
    key: Option<PathBuf>,
    sasl: Option<Sasl>,
    user: Option<String>,
    password_env: Option<Variable>,
    password_file: Option<PathBuf>,
    eventmesh: Option<WebUrl>,
    key_env: Option<Variable>,
    key_file: Option<PathBuf>,
    #[serde(deserialize_with = "headers::parse")]
    headers: HeaderMap,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// Its position at the broker is stored under this name.
    pub name: String,
    pub broker: String,
    /// The broker's topic.
    pub from: String,
    topic: Option<String>,
    /// The broker's topic for responses.
    pub reply_to: Option<String>,
    #[serde(default, deserialize_with = "some_patterns")]
    agents: Option<Vec<WildMatch>>,
    publish: Option<Vec<Filter>>,
}

impl TryFrom<BrokerTable> for Broker {
    type Error = String;

    fn try_from(table: BrokerTable) -> Result<Self, String> {
        let has_token = table.key_env.is_some() || table.key_file.is_some() || !table.headers.is_empty();
        match (table.kafka.is_empty(), table.eventmesh.clone()) {
            (false, None) if has_token => Err(
                "`key_env`, `key_file` and `headers` are for EventMesh; Kafka takes `password_env` or `password_file`"
                    .into(),
            ),
            (false, None) => table.into_kafka().map(Self::Kafka),
            (true, Some(_)) if table.has_certificates() || table.has_login() || table.tls.is_some() => {
                Err("EventMesh takes only `key_env`, `key_file` and `headers`; for TLS, give an https URL".into())
            }
            (true, Some(url)) => {
                let BrokerTable { key_env, key_file, headers, .. } = table;
                headers::check_key(&key_env, &key_file, &headers).map_err(|why| format!("the broker {why}"))?;
                Ok(Self::EventMesh(WebServer { url, key_env, key_file, headers }))
            }
            _ => Err("a broker needs either `kafka` or `eventmesh`, and not both".into()),
        }
    }
}

impl BrokerTable {
    fn has_certificates(&self) -> bool {
        self.ca.is_some() || self.cert.is_some() || self.key.is_some()
    }

    fn has_password(&self) -> bool {
        self.password_env.is_some() || self.password_file.is_some()
    }

    fn has_login(&self) -> bool {
        self.sasl.is_some() || self.user.is_some() || self.has_password()
    }

    fn into_kafka(self) -> Result<Kafka, String> {
        check_one_source("password", &self.password_env, &self.password_file)?;
        if self.cert.is_some() != self.key.is_some() {
            return Err("`cert` and `key` go together".into());
        }
        if self.tls == Some(false) && self.has_certificates() {
            return Err("`ca`, `cert` and `key` need TLS; take out `tls = false`".into());
        }
        // A password is never sent in the clear unless the operator says so.
        let tls = self.tls.unwrap_or(self.has_certificates() || self.has_login());
        let has_password = self.has_password();
        let Self { kafka, ca, cert, key, sasl, user, password_env, password_file, .. } = self;
        let login = match (sasl, user, has_password) {
            (None, None, false) => None,
            (Some(mechanism), Some(user), true) => {
                Some(Login { mechanism, user, password_env, password_file })
            }
            _ => {
                let rule = "`sasl`, `user`, and `password_env` or `password_file` go together";
                return Err(format!("{rule}; `sasl` is \"plain\", \"scram-sha-256\" or \"scram-sha-512\""));
            }
        };
        Ok(Kafka { servers: kafka, tls, ca, cert, key, login })
    }
}

impl Login {
    fn password_source(&self) -> Option<SecretSource<'_>> {
        SecretSource::of(&self.password_env, &self.password_file)
    }

    pub fn password(&self) -> Result<String, String> {
        self.password_source().ok_or("it has no password")?.read()
    }
}

impl Broker {
    /// Text that changes when any of its settings does.
    pub fn fingerprint(&self) -> String {
        match self {
            Self::Kafka(kafka) => format!("{kafka:?}"),
            Self::EventMesh(server) => server.fingerprint(),
        }
    }

    /// Where its password or its key is read from.
    pub(super) fn secret(&self) -> Option<SecretSource<'_>> {
        match self {
            Self::Kafka(kafka) => kafka.login.as_ref()?.password_source(),
            Self::EventMesh(server) => server.key(),
        }
    }

    /// The files that it names, none of which an agent may read.
    pub fn files(&mut self) -> Vec<&mut PathBuf> {
        match self {
            Self::Kafka(Kafka { ca, cert, key, login, .. }) => {
                let password = login.as_mut().and_then(|login| login.password_file.as_mut());
                [ca, cert, key].into_iter().flatten().chain(password).collect()
            }
            Self::EventMesh(server) => server.key_file.iter_mut().collect(),
        }
    }

    fn check_topic(&self, topic: &str) -> Result<(), String> {
        let is_kafkas = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let rule = match self {
            Self::Kafka(_) if !(1..=249).contains(&topic.len()) || !topic.chars().all(is_kafkas) => {
                "Kafka's have up to 249 letters, digits, `.`, `_` and `-`"
            }
            _ if topic.trim().is_empty() => "it is empty",
            _ => return Ok(()),
        };
        Err(format!("{} can't name a topic: {rule}", quoted(topic)))
    }
}

impl Source {
    /// Where its events are published.
    pub fn topic(&self) -> &str {
        self.topic.as_deref().unwrap_or(&self.name)
    }

    /// Whom its tasks and events belong to, and what its records may do.
    pub fn caller(&self) -> Caller {
        let filter = |text: &str| Filter::try_from(text.to_owned()).ok();
        // Any topic may have subscribed agents, so a bound on the agents bounds the topics too.
        let everywhere = filter(">").filter(|_| self.agents.is_none());
        let mut publish = self.publish.clone().unwrap_or_else(|| everywhere.into_iter().collect());
        publish.extend(filter(self.topic()));
        let agents = self.agents.clone().unwrap_or_else(|| vec![WildMatch::new("*")]);
        Caller { agents, publish, ..Caller::named(format!("{}{}", Caller::SOURCE, self.name).into()) }
    }

    /// The topics of its events, its dead letters and its responses.
    fn own_topics(&self) -> Vec<String> {
        let mut topics = vec![self.topic().to_owned(), format!("{}{}", topic::DEAD, self.name)];
        if self.reply_to.is_some() {
            topics.push(format!("{}{}", topic::REPLIES, self.name));
        }
        topics
    }

    fn check(&self, brokers: &BTreeMap<String, Broker>, sinks: &[Sink]) -> Result<(), String> {
        let broker = find(brokers, &self.broker)?;
        [&self.from].into_iter().chain(&self.reply_to).try_for_each(|topic| broker.check_topic(topic))?;
        topic::check(self.topic())?;
        if self.topic().starts_with(topic::SYSTEM) {
            return Err("topics under `skep.` are the gateway's own; give another `topic`".into());
        }
        if self.reply_to.as_ref() == Some(&self.from) {
            return Err("it would read its own responses; give `reply_to` another topic".into());
        }
        let own_topics = self.own_topics();
        let feeds_it = |sink: &&Sink| match &sink.target {
            SinkTarget::Broker { broker, to } => {
                *broker == self.broker
                    && *to == self.from
                    && own_topics.iter().any(|topic| sink.topic.matches(topic))
            }
            SinkTarget::Url(_) => false,
        };
        match sinks.iter().find(feeds_it) {
            Some(sink) => Err(format!(
                "the sink {} would send its events back to it for ever; change a topic of one of them",
                sink.name
            )),
            None => Ok(()),
        }
    }
}

fn find<'a>(brokers: &'a BTreeMap<String, Broker>, broker: &str) -> Result<&'a Broker, String> {
    brokers
        .get(broker)
        .ok_or_else(|| format!("there is no broker {}; add it under [brokers]", quoted(broker)))
}

pub(super) fn check(
    brokers: &BTreeMap<String, Broker>,
    sources: &[Source],
    sinks: &[Sink],
) -> Result<(), String> {
    // Dead letters go by name, so a source shares its name with no sink.
    let mut names: HashSet<_> = sinks.iter().map(|sink| &sink.name).collect();
    for source in sources {
        if name::check(&source.name).is_err() || !names.insert(&source.name) {
            let rule =
                "it needs one that no other source or sink has, of up to 64 letters, digits, `_` and `-`";
            return Err(format!("the source {} can't have that name; {rule}", quoted(&source.name)));
        }
        source.check(brokers, sinks).map_err(|why| format!("the source {}: {why}", source.name))?;
    }
    for sink in sinks {
        if let SinkTarget::Broker { broker, to } = &sink.target {
            let checked = find(brokers, broker).and_then(|broker| broker.check_topic(to));
            checked.map_err(|why| format!("the sink {}: {why}", sink.name))?;
        }
    }
    Ok(())
}

/// A list, or Kafka's own form: one text with commas.
fn servers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let expected =
        || D::Error::custom("`kafka` is a list of addresses with no scheme, like [\"127.0.0.1:9092\"]");
    let written = toml::Value::deserialize(deserializer)?;
    let mut servers = Vec::new();
    for text in written.as_array().map_or(std::slice::from_ref(&written), Vec::as_slice) {
        for server in text.as_str().ok_or_else(expected)?.split(',').map(str::trim) {
            let address = server.parse::<hyper::http::uri::Authority>().map_err(|_| expected())?;
            let port = address.port_u16().or((address.host() == server).then_some(KAFKA_PORT));
            let port = port.filter(|_| !server.contains('@')).ok_or_else(expected)?;
            servers.push(format!("{}:{port}", address.host()));
        }
    }
    Ok(servers)
}

fn some_patterns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<WildMatch>>, D::Error> {
    grants::patterns(deserializer).map(Some)
}
