//! The JSON-RPC binding. The versions' method names don't overlap, so the name tells which is meant.

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;

use super::operation::{Answer, Asked, Operation};
use crate::api::body::as_text;
use crate::api::error::{Result, json_text};
use crate::api::sse;
use crate::model::text::quoted;
use crate::model::{A2aVersion, Json};
use crate::wire::jsonrpc::{self, INVALID_REQUEST, METHOD_NOT_FOUND, Malformed, Message, RpcError};

const METHODS: [(Operation, &str, &str); 11] = [
    (Operation::Send, "SendMessage", "message/send"),
    (Operation::Stream, "SendStreamingMessage", "message/stream"),
    (Operation::Get, "GetTask", "tasks/get"),
    (Operation::List, "ListTasks", "tasks/list"),
    (Operation::Cancel, "CancelTask", "tasks/cancel"),
    (Operation::Subscribe, "SubscribeToTask", "tasks/resubscribe"),
    (Operation::SetPush, "CreateTaskPushNotificationConfig", "tasks/pushNotificationConfig/set"),
    (Operation::GetPush, "GetTaskPushNotificationConfig", "tasks/pushNotificationConfig/get"),
    (Operation::ListPush, "ListTaskPushNotificationConfigs", "tasks/pushNotificationConfig/list"),
    (Operation::DeletePush, "DeleteTaskPushNotificationConfig", "tasks/pushNotificationConfig/delete"),
    (Operation::ExtendedCard, "GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"),
];

fn error(id: &Json, error: RpcError) -> Response {
    json_text(StatusCode::OK, jsonrpc::error(id, &error))
}

pub async fn post(asked: Asked, body: Body) -> Result {
    let request = match jsonrpc::parse(&as_text(&asked.api.bodies.read(body).await?)?) {
        Ok(Message::Request(request)) => request,
        Ok(Message::Response(id, _)) => {
            return Ok(error(&id, RpcError::new(INVALID_REQUEST, "a request needs a `method`")));
        }
        Err(Malformed(id, why)) => {
            return Ok(asked
                .check_json()
                .map_or_else(|wrong| wrong.into_rpc(&id, false), |()| error(&id, why)));
        }
    };
    let (id, method) = (request.id.clone().unwrap_or_default(), &*request.method);
    let Some(&(operation, current, _)) =
        METHODS.iter().find(|(_, current, legacy)| [*current, *legacy].contains(&method))
    else {
        let text = format!("{} is not an A2A method; SendMessage sends a message", quoted(method));
        return Ok(error(&id, RpcError::new(METHOD_NOT_FOUND, text)));
    };
    let version = if method == current { A2aVersion::Current } else { A2aVersion::Legacy };
    Ok(match asked.run(version, operation, request.params.as_ref().map_or("{}", Json::as_str)).await {
        // Clients of 0.3 read nothing but a stream where they asked for one.
        Err(error) => error.into_rpc(
            &id,
            version == A2aVersion::Legacy && matches!(operation, Operation::Stream | Operation::Subscribe),
        ),
        Ok(_) if request.id.is_none() => StatusCode::ACCEPTED.into_response(),
        Ok(Answer::One(result)) => json_text(StatusCode::OK, jsonrpc::response(&id, Ok(result))),
        Ok(Answer::Many(events)) => sse::respond(events.map(move |event| jsonrpc::response(&id, Ok(event)))),
    })
}
