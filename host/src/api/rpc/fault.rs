//! Maps the gateway's errors to JSON-RPC errors.

use axum::http::StatusCode;

use crate::api::auth::AuthError;
use crate::api::error::HttpError;
use crate::error::Error;
use crate::wire::jsonrpc::{INVALID_PARAMS, METHOD_NOT_FOUND, RpcError};

const NO_SUCH_TASK: i32 = -32001;
const NOT_CANCELLABLE: i32 = -32002;
const FORBIDDEN: i32 = -32003;
const NOT_WAITING: i32 = -32004;
const TRY_LATER: i32 = -32005;

pub type Result<T> = std::result::Result<T, Fault>;

pub struct Fault {
    pub error: RpcError,
    /// For a message that gets no response, so that only the status can say that it failed.
    pub refusal: HttpError,
}

impl Fault {
    fn new(code: i32, refusal: HttpError) -> Self {
        let code = match refusal.status {
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => TRY_LATER,
            _ => code,
        };
        Self { error: RpcError::new(code, &refusal.text), refusal }
    }

    /// Names the assignment that it concerns, since a worker may have many on one socket.
    pub fn about(self, id: &str) -> Self {
        Self { error: self.error.with(serde_json::json!({ "id": id })), ..self }
    }

    /// Whether a retry may succeed. Such an error keeps its HTTP status, so that clients and proxies retry.
    pub fn is_transient(&self) -> bool {
        self.error.code == TRY_LATER
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::NoSuchTask => NO_SUCH_TASK,
            Error::AlreadyEnded | Error::TooLate => NOT_CANCELLABLE,
            Error::Forbidden(_) | Error::Revoked => FORBIDDEN,
            Error::NotWaiting(_) => NOT_WAITING,
            Error::NoTarget(_) => METHOD_NOT_FOUND,
            _ => INVALID_PARAMS,
        };
        Self::new(code, error.into())
    }
}

impl From<AuthError> for Fault {
    fn from(error: AuthError) -> Self {
        Self::new(FORBIDDEN, error.into())
    }
}

impl From<RpcError> for Fault {
    fn from(error: RpcError) -> Self {
        Self { refusal: HttpError::invalid(&error.message), error }
    }
}

/// A plain string is an invalid-params error.
impl From<String> for Fault {
    fn from(why: String) -> Self {
        RpcError::params(why).into()
    }
}
