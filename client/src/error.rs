//! What can go wrong.

use std::io;
use std::time::Duration;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A variant that holds only a text has the gateway's own words.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The builder was given something that can't work.
    #[error("{0}")]
    Setup(String),
    /// No connection was made, so the gateway saw nothing of the request.
    #[error("can't connect to {url}: {cause}; start a gateway there with `skep`, or correct the URL")]
    Unreachable { url: String, cause: String },
    #[error(
        "TLS with {url} failed: {cause}; use http:// if it has no TLS, or name its certificate in SSL_CERT_FILE (a self-signed one needs CA:FALSE)"
    )]
    Tls { url: String, cause: String },
    /// The gateway may or may not have acted on the request.
    #[error("lost the connection to {url}: {cause}; check that the gateway is running")]
    Disconnected { url: String, cause: String },
    #[error("{url} doesn't answer like a skep gateway ({cause}); check the URL")]
    Unexpected { url: String, cause: String },
    /// 400 or 413, which covers an unknown agent.
    #[error("{0}")]
    Invalid(String),
    /// 401.
    #[error("{0}")]
    Unauthorized(String),
    /// 403.
    #[error("{0}")]
    Forbidden(String),
    /// 404.
    #[error("{0}")]
    NotFound(String),
    /// 409.
    #[error("{0}")]
    Conflict(String),
    /// 429 or 503.
    #[error("{message}")]
    Busy { message: String, retry_after: Option<Duration> },
    /// Any other status that is not a success.
    #[error("{message} (HTTP {status})")]
    Http { status: u16, message: String },
    #[error("{message} (JSON-RPC {code})")]
    Rpc { code: i64, message: String },
    /// From [`Outcome::completed`](crate::Outcome::completed).
    #[error("{}", .0.why_incomplete())]
    Incomplete(Box<crate::Outcome>),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

impl Error {
    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        self.is_safe_to_retry()
            || matches!(self, Self::Disconnected { .. } | Self::Http { status: 408 | 500..=599, .. })
    }

    /// Whether it is transient, and repeating the request can't do its work twice.
    pub(crate) fn is_safe_to_retry(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Busy { .. })
    }
}

/// TLS reports a refused handshake as invalid data, inside further I/O errors.
pub(crate) fn is_tls_failure(error: &(dyn std::error::Error + 'static)) -> bool {
    match error.downcast_ref::<io::Error>() {
        Some(io) if io.kind() == io::ErrorKind::InvalidData => true,
        Some(io) => io.get_ref().is_some_and(|inner| is_tls_failure(inner)),
        None => error.source().is_some_and(is_tls_failure),
    }
}

/// The innermost error, since the layers around it say only that a request failed.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
