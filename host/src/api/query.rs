//! The options that several protocols read from a request's query and headers.

use axum::extract::Query;
use axum::http::{HeaderMap, Uri, header};
use serde::Deserialize;

use super::error::{Refusal, Result};
use crate::model::text::quoted;

#[derive(Deserialize)]
struct Options {
    mode: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Sync,
    Async,
    Stream,
}

pub fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>> {
    let key =
        headers.get("idempotency-key").map(|key| String::from_utf8(key.as_bytes().to_vec())).transpose();
    key.map(given).map_err(|_| Refusal::invalid("Idempotency-Key must be text"))
}

impl Mode {
    pub fn of(uri: &Uri) -> Result<Self> {
        let mode = Query::<Options>::try_from_uri(uri)?.0.mode;
        let Some(mode) = given(mode) else { return Ok(Self::Sync) };
        let modes = [("sync", Self::Sync), ("async", Self::Async), ("stream", Self::Stream)];
        let found =
            modes.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(&mode)).map(|(_, mode)| mode);
        found.ok_or_else(|| {
            Refusal::invalid(format!("unknown mode {}; use sync, async or stream", quoted(&mode)))
        })
    }
}

/// A whole number from the query. One that is out of range is clamped, as EventMesh does.
pub fn number(name: &str, text: Option<String>) -> Result<Option<usize>> {
    let parse = |text: String| match text.trim().parse::<i128>() {
        Ok(number) => Ok(number.clamp(0, i32::MAX.into()) as usize),
        Err(_) => Err(Refusal::invalid(format!("{name} must be a whole number, not {}", quoted(&text)))),
    };
    given(text).map(parse).transpose()
}

/// Clients send an unset filter or field as an empty string too.
pub fn given(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.is_empty())
}

pub fn accepts_sse(headers: &HeaderMap) -> bool {
    let types = headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
    types.into_iter().any(|types| types.to_ascii_lowercase().contains("text/event-stream"))
}
