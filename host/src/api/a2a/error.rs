//! A2A's errors, and how the gateway's errors map to them.

use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::api::error::HttpError;
use crate::api::sse;
use crate::error::Error;
use crate::model::Json;
use crate::wire::jsonrpc::{self, INTERNAL_ERROR, INVALID_PARAMS, RpcError};

const DOMAIN: &str = "a2a-protocol.org";

const TASK_NOT_FOUND: i32 = -32001;
const NOT_CANCELABLE: i32 = -32002;
const UNSUPPORTED_OPERATION: i32 = -32004;
const UNSUPPORTED_CONTENT: i32 = -32005;
const EXTENSION_REQUIRED: i32 = -32008;
const UNSUPPORTED_VERSION: i32 = -32009;

pub type Result<T> = std::result::Result<T, A2aError>;

#[derive(Clone, Copy)]
pub enum Kind {
    TaskNotFound,
    TaskNotCancelable,
    UnsupportedOperation,
    ContentTypeNotSupported,
    VersionNotSupported,
    ExtensionSupportRequired,
    /// The HTTP request's own content type is not JSON.
    NotJson,
}

pub struct A2aError {
    code: i32,
    reason: &'static str,
    refusal: HttpError,
}

impl A2aError {
    pub fn new(kind: Kind, text: impl Into<String>) -> Self {
        let (code, reason, status) = match kind {
            Kind::TaskNotFound => (TASK_NOT_FOUND, "TASK_NOT_FOUND", StatusCode::NOT_FOUND),
            Kind::TaskNotCancelable => (NOT_CANCELABLE, "TASK_NOT_CANCELABLE", StatusCode::BAD_REQUEST),
            Kind::UnsupportedOperation => {
                (UNSUPPORTED_OPERATION, "UNSUPPORTED_OPERATION", StatusCode::BAD_REQUEST)
            }
            Kind::ContentTypeNotSupported => {
                (UNSUPPORTED_CONTENT, "CONTENT_TYPE_NOT_SUPPORTED", StatusCode::BAD_REQUEST)
            }
            Kind::NotJson => {
                (UNSUPPORTED_CONTENT, "CONTENT_TYPE_NOT_SUPPORTED", StatusCode::UNSUPPORTED_MEDIA_TYPE)
            }
            Kind::ExtensionSupportRequired => {
                (EXTENSION_REQUIRED, "EXTENSION_SUPPORT_REQUIRED", StatusCode::BAD_REQUEST)
            }
            Kind::VersionNotSupported => {
                (UNSUPPORTED_VERSION, "VERSION_NOT_SUPPORTED", StatusCode::BAD_REQUEST)
            }
        };
        Self { code, reason, refusal: HttpError::new(status, text) }
    }

    pub fn invalid(why: &str) -> Self {
        why.to_owned().into()
    }

    fn details(&self) -> Value {
        json!([{ "@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": self.reason, "domain": DOMAIN }])
    }

    /// An error that A2A has a code for is sent with HTTP 200. Others, such as access and overload
    /// errors, keep their HTTP status.
    pub fn into_rpc(mut self, id: &Json, as_stream: bool) -> Response {
        let body = jsonrpc::error(id, &RpcError::new(self.code, &self.refusal.text).with(self.details()));
        if self.code != INTERNAL_ERROR {
            if as_stream {
                return sse::respond(futures_util::stream::iter([body]));
            }
            self.refusal.status = StatusCode::OK;
        }
        self.refusal.with_body(body)
    }

    /// Its `google.rpc.Code`, and that code's name.
    fn rpc_status(&self) -> (Code, &'static str) {
        match (self.refusal.status, self.code) {
            (StatusCode::NOT_FOUND, _) => (Code::NotFound, "NOT_FOUND"),
            (StatusCode::FORBIDDEN, _) => (Code::PermissionDenied, "PERMISSION_DENIED"),
            (StatusCode::UNAUTHORIZED, _) => (Code::Unauthenticated, "UNAUTHENTICATED"),
            (StatusCode::SERVICE_UNAVAILABLE, _) => (Code::Unavailable, "UNAVAILABLE"),
            (StatusCode::TOO_MANY_REQUESTS | StatusCode::PAYLOAD_TOO_LARGE, _) => {
                (Code::ResourceExhausted, "RESOURCE_EXHAUSTED")
            }
            (StatusCode::REQUEST_TIMEOUT, _) => (Code::DeadlineExceeded, "DEADLINE_EXCEEDED"),
            (StatusCode::NOT_IMPLEMENTED, _) => (Code::Unimplemented, "UNIMPLEMENTED"),
            (_, NOT_CANCELABLE | UNSUPPORTED_OPERATION | EXTENSION_REQUIRED | UNSUPPORTED_VERSION) => {
                (Code::FailedPrecondition, "FAILED_PRECONDITION")
            }
            _ => (Code::InvalidArgument, "INVALID_ARGUMENT"),
        }
    }

    /// As a `google.rpc.Status`.
    pub fn into_http(self) -> Response {
        let (_, status) = self.rpc_status();
        let code = self.refusal.status.as_u16();
        let message = &self.refusal.text;
        let error = json!({ "code": code, "status": status, "message": message, "details": self.details() });
        self.refusal.with_body(json!({ "error": error }).to_string())
    }

    pub fn into_grpc(self) -> Status {
        // As in A2A 1.0.0 and its test kit.
        let code = if self.code == UNSUPPORTED_VERSION { Code::Unimplemented } else { self.rpc_status().0 };
        let mut details = ErrorDetails::with_error_info(self.reason, DOMAIN, []);
        if let Some(seconds) = self.refusal.retry_after {
            details.set_retry_info(Some(std::time::Duration::from_secs(seconds)));
        }
        Status::with_error_details(code, self.refusal.text, details)
    }
}

impl From<HttpError> for A2aError {
    fn from(refusal: HttpError) -> Self {
        let (code, reason) = match refusal.status {
            StatusCode::FORBIDDEN => (INTERNAL_ERROR, "PERMISSION_DENIED"),
            StatusCode::UNAUTHORIZED => (INTERNAL_ERROR, "UNAUTHENTICATED"),
            StatusCode::NOT_FOUND => (INTERNAL_ERROR, "AGENT_NOT_FOUND"),
            StatusCode::SERVICE_UNAVAILABLE => (INTERNAL_ERROR, "UNAVAILABLE"),
            StatusCode::TOO_MANY_REQUESTS => (INTERNAL_ERROR, "RATE_LIMITED"),
            StatusCode::NOT_IMPLEMENTED => (INTERNAL_ERROR, "UNIMPLEMENTED"),
            _ => (INVALID_PARAMS, "INVALID_PARAMS"),
        };
        Self { code, reason, refusal }
    }
}

impl From<Error> for A2aError {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::NoSuchTask | Error::NoSuchWebhook => Kind::TaskNotFound,
            Error::AlreadyEnded => Kind::TaskNotCancelable,
            Error::NotWaiting(_) => Kind::UnsupportedOperation,
            other => return HttpError::of_path(other).into(),
        };
        Self::new(kind, HttpError::from(error).text)
    }
}

/// A plain string is an invalid-params error.
impl From<String> for A2aError {
    fn from(why: String) -> Self {
        HttpError::invalid(why).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_refusal_has_the_same_status_over_http_and_grpc() {
        for (status, code, name) in [
            (StatusCode::BAD_REQUEST, Code::InvalidArgument, "INVALID_ARGUMENT"),
            (StatusCode::REQUEST_TIMEOUT, Code::DeadlineExceeded, "DEADLINE_EXCEEDED"),
            (StatusCode::PAYLOAD_TOO_LARGE, Code::ResourceExhausted, "RESOURCE_EXHAUSTED"),
            (StatusCode::TOO_MANY_REQUESTS, Code::ResourceExhausted, "RESOURCE_EXHAUSTED"),
            (StatusCode::NOT_IMPLEMENTED, Code::Unimplemented, "UNIMPLEMENTED"),
        ] {
            let error = || A2aError::from(HttpError::new(status, "no"));
            assert_eq!(error().into_grpc().code(), code);
            let body = axum::body::to_bytes(error().into_http().into_body(), usize::MAX).await.unwrap();
            let body: Value = serde_json::from_slice(&body).unwrap();
            assert_eq!(body["error"]["code"], status.as_u16());
            assert_eq!(body["error"]["status"], name);
        }
    }
}
