//! The HTTP+JSON binding. A request's path, query and body together make the operation's params.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::extract::Query;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::Response;
use futures_util::StreamExt;

use super::error::{A2aError, Kind, Result};
use super::operation::{Answer, Asked, Operation};
use crate::api::body::as_text;
use crate::api::error::{Refusal, json_text};
use crate::api::routes::Route;
use crate::api::sse;
use crate::model::{A2aVersion, Json};
use crate::wire::{a2a, read_object};

pub fn routes() -> Vec<Route> {
    const CONFIGS: &str = "/agents/{agent}/tasks/{id}/pushNotificationConfigs";
    const CONFIG: &str = "/agents/{agent}/tasks/{id}/pushNotificationConfigs/{config}";
    let routes = [
        (Method::POST, "/agents/{agent}/message:send", Operation::Send),
        (Method::POST, "/agents/{agent}/message:stream", Operation::Stream),
        (Method::GET, "/agents/{agent}/tasks", Operation::List),
        // With `:cancel` or `:subscribe` after the id, these two are those operations.
        (Method::GET, "/agents/{agent}/tasks/{id}", Operation::Get),
        (Method::POST, "/agents/{agent}/tasks/{id}", Operation::Cancel),
        (Method::POST, CONFIGS, Operation::SetPush),
        (Method::GET, CONFIGS, Operation::ListPush),
        (Method::GET, CONFIG, Operation::GetPush),
        (Method::DELETE, CONFIG, Operation::DeletePush),
        (Method::GET, "/agents/{agent}/extendedAgentCard", Operation::ExtendedCard),
    ];
    let route = |(method, path, operation)| {
        Route::new(method, path, move |asked, body| handle(operation, asked, body))
    };
    routes.into_iter().map(route).collect()
}

async fn handle(operation: Operation, asked: Asked, body: Body) -> Response {
    let mut response = match run(operation, &asked, body).await {
        Ok(Answer::Many(events)) => return sse::respond(events.map(Json::into_string)),
        Ok(Answer::One(result)) => json_text(StatusCode::OK, result.into_string()),
        Err(error) => error.into_http(),
    };
    // Its own media type goes to those who ask for it.
    let knows = |name| {
        asked.headers.get(name).is_some_and(|value| value.as_bytes().starts_with(a2a::MEDIA_TYPE.as_bytes()))
    };
    if knows(header::ACCEPT) {
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(a2a::MEDIA_TYPE));
    }
    response
}

async fn run(operation: Operation, asked: &Asked, body: Body) -> Result<Answer> {
    let body = asked.api.bodies.read(body).await?;
    let body = as_text(&body)?;
    if matches!(operation, Operation::Send | Operation::Stream) {
        asked.check_json()?;
        return asked.run(A2aVersion::Current, operation, &body).await;
    }
    let mut params: BTreeMap<String, Json> =
        if body.trim().is_empty() { BTreeMap::new() } else { read_object(&body)? };
    let query: Vec<(String, String)> = Query::try_from_uri(&asked.uri).map_err(Refusal::from)?.0;
    params.extend(
        query
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (name, Json::of(&value))),
    );
    params.remove("task_id");
    let (operation, names): (_, &[_]) = match (operation, &asked.path[1..]) {
        (Operation::Get | Operation::Cancel, [task]) => match (operation, task.rsplit_once(':')) {
            (_, Some((id, "subscribe"))) => (Operation::Subscribe, &[("id", id)]),
            (Operation::Cancel, Some((id, "cancel"))) => (operation, &[("id", id)]),
            (Operation::Get, None) => (operation, &[("id", task)]),
            _ => {
                return Err(A2aError::new(
                    Kind::UnsupportedOperation,
                    "POST to tasks/ID:cancel or tasks/ID:subscribe",
                ));
            }
        },
        (_, [task]) => (operation, &[("taskId", task)]),
        (_, [task, config]) => (operation, &[("taskId", task), ("id", config)]),
        _ => (operation, &[]),
    };
    params.extend(names.iter().map(|(name, value)| (name.to_string(), Json::of(value))));
    asked.run(A2aVersion::Current, operation, Json::of(&params).as_str()).await
}
