//! `skep:agent/http`.

use futures_util::TryStreamExt;
use hyper::header::{CONTENT_LENGTH, HeaderName, HeaderValue};

use super::{Answer, answer};
use crate::model::Blob;
use crate::model::text::quoted;
use crate::sandbox::bindings::http::{Host, Request, Response};
use crate::sandbox::guest::Guest;
use crate::turn::{CallError, CallResult, HttpResponse};

const MAX_HEADERS: usize = 1000;

impl Host for Guest {
    async fn fetch(&mut self, request: Request) -> Answer<Response> {
        let used_before = self.lease.used();
        self.lease.charge(request.body.len())?;
        let fetched = self.exchange(request).await;
        self.lease.refund(self.lease.used() - used_before);
        answer(fetched)
    }
}

impl Guest {
    pub(super) fn parse_request(&self, request: Request) -> CallResult<reqwest::Request> {
        let limit = self.profile.settings.limits.http_size;
        if request.body.len() > limit.0 {
            let text = format!(
                "the request is larger than {limit}; `limits.http_size` in the agent's settings allows more"
            );
            return Err(CallError::OverLimit(text));
        }
        parse(request)
    }

    async fn exchange(&mut self, request: Request) -> CallResult<Response> {
        let request = self.parse_request(request)?;
        let context = self.context()?;
        let call = context.next_call();
        let HttpResponse { head, body: mut chunks } = context.http(call, request, None).await?;
        let mut body = Vec::new();
        while let Some(chunk) = chunks.try_next().await? {
            self.lease.charge(chunk.len()).map_err(|failure| CallError::Failed(failure.text))?;
            body.extend_from_slice(&chunk);
        }
        Ok(Response { status: head.status, headers: headers_as_text(head.headers), body })
    }
}

pub(super) fn headers_as_text(headers: Vec<(String, Blob)>) -> Vec<(String, String)> {
    headers.into_iter().map(|(name, value)| (name, header_text(&value.0))).collect()
}

/// Servers write a header in UTF-8 or else in Latin-1.
fn header_text(value: &[u8]) -> String {
    str::from_utf8(value).map_or_else(|_| encoding_rs::mem::decode_latin1(value).into_owned(), str::to_owned)
}

fn parse(request: Request) -> CallResult<reqwest::Request> {
    let Request { method, url, headers, body } = request;
    if headers.len() > MAX_HEADERS || url.len() > CallError::MAX_HEAD {
        return Err(CallError::head_too_large());
    }
    let bad = |text: &str, what| CallError::Failed(format!("{} is not {what}", quoted(text)));
    let mut request = reqwest::Request::new(
        method.to_uppercase().parse().map_err(|_| bad(&method, "an HTTP method"))?,
        url.parse().map_err(|_| bad(&url, "a full URL, like https://example.com/path"))?,
    );
    for (name, value) in headers {
        let value =
            HeaderValue::from_bytes(value.as_bytes()).map_err(|_| bad(&name, "a header on one line"))?;
        let name = name.parse::<HeaderName>().map_err(|_| bad(&name, "a header's name"))?;
        request.headers_mut().append(name, value);
    }
    request.headers_mut().remove(CONTENT_LENGTH);
    // Servers may refuse a POST that doesn't state its length, even if that is zero.
    if !body.is_empty() || matches!(request.method().as_str(), "POST" | "PUT" | "PATCH") {
        request.headers_mut().insert(CONTENT_LENGTH, body.len().into());
        *request.body_mut() = Some(body.into());
    }
    Ok(request)
}
