//! The HTTP+JSON binding. A request's path, query and body together make the operation's params.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::extract::Query;
use axum::http::{self, HeaderValue, StatusCode, header};
use axum::response::Response;
use futures_util::StreamExt;

use super::error::{A2aError, Kind, Result};
use super::incoming::{Incoming, JsonReply};
use super::json::Method;
use crate::api::body::as_text;
use crate::api::error::{HttpError, json_text};
use crate::api::routes::Route;
use crate::api::sse;
use crate::model::{A2aVersion, Json};
use crate::wire::{a2a, read_object};

pub fn routes() -> Vec<Route> {
    const CONFIGS: &str = "/agents/{agent}/tasks/{id}/pushNotificationConfigs";
    const CONFIG: &str = "/agents/{agent}/tasks/{id}/pushNotificationConfigs/{config}";
    let routes = [
        (http::Method::POST, "/agents/{agent}/message:send", Method::Send),
        (http::Method::POST, "/agents/{agent}/message:stream", Method::Stream),
        (http::Method::GET, "/agents/{agent}/tasks", Method::List),
        // With `:cancel` or `:subscribe` after the id, these two are those operations.
        (http::Method::GET, "/agents/{agent}/tasks/{id}", Method::Get),
        (http::Method::POST, "/agents/{agent}/tasks/{id}", Method::Cancel),
        (http::Method::POST, CONFIGS, Method::SetPush),
        (http::Method::GET, CONFIGS, Method::ListPush),
        (http::Method::GET, CONFIG, Method::GetPush),
        (http::Method::DELETE, CONFIG, Method::DeletePush),
        (http::Method::GET, "/agents/{agent}/extendedAgentCard", Method::ExtendedCard),
    ];
    let route =
        |(verb, path, method)| Route::new(verb, path, move |incoming, body| handle(method, incoming, body));
    routes.into_iter().map(route).collect()
}

async fn handle(method: Method, incoming: Incoming, body: Body) -> Response {
    let mut response = match run(method, &incoming, body).await {
        Ok(JsonReply::Events(events)) => return sse::respond(events.map(Json::into_string)),
        Ok(JsonReply::One(result)) => json_text(StatusCode::OK, result.into_string()),
        Err(error) => error.into_http(),
    };
    // A2A's own media type is used only for clients that ask for it.
    let accept = incoming.headers.get(header::ACCEPT);
    if accept.is_some_and(|value| value.as_bytes().starts_with(a2a::MEDIA_TYPE.as_bytes())) {
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(a2a::MEDIA_TYPE));
    }
    response
}

async fn run(method: Method, incoming: &Incoming, body: Body) -> Result<JsonReply> {
    let body = incoming.api.bodies.read(body).await?;
    let body = as_text(&body)?;
    if matches!(method, Method::Send | Method::Stream) {
        incoming.check_json()?;
        return incoming.run(A2aVersion::Current, method, &body).await;
    }
    let mut params: BTreeMap<String, Json> =
        if body.trim().is_empty() { BTreeMap::new() } else { read_object(&body)? };
    let query: Vec<(String, String)> = Query::try_from_uri(&incoming.uri).map_err(HttpError::from)?.0;
    params.extend(
        query
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (name, Json::of(&value))),
    );
    params.remove("task_id");
    let (method, names): (_, &[_]) = match (method, &incoming.path[1..]) {
        (Method::Get | Method::Cancel, [task]) => match (method, task.rsplit_once(':')) {
            (_, Some((id, "subscribe"))) => (Method::Subscribe, &[("id", id)]),
            (Method::Cancel, Some((id, "cancel"))) => (method, &[("id", id)]),
            (Method::Get, None) => (method, &[("id", task)]),
            _ => {
                return Err(A2aError::new(
                    Kind::UnsupportedOperation,
                    "POST to tasks/ID:cancel or tasks/ID:subscribe",
                ));
            }
        },
        (_, [task]) => (method, &[("taskId", task)]),
        (_, [task, config]) => (method, &[("taskId", task), ("id", config)]),
        _ => (method, &[]),
    };
    params.extend(names.iter().map(|(name, value)| (name.to_string(), Json::of(value))));
    incoming.run(A2aVersion::Current, method, Json::of(&params).as_str()).await
}
