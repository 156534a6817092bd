//! How a source or a sink stands with its broker.

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LinkRole {
    Source,
    Sink,
    /// It sends a source's responses.
    Replies,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LinkState {
    #[default]
    Connecting,
    Online,
    Offline,
    /// Another node of the cluster reads for it.
    Standby,
}

#[derive(Serialize)]
pub struct LinkStatus {
    pub broker: String,
    pub role: LinkRole,
    pub name: String,
    /// The broker's.
    pub topic: String,
    pub status: LinkState,
    /// Why it is offline, or what else it waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The records or events that wait for it, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lag: Option<u64>,
    pub records: u64,
    pub errors: u64,
}

impl LinkRole {
    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Sink => "sink",
            Self::Replies => "replies",
        }
    }
}
