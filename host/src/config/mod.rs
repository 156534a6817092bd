//! `skep.toml` and each agent's `NAME.toml`. `docs/settings.md` lists every key.

mod agent;
mod file;
mod gateway;
#[cfg(test)]
mod tests;
mod units;

pub use agent::{AgentLimits, AgentSettings};
pub use file::{SettingsError, Stamp};
pub use gateway::{Limits, Settings, StoreKind, Tasks};
pub use units::{Size, Span};
