//! How deliveries to agents, sinks and webhooks are made again.

use std::time::Duration;

use hyper::HeaderMap;
use reqwest::{Method, Request};
use url::Url;

use crate::config::{Size, Span};
use crate::outbound::{self, OutboundError, Reach};

const MAX_PAUSE: Duration = Duration::from_secs(300);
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

/// Anything but a 2xx is a failure, a redirect too.
pub async fn post(url: Url, reach: Reach, headers: HeaderMap, body: Vec<u8>) -> outbound::Result<()> {
    let mut request = Request::new(Method::POST, url);
    (*request.headers_mut(), *request.body_mut()) = (headers, Some(body.into()));
    let response = outbound::within(POST_TIME, outbound::send(request, reach)).await?;
    let status = response.status();
    // Read only so that the connection can be used again.
    let _ = outbound::within(Span::secs(1), outbound::read_body(response, MAX_REPLY, |_| Ok(()))).await;
    if status.is_success() { Ok(()) } else { Err(OutboundError::Failed(format!("it answered {status}"))) }
}
