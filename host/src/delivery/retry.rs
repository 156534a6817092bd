//! How deliveries to agents, sinks and webhooks are made again.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http_body_util::Full;
use hyper::HeaderMap;
use hyper::header::RETRY_AFTER;
use reqwest::{Body, Method, Request};
use url::Url;

use crate::config::{Size, Span};
use crate::error::Error;
use crate::large::{HeldBody, Outgoing};
use crate::model::text::{printable, shorten};
use crate::outbound::{self, OutboundError, Reach};

const MAX_PAUSE: Duration = Duration::from_secs(300);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
const POST_TIME: Span = Span::secs(30);
const MAX_REPLY: Size = Size(64 << 10);

#[derive(Clone, Copy)]
pub struct Policy {
    pub tries: usize,
    pub first_pause: Duration,
}

impl Policy {
    pub fn pause_after(self, failures: usize) -> Duration {
        self.first_pause.saturating_mul(1 << failures.saturating_sub(1).min(24)).min(MAX_PAUSE)
    }
}

/// Why a delivery wasn't taken.
pub struct Refusal {
    pub why: String,
    pub kind: RefusalKind,
    /// The wait that the receiver asked for.
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RefusalKind {
    /// The receiver is down or busy. That says nothing about what was sent, so no try is used.
    Away,
    Failed,
    /// Another try would get the same answer.
    Final,
}

impl Refusal {
    pub fn new(kind: RefusalKind, why: impl ToString) -> Self {
        Self { why: why.to_string(), kind, retry_after: None }
    }

    pub fn away(why: impl ToString) -> Self {
        Self::new(RefusalKind::Away, why)
    }

    pub fn failed(why: impl ToString) -> Self {
        Self::new(RefusalKind::Failed, why)
    }
}

impl From<OutboundError> for Refusal {
    fn from(error: OutboundError) -> Self {
        match error {
            OutboundError::Unreachable(_) | OutboundError::OutOfReach(_) | OutboundError::Unchecked(_) => {
                Self::away(error)
            }
            _ => Self::failed(error),
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Busy(_) | Error::Stopping | Error::Store(_) | Error::UnknownAgent(_) => Self::away(error),
            Error::BadArguments(_) | Error::Invalid(_) | Error::TooLarge(_) => {
                Self::new(RefusalKind::Final, error)
            }
            _ => Self::failed(error),
        }
    }
}

/// The reason for a failure, made short and safe for a log line or a dead letter.
pub fn one_line(why: &str) -> String {
    printable(&shorten(why, 500))
}

/// The header gives either seconds or a date.
fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until_date = || httpdate::parse_http_date(text).ok()?.duration_since(now).ok();
    let wait = text.parse().ok().map(Duration::from_secs).or_else(until_date)?;
    Some(wait.min(MAX_RETRY_AFTER))
}

/// A body that takes no memory of its own while other receivers are sent the same.
pub fn shared_body(bytes: impl Into<Bytes>, outgoing: &Arc<Outgoing>) -> Body {
    Body::wrap(HeldBody::new(Full::new(bytes.into()), outgoing.clone()))
}

/// Anything but a 2xx is a refusal, a redirect too.
pub async fn post(url: Url, reach: Reach, headers: HeaderMap, body: Body) -> Result<(), Refusal> {
    let mut request = Request::new(Method::POST, url);
    *request.headers_mut() = headers;
    *request.body_mut() = Some(body);
    let response = outbound::within(POST_TIME, outbound::send(request, reach)).await?;
    let status = response.status();
    let retry_after = retry_after(response.headers(), SystemTime::now());
    // Read only so that the connection can be used again.
    let _ = outbound::within(Span::secs(1), outbound::read_body(response, MAX_REPLY, |_| Ok(()))).await;
    let kind = match status.as_u16() {
        200..300 => return Ok(()),
        // Too many requests, and what a server or its proxy says while it is down.
        429 | 502..=504 => RefusalKind::Away,
        _ => RefusalKind::Failed,
    };
    Err(Refusal { why: format!("it answered {status}"), kind, retry_after })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_an_hour_at_most() {
        let now = httpdate::parse_http_date("Tue, 05 Jan 2027 10:00:00 GMT").unwrap();
        let seconds = |value: &str| {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, value.parse().unwrap())]);
            retry_after(&headers, now).map(|wait| wait.as_secs())
        };
        assert_eq!(
            [" 7", "Tue, 05 Jan 2027 10:02:00 GMT", "99999999"].map(seconds),
            [7, 120, 3600].map(Some)
        );
        assert_eq!(["soon", "-1", "Tue, 05 Jan 2027 09:00:00 GMT"].map(seconds), [None; 3]);
    }
}
