//! The agent or the topic that a URL names, for senders that can't change their events.

use axum::extract::Query;
use axum::http::Uri;
use serde::Deserialize;

use crate::api::error::{HttpError, Result};
use crate::model::text::given;
use crate::model::{Digest, Event, Json};
use crate::wire::mapping::{self, Routing};

pub enum Address {
    Agent(String),
    Topic(String),
}

#[derive(Deserialize)]
struct Names {
    agent: Option<String>,
    topic: Option<String>,
}

impl Address {
    pub fn of(uri: &Uri) -> Result<Option<Self>> {
        let Names { agent, topic } = Query::try_from_uri(uri)?.0;
        match (given(agent), given(topic)) {
            (Some(_), Some(_)) => {
                Err(HttpError::invalid("name an `agent` or a `topic` in the URL, not both"))
            }
            (agent, topic) => Ok(agent.map(Self::Agent).or(topic.map(Self::Topic))),
        }
    }

    pub fn routing(&self) -> Routing {
        match self {
            Self::Agent(agent) => Routing { agent: Some(agent.clone()), ..Routing::default() },
            Self::Topic(topic) => Routing { topic: Some(topic.clone()), ..Routing::default() },
        }
    }

    pub fn stamp(&self, event: Event) -> Event {
        match self {
            Self::Agent(agent) => event.with("targetagent", agent.clone()),
            Self::Topic(topic) => mapping::on_topic(event, topic),
        }
    }
}

/// Senders that name an agent in the URL deliver at least once. `source` and `id` identify a duplicate.
pub fn idempotency_key(event: &Event) -> String {
    let identity = Json::of(&["targetagent", "source", "id"].map(|name| event.get(name)));
    format!("event:{}", Digest::of(identity.as_str().as_bytes()))
}
