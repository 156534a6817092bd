//! Outbound HTTP, to the origins that the operator lists in `allow.http`.
//!
//! ```
//! # fn rate() -> skep_agent::Result<skep_agent::Value> {
//! use skep_agent::http;
//!
//! let rates = http::get("https://api.example.com/rates").header("Accept", "application/json").send()?;
//! Ok(rates.json()?)
//! # }
//! ```

use std::borrow::Cow;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::bindings::calls::Event;
pub use crate::bindings::http::{Request, Response};
use crate::call::Call;
use crate::{HostError, Value, host};

/// Starts a `GET` request.
pub fn get(url: impl Into<String>) -> Request {
    Request::new("GET", url)
}

/// Starts a `POST` request.
pub fn post(url: impl Into<String>) -> Request {
    Request::new("POST", url)
}

impl Request {
    /// Starts a request with any method.
    #[must_use]
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new() }
    }

    /// Adds a header.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    #[must_use]
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets a JSON body, and its `Content-Type`.
    #[must_use]
    pub fn json(self, body: &Value) -> Self {
        self.header("Content-Type", "application/json").body(body.to_string())
    }

    /// Sends the request. A response is `Ok` whatever its status, and redirects are not followed.
    pub fn send(&self) -> Result<Response, HostError> {
        host::http::fetch(self)
    }

    /// Like [`send`](Self::send), but returns at once. Requests run side by side.
    pub fn start(&self) -> Result<Pending, HostError> {
        Ok(Pending { call: Call::new(host::calls::send(self)?), head: None, has_ended: false })
    }
}

/// A request that is under way. To drop it is to cancel it, though it may have had its effect.
#[derive(Debug)]
#[must_use = "a request that is dropped is cancelled"]
pub struct Pending {
    call: Call,
    head: Option<Response>,
    has_ended: bool,
}

impl Pending {
    /// Has each wait for a piece of the response fail after this long.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.call.timeout = Some(timeout);
        self
    }

    /// Waits for the status and the headers. The body is empty.
    pub fn head(&mut self) -> Result<&Response, HostError> {
        if self.head.is_none()
            && let Event::Head(head) = self.call.next()?
        {
            self.head = Some(Response { status: head.status, headers: head.headers, body: Vec::new() });
        }
        self.head.as_ref().ok_or_else(|| HostError::Failed("the response has no head".into()))
    }

    /// Waits for the next bytes of the body. `None` at its end.
    pub fn chunk(&mut self) -> Result<Option<Vec<u8>>, HostError> {
        self.head()?;
        if !self.has_ended
            && let Event::Chunk(bytes) = self.call.next()?
        {
            return Ok(Some(bytes));
        }
        self.has_ended = true;
        Ok(None)
    }

    /// Waits for the response, with all of the body that [`chunk`](Self::chunk) has not given.
    pub fn wait(mut self) -> Result<Response, HostError> {
        let mut response = self.head()?.clone();
        while let Some(chunk) = self.chunk()? {
            response.body.extend(chunk);
        }
        Ok(response)
    }
}

impl Response {
    /// The first header with this name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The body as text. Bytes that are not UTF-8 are replaced.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// The body, read as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_slice(&self.body)
    }
}
