//! The options that several protocols read from a request's path, query and headers.

use axum::extract::{FromRequestParts, Query, RawPathParams};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri, header};
use serde::Deserialize;

use super::error::{HttpError, Result};
use crate::model::text::{given, quoted};
use crate::wire::cloudevent::essence;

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
    key.map(given).map_err(|_| HttpError::invalid("Idempotency-Key must be text"))
}

impl Mode {
    pub fn of(uri: &Uri) -> Result<Self> {
        Ok(Self::named_in(uri)?.unwrap_or(Self::Sync))
    }

    pub fn named_in(uri: &Uri) -> Result<Option<Self>> {
        let mode = Query::<Options>::try_from_uri(uri)?.0.mode;
        let Some(mode) = given(mode) else { return Ok(None) };
        let modes = [("sync", Self::Sync), ("async", Self::Async), ("stream", Self::Stream)];
        let found =
            modes.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(&mode)).map(|(_, mode)| mode);
        found.map(Some).ok_or_else(|| {
            HttpError::invalid(format!("unknown mode {}; use sync, async or stream", quoted(&mode)))
        })
    }
}

/// A whole number from the query. One that is out of range is clamped, as EventMesh does.
pub fn number(name: &str, text: Option<String>) -> Result<Option<usize>> {
    let parse = |text: String| match text.trim().parse::<i128>() {
        Ok(number) => Ok(number.clamp(0, i32::MAX.into()) as usize),
        Err(_) => Err(HttpError::invalid(format!("{name} must be a whole number, not {}", quoted(&text)))),
    };
    given(text).map(parse).transpose()
}

pub fn accepts_sse(headers: &HeaderMap) -> bool {
    let types = headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
    types.into_iter().any(|types| types.to_ascii_lowercase().contains("text/event-stream"))
}

/// The body's media type, without its parameters.
pub fn media_type(headers: &HeaderMap) -> Option<String> {
    headers.get(header::CONTENT_TYPE)?.to_str().ok().map(essence)
}

/// The values that the route's path takes from the request's, in order.
pub async fn path_names(request: &mut Parts) -> Result<Vec<String>> {
    let path = RawPathParams::from_request_parts(request, &()).await;
    let path = path.map_err(|why| HttpError::invalid(why.body_text()))?;
    Ok(path.iter().map(|(_, value)| value.to_owned()).collect())
}
