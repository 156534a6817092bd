//! MCP's errors, and how the gateway's errors map to them.

use axum::http::StatusCode;

use crate::api::error::HttpError;
use crate::error::Error;
use crate::wire::jsonrpc::{INTERNAL_ERROR, INVALID_PARAMS, RpcError};

pub const HEADER_MISMATCH: i32 = -32020;
pub const MISSING_CAPABILITY: i32 = -32021;
pub const UNSUPPORTED_VERSION: i32 = -32022;
const FORBIDDEN: i32 = -32003;

pub type Result<T> = std::result::Result<T, Fault>;

pub struct Fault {
    pub error: RpcError,
    pub status: StatusCode,
}

impl Fault {
    pub fn params(why: &str) -> Self {
        RpcError::params(why).into()
    }

    pub fn bad_request(error: RpcError) -> Self {
        Self { error, status: StatusCode::BAD_REQUEST }
    }
}

impl From<RpcError> for Fault {
    fn from(error: RpcError) -> Self {
        Self { error, status: StatusCode::OK }
    }
}

/// A plain string is an invalid-params error.
impl From<String> for Fault {
    fn from(why: String) -> Self {
        RpcError::params(why).into()
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let HttpError { status, text, .. } = error.into();
        match status {
            StatusCode::FORBIDDEN | StatusCode::UNAUTHORIZED => {
                Self { error: RpcError::new(FORBIDDEN, text), status }
            }
            StatusCode::SERVICE_UNAVAILABLE => Self { error: RpcError::new(INTERNAL_ERROR, text), status },
            _ => RpcError::new(INVALID_PARAMS, text).into(),
        }
    }
}
