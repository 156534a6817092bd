//! The gRPC binding. A request's `tenant` names the agent.

mod cost;
mod read;
mod service;
mod value;
mod write;

use std::sync::Arc;

use a2a_pb::proto::a2a_service_server::A2aServiceServer;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, header};
use axum::response::Response;
use tower::ServiceExt;

use self::service::Call;
use super::error::A2aError;
use crate::api::Api;
use crate::api::error::{HttpError, Result};
use crate::api::routes::{Route, Sender};

/// What the paths of the service's methods begin with.
pub const PREFIX: &str = "/lf.a2a.v1.A2AService/";
/// The first byte of a gRPC message that is not compressed.
const UNCOMPRESSED: u8 = 0;

pub fn route() -> Route {
    Route::new(Method::POST, "/lf.a2a.v1.A2AService/{method}", post)
}

pub fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(header::CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"))
}

async fn post(State(api): State<Arc<Api>>, Sender(caller): Sender, request: Request) -> Result {
    let (mut head, body) = request.into_parts();
    if !is_grpc(&head.headers) {
        return Err(HttpError::invalid("this route speaks gRPC; send JSON to /agents/NAME/ instead"));
    }
    // Read here, so that the limits on size, transfer rate and memory are those of every other protocol.
    let body = api.bodies.read(body).await?;
    // A compressed message needs no check, since tonic refuses it without decoding it.
    if body.first() == Some(&UNCOMPRESSED) {
        cost::check(head.uri.path().trim_start_matches(PREFIX), &body).map_err(HttpError::invalid)?;
    }
    let limit = api.bodies.limit.0;
    let call = Call { api, caller, headers: std::mem::take(&mut head.headers), uri: head.uri.clone() };
    // The headers have moved to `call`, but tonic needs this one to refuse an unsupported compression.
    if let Some(encoding) = call.headers.get("grpc-encoding") {
        head.headers.insert("grpc-encoding", encoding.clone());
    }
    let server = A2aServiceServer::new(call).max_decoding_message_size(limit);
    let Ok(response) = server.oneshot(Request::from_parts(head, Body::from(body))).await;
    Ok(response.map(Body::new))
}

/// Turns an HTTP error from before the service ran, such as an unknown key, into a gRPC status.
pub fn with_status(mut response: Response) -> Response {
    match response.extensions_mut().remove::<HttpError>() {
        Some(refusal) => A2aError::from(refusal).into_grpc().into_http(),
        None => response,
    }
}

/// The trailers that end a stream with a refusal.
pub fn trailers(refusal: HttpError) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    // Without a status, the client still sees that the stream was cut short.
    let _ = A2aError::from(refusal).into_grpc().add_header(&mut trailers);
    trailers
}
