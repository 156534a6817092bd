//! HTTP to one gateway, with error responses turned into [`Error`]s.

use std::time::Duration;

use reqwest::header::RETRY_AFTER;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::error::{is_tls_failure, root_cause};
use crate::{Error, Result};

/// How long the gateway is asked to hold a poll open. Proxies commonly allow 30 s or more.
pub const POLL_MILLIS: u64 = 25_000;
/// A gateway that is silent for this long counts as gone.
pub const READ_TIMEOUT: Duration = Duration::from_secs(90);

#[derive(Debug)]
pub struct Transport {
    pub http: reqwest::Client,
    pub base: Url,
    pub reconnect_for: Duration,
}

#[derive(Deserialize)]
struct ErrorResponse {
    error: ErrorDetail,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ErrorDetail {
    Text(String),
    Rpc { code: i64, message: String },
}

impl Transport {
    /// A request to `/a2a/PATH` that may take any time.
    pub fn request_without_timeout(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("a2a").extend(path);
        }
        self.http.request(method, url)
    }

    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.request_without_timeout(method, path).timeout(READ_TIMEOUT)
    }

    /// The response, if its status is a success.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request.send().await.map_err(|error| self.transport_error(&error))?;
        if response.status().is_success() { Ok(response) } else { Err(self.response_error(response).await) }
    }

    pub async fn fetch<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.read(self.send(request).await?).await
    }

    pub async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        self.parse(&response.bytes().await.map_err(|error| self.transport_error(&error))?)
    }

    pub fn parse<T: DeserializeOwned>(&self, json: &[u8]) -> Result<T> {
        serde_json::from_slice(json).map_err(|error| self.unexpected(format!("in its reply, {error}")))
    }

    /// Posts a JSON-RPC message, and returns the result, which only a request has.
    pub async fn rpc<T: DeserializeOwned>(&self, message: &impl Serialize) -> Result<Option<T>> {
        #[derive(Deserialize)]
        struct Reply<T> {
            result: Option<T>,
            error: Option<ErrorDetail>,
        }

        let response = self.send(self.request(Method::POST, &["rpc"]).json(message)).await?;
        if response.status() == StatusCode::ACCEPTED {
            return Ok(None);
        }
        let reply: Reply<T> = self.read(response).await?;
        match reply.error {
            Some(ErrorDetail::Rpc { code, message }) => Err(Error::Rpc { code, message }),
            Some(ErrorDetail::Text(message)) => Err(Error::Invalid(message)),
            None => Ok(reply.result),
        }
    }

    /// Posts a JSON-RPC notification or response.
    pub async fn post_one_way(&self, message: &impl Serialize) -> Result<()> {
        self.rpc::<IgnoredAny>(message).await.map(drop)
    }

    async fn response_error(&self, response: Response) -> Error {
        let status = response.status();
        let retry_after = header_number(&response, RETRY_AFTER.as_str()).map(Duration::from_secs);
        let message = match self.read(response).await {
            Ok(ErrorResponse { error: ErrorDetail::Text(message) | ErrorDetail::Rpc { message, .. } }) => {
                message
            }
            Err(lost @ Error::Disconnected { .. }) => return lost,
            // A proxy gives these statuses while the gateway behind it restarts.
            Err(_) if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                format!("{} can't serve now; try again later", self.url())
            }
            Err(_) => return self.unexpected(format!("HTTP {status}")),
        };
        match status.as_u16() {
            400 | 413 => Error::Invalid(message),
            401 => Error::Unauthorized(message),
            403 => Error::Forbidden(message),
            404 => Error::NotFound(message),
            409 => Error::Conflict(message),
            429 | 503 => Error::Busy { message, retry_after },
            status => Error::Http { status, message },
        }
    }

    fn transport_error(&self, error: &reqwest::Error) -> Error {
        let cause = root_cause(error);
        if error.is_builder() {
            Error::Invalid(format!("the request can't be written as HTTP: {cause}"))
        } else if error.is_connect() && is_tls_failure(error) {
            Error::Tls { url: self.url(), cause }
        } else if error.is_connect() {
            Error::Unreachable { url: self.url(), cause }
        } else {
            self.disconnected(cause)
        }
    }

    pub fn disconnected(&self, cause: impl Into<String>) -> Error {
        Error::Disconnected { url: self.url(), cause: cause.into() }
    }

    pub fn unexpected(&self, cause: impl Into<String>) -> Error {
        Error::Unexpected { url: self.url(), cause: cause.into() }
    }

    fn url(&self) -> String {
        self.base.as_str().trim_end_matches('/').to_owned()
    }
}

pub fn header_number(response: &Response, name: &str) -> Option<u64> {
    response.headers().get(name)?.to_str().ok()?.parse().ok()
}
