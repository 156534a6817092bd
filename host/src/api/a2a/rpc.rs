//! The JSON-RPC binding. The versions' method names don't overlap, so the name tells which is meant.

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;

use super::incoming::{Incoming, JsonReply};
use super::json::Method;
use crate::api::body::as_text;
use crate::api::error::{Result, json_text};
use crate::api::sse;
use crate::model::text::quoted;
use crate::model::{A2aVersion, Json};
use crate::wire::jsonrpc::{self, INVALID_REQUEST, METHOD_NOT_FOUND, Malformed, Message, RpcError};

const METHODS: [(Method, &str, &str); 11] = [
    (Method::Send, "SendMessage", "message/send"),
    (Method::Stream, "SendStreamingMessage", "message/stream"),
    (Method::Get, "GetTask", "tasks/get"),
    (Method::List, "ListTasks", "tasks/list"),
    (Method::Cancel, "CancelTask", "tasks/cancel"),
    (Method::Subscribe, "SubscribeToTask", "tasks/resubscribe"),
    (Method::SetPush, "CreateTaskPushNotificationConfig", "tasks/pushNotificationConfig/set"),
    (Method::GetPush, "GetTaskPushNotificationConfig", "tasks/pushNotificationConfig/get"),
    (Method::ListPush, "ListTaskPushNotificationConfigs", "tasks/pushNotificationConfig/list"),
    (Method::DeletePush, "DeleteTaskPushNotificationConfig", "tasks/pushNotificationConfig/delete"),
    (Method::ExtendedCard, "GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"),
];

fn error(id: &Json, error: RpcError) -> Response {
    json_text(StatusCode::OK, jsonrpc::error(id, &error))
}

pub async fn post(incoming: Incoming, body: Body) -> Result {
    let request = match jsonrpc::parse(&as_text(&incoming.api.bodies.read(body).await?)?) {
        Ok(Message::Request(request)) => request,
        Ok(Message::Response(id, _)) => {
            return Ok(error(&id, RpcError::new(INVALID_REQUEST, "a request needs a `method`")));
        }
        Err(Malformed(id, why)) => {
            return Ok(match incoming.check_json() {
                Ok(()) => error(&id, why),
                Err(wrong_type) => wrong_type.into_rpc(&id, false),
            });
        }
    };
    let id = request.id.clone().unwrap_or_default();
    let method = &*request.method;
    let Some(&(operation, current, _)) =
        METHODS.iter().find(|(_, current, legacy)| [*current, *legacy].contains(&method))
    else {
        let text = format!("{} is not an A2A method; SendMessage sends a message", quoted(method));
        return Ok(error(&id, RpcError::new(METHOD_NOT_FOUND, text)));
    };
    let version = if method == current { A2aVersion::Current } else { A2aVersion::Legacy };
    Ok(match incoming.run(version, operation, request.params.as_ref().map_or("{}", Json::as_str)).await {
        // A 0.3 client that asked for a stream can read an error only as a stream.
        Err(error) => error.into_rpc(
            &id,
            version == A2aVersion::Legacy && matches!(operation, Method::Stream | Method::Subscribe),
        ),
        Ok(_) if request.id.is_none() => StatusCode::ACCEPTED.into_response(),
        Ok(JsonReply::One(result)) => json_text(StatusCode::OK, jsonrpc::response(&id, Ok(result))),
        Ok(JsonReply::Events(events)) => {
            sse::respond(events.map(move |event| jsonrpc::response(&id, Ok(event))))
        }
    })
}
