//! A refusal over plain HTTP: a status, and `{"error": TEXT}`.

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::auth::AuthError;
use crate::error::{CardError, DeployError, Error};
use crate::wire::state_name;

pub type Result<T = Response, E = HttpError> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct HttpError {
    pub status: StatusCode,
    pub text: String,
    /// In seconds.
    pub retry_after: Option<u64>,
}

impl HttpError {
    pub fn new(status: StatusCode, text: impl Into<String>) -> Self {
        Self {
            status,
            text: text.into(),
            retry_after: (status == StatusCode::SERVICE_UNAVAILABLE).then_some(1),
        }
    }

    /// For a route that names its agent in the path, where an unknown one is a missing resource.
    pub fn of_path(error: Error) -> Self {
        match error {
            Error::UnknownAgent(text) => Self::new(StatusCode::NOT_FOUND, text),
            other => other.into(),
        }
    }

    pub fn invalid(text: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, text)
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Invalid(_)
            | Error::UnknownAgent(_)
            | Error::BadArguments(_)
            | Error::NoTarget(_)
            | Error::Card(CardError::Unusable(_)) => StatusCode::BAD_REQUEST,
            Error::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Error::Forbidden(_) => StatusCode::FORBIDDEN,
            Error::Revoked => StatusCode::UNAUTHORIZED,
            Error::NoSuchTask
            | Error::NoSuchWebhook
            | Error::AlreadyEnded
            | Error::Card(CardError::Unknown(_)) => StatusCode::NOT_FOUND,
            Error::NotPending => StatusCode::CONFLICT,
            Error::NotWaiting(state) => {
                return Self::new(StatusCode::CONFLICT, format!("{error}: it is {}", state_name(*state)));
            }
            Error::KeyReused | Error::TooLate | Error::Card(CardError::Taken(_) | CardError::IsWasm(_)) => {
                StatusCode::CONFLICT
            }
            Error::Deploy(error) => match error {
                DeployError::Unusable(_) => StatusCode::BAD_REQUEST,
                DeployError::TooLarge(_) | DeployError::OverQuota(_) => StatusCode::PAYLOAD_TOO_LARGE,
                DeployError::Conflict(_) => StatusCode::CONFLICT,
                DeployError::Unknown(_) => StatusCode::NOT_FOUND,
                DeployError::Busy(_) | DeployError::Folder(_) | DeployError::Store(_) => {
                    StatusCode::SERVICE_UNAVAILABLE
                }
            },
            Error::Busy(_)
            | Error::Stopping
            | Error::Store(_)
            | Error::Card(CardError::Full(_) | CardError::Store(_)) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error.to_string())
    }
}

impl From<AuthError> for HttpError {
    fn from(error: AuthError) -> Self {
        let refusal = |status| Self::new(status, error.to_string());
        match &error {
            AuthError::Missing | AuthError::Invalid(_) => refusal(StatusCode::UNAUTHORIZED),
            AuthError::NoSigningKeys => refusal(StatusCode::SERVICE_UNAVAILABLE),
            AuthError::Limited(wait) => {
                Self { retry_after: Some(wait.as_secs() + 1), ..refusal(StatusCode::TOO_MANY_REQUESTS) }
            }
        }
    }
}

impl From<PathRejection> for HttpError {
    fn from(rejection: PathRejection) -> Self {
        Self::invalid(rejection.body_text())
    }
}

impl From<QueryRejection> for HttpError {
    fn from(rejection: QueryRejection) -> Self {
        Self::invalid(rejection.body_text())
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let body = serde_json::json!({ "error": self.text }).to_string();
        let mut response = self.with_body(body);
        // For a protocol that gives it another form on the way out.
        response.extensions_mut().insert(self);
        response
    }
}

pub fn json_text(status: StatusCode, body: String) -> Response {
    (status, [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
}

impl HttpError {
    /// For a protocol that has its own form of error.
    pub fn with_body(&self, body: String) -> Response {
        let mut response = json_text(self.status, body);
        if let Some(seconds) = self.retry_after {
            response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(r#"Bearer realm="skep""#));
        }
        response
    }
}
