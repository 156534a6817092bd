//! `skep.toml` and each agent's `NAME.toml`. `docs/settings.md` lists every key.

mod agent;
mod approvals;
mod auth;
mod brokers;
mod bus;
mod file;
mod gateway;
mod grants;
mod headers;
mod llm;
mod nats;
mod origin;
mod outside;
mod salvage;
mod schedules;
mod secrets;
#[cfg(test)]
mod tests;
mod units;

pub use agent::{AgentLimits, AgentSettings};
pub use auth::{Auth, Jwt, Key, Rate, check_key_name};
pub use brokers::{Broker, Kafka, Login, Sasl, Source};
pub use bus::{EventMode, Route, Sink, SinkTarget, Topics};
pub use file::{MISSING_FILE_GRACE, SettingsError, Stamp, read_lossy, read_text};
pub use gateway::{Cards, Limits, Settings, Tasks, Tls, WebUrl};
pub use llm::Model;
pub use nats::{Nats, Servers, StoreKind};
pub use origin::Origin;
pub use outside::{McpServer, ServerCommand, WebServer};
pub use schedules::Schedule;
pub use secrets::SecretSource;
pub use units::{Size, Span};
