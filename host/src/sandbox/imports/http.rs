//! `skep:agent/http`.

use hyper::header::{CONTENT_LENGTH, HeaderName, HeaderValue};

use super::Answer;
use crate::model::text::quoted;
use crate::outbound::{self, OutboundError};
use crate::sandbox::bindings::http::{Host, Request, Response};
use crate::sandbox::guest::Guest;
use crate::sandbox::{HostError, HostResult, egress};

const MAX_HEADERS: usize = 1000;

impl Host for Guest {
    async fn fetch(&mut self, request: Request) -> Answer<Response> {
        let (time, before) = (self.profile.settings.limits.http_timeout, self.lease.used());
        self.lease.charge(request.body.len())?;
        let fetched = outbound::within(time, self.exchange(request)).await;
        self.lease.refund(self.lease.used() - before);
        Ok(fetched)
    }
}

impl Guest {
    async fn exchange(&mut self, request: Request) -> HostResult<Response> {
        let limit = self.profile.settings.limits.http_size;
        if request.body.len() > limit.0 {
            let text = format!(
                "the request is larger than {limit}; `limits.http_size` in the agent's settings allows more"
            );
            return Err(HostError::OverLimit(text));
        }
        let host = self.host()?;
        let (response, _place) = egress::send(&self.profile, &host, parse(request)?).await?;
        let text = |(name, value): (&HeaderName, &HeaderValue)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        let (status, headers) = (response.status().as_u16(), response.headers().iter().map(text).collect());
        let hold = |bytes| self.lease.charge(bytes).map_err(|failure| OutboundError::Failed(failure.text));
        Ok(Response { status, headers, body: outbound::read_body(response, limit, hold).await? })
    }
}

fn parse(request: Request) -> HostResult<reqwest::Request> {
    let Request { method, url, headers, body } = request;
    if headers.len() > MAX_HEADERS || url.len() > egress::MAX_HEAD {
        return Err(egress::head_too_large());
    }
    let bad = |text: &str, what| HostError::Failed(format!("{} is not {what}", quoted(text)));
    let mut request = reqwest::Request::new(
        method.to_uppercase().parse().map_err(|_| bad(&method, "an HTTP method"))?,
        url.parse().map_err(|_| bad(&url, "a full URL, like https://example.com/path"))?,
    );
    for (name, value) in headers {
        let value =
            HeaderValue::from_bytes(value.as_bytes()).map_err(|_| bad(&name, "a header on one line"))?;
        request
            .headers_mut()
            .append(name.parse::<HeaderName>().map_err(|_| bad(&name, "a header's name"))?, value);
    }
    request.headers_mut().remove(CONTENT_LENGTH);
    // Servers may refuse a POST that doesn't state its length, even if that is zero.
    if !body.is_empty() || matches!(request.method().as_str(), "POST" | "PUT" | "PATCH") {
        request.headers_mut().insert(CONTENT_LENGTH, body.len().into());
        *request.body_mut() = Some(body.into());
    }
    Ok(request)
}
