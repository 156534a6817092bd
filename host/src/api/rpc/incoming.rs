//! Parses a body as JSON-RPC or CloudEvents, single or batched.

use axum::http::HeaderMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::api::body::as_text;
use crate::api::error::{HttpError, Result};
use crate::api::query::media_type;
use crate::config::EventMode;
use crate::model::Event;
use crate::wire::cloudevent::{self, BATCH, STRUCTURED};
use crate::wire::jsonrpc::{self, Malformed, Message, PARSE_ERROR};
use crate::wire::syntax;

pub type Parsed = std::result::Result<Message, Malformed>;

pub enum Incoming {
    Message(Parsed),
    Messages(Vec<Parsed>),
    Event(Event, EventMode),
    Events(Vec<Event>),
}

#[derive(Deserialize)]
struct VersionFields {
    jsonrpc: Option<IgnoredAny>,
    specversion: Option<IgnoredAny>,
}

fn is_event(text: &str) -> bool {
    text.trim_start().starts_with('{')
        && text.contains("specversion")
        && serde_json::from_str(text)
            .is_ok_and(|it: VersionFields| it.jsonrpc.is_none() && it.specversion.is_some())
}

/// Reads only the first member of a batch, whose rest may be broken.
fn starts_with_event(batch: &str) -> bool {
    let members = batch.trim_start().strip_prefix('[').unwrap_or_default();
    <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(members))
        .is_ok_and(|first| is_event(first.get()))
}

fn unreadable_events(text: &str, error: &serde_json::Error) -> HttpError {
    HttpError::invalid(format!("the batch can't be read: {}", syntax::explain(text, error)))
}

impl Incoming {
    pub fn of_request(headers: &HeaderMap, body: Vec<u8>, max_batch: usize) -> Result<Self> {
        match media_type(headers).unwrap_or_default().as_str() {
            STRUCTURED => Self::event(&as_text(&body)?),
            BATCH => {
                let text = as_text(&body)?;
                Self::events(
                    jsonrpc::split_batch(&text, max_batch)
                        .map_err(|error| unreadable_events(&text, &error))?,
                )
            }
            _ if headers.contains_key("ce-specversion") => Ok(Self::Event(
                cloudevent::read_binary(headers, body).map_err(HttpError::invalid)?,
                EventMode::Binary,
            )),
            _ => match as_text(&body) {
                Ok(text) => Self::of_text(&text, max_batch),
                Err(refusal) => Ok(Self::Message(Err(Malformed::without_id(PARSE_ERROR, refusal.text)))),
            },
        }
    }

    pub fn of_text(text: &str, max_batch: usize) -> Result<Self> {
        if !text.trim_start().starts_with('[') {
            return if is_event(text) { Self::event(text) } else { Ok(Self::Message(jsonrpc::parse(text))) };
        }
        Ok(match jsonrpc::split_batch(text, max_batch) {
            // Publishers check only the HTTP status, and a JSON-RPC error would be sent with 200.
            Err(error) if starts_with_event(text) => return Err(unreadable_events(text, &error)),
            Err(error) => Self::Message(Err(Malformed::unreadable_batch(text, &error))),
            Ok(members) => match members.first() {
                None => Self::Message(Err(Malformed::empty_batch())),
                Some(first) if is_event(first) => Self::events(members)?,
                Some(_) => Self::Messages(members.into_iter().map(jsonrpc::parse).collect()),
            },
        })
    }

    pub fn is_unreadable(&self) -> bool {
        match self {
            Self::Message(message) => message.is_err(),
            Self::Messages(messages) => messages.iter().all(Parsed::is_err),
            Self::Event(..) | Self::Events(_) => false,
        }
    }

    fn event(text: &str) -> Result<Self> {
        Ok(Self::Event(cloudevent::read_structured(text).map_err(HttpError::invalid)?, EventMode::Structured))
    }

    fn events(members: Vec<&str>) -> Result<Self> {
        let read = |(index, text)| {
            cloudevent::read_structured(text).map_err(|why| in_batch(index, HttpError::invalid(why)))
        };
        Ok(Self::Events(members.into_iter().enumerate().map(read).collect::<Result<_>>()?))
    }
}

pub fn in_batch(index: usize, refusal: HttpError) -> HttpError {
    HttpError::new(
        refusal.status,
        format!("the event at index {index}: {}; none of the batch was taken", refusal.text),
    )
}
