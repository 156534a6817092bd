//! EventMesh's REST and SSE API. `docs/rest.md` describes it.

mod agents;
mod approvals;
mod health;
mod submit;
mod tasks;

use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::routes::Route;

pub fn routes() -> Vec<Route> {
    const CARD: &str = "/a2a/cards/card/{org}/{unit}/{agent}";
    vec![
        Route::new(Method::POST, "/a2a/tasks", submit::submit),
        Route::new(Method::GET, "/a2a/tasks", tasks::list),
        Route::new(Method::GET, "/a2a/tasks/{id}", tasks::get),
        Route::new(Method::DELETE, "/a2a/tasks/{id}", tasks::cancel),
        Route::new(Method::GET, "/a2a/tasks/{id}/wait", tasks::wait),
        Route::new(Method::GET, "/a2a/tasks/{id}/stream", tasks::stream),
        Route::new(Method::GET, "/a2a/tasks/{id}/details", tasks::details),
        Route::new(Method::POST, "/a2a/tasks/{id}/approval", approvals::decide),
        Route::new(Method::GET, "/a2a/approvals", approvals::list),
        Route::new(Method::GET, "/a2a/agents", agents::list),
        Route::new(Method::GET, "/a2a/cards/list", agents::list),
        Route::new(Method::GET, "/a2a/load-errors", agents::load_errors),
        Route::new(Method::POST, CARD, agents::register),
        Route::new(Method::GET, CARD, agents::get),
        Route::new(Method::DELETE, CARD, agents::deregister),
        Route::new(Method::POST, "/a2a/heartbeat", agents::heartbeat),
        Route::new(Method::GET, "/a2a/health", health::health),
        Route::new(Method::GET, "/a2a/health/live", health::live),
        Route::new(Method::GET, "/a2a/health/ready", health::ready),
    ]
}

fn json(status: StatusCode, body: impl Serialize) -> Response {
    (status, axum::Json(body)).into_response()
}

/// EventMesh's Java client never reads some replies, and hangs once two bodies are left unread. It
/// sends no `Accept` and no credentials, unlike most other users of its HTTP library.
fn is_java_client(request: &HeaderMap) -> bool {
    let header = |name| request.get(name).map(|value| value.as_bytes()).unwrap_or_default();
    header("user-agent").starts_with(b"Apache-HttpClient/4")
        && ["accept", "authorization", "x-api-key"].into_iter().all(|name| header(name).is_empty())
}

fn json_unless_java(request: &HeaderMap, status: StatusCode, body: impl Serialize) -> Response {
    if is_java_client(request) { status.into_response() } else { json(status, body) }
}
