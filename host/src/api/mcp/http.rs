//! The Streamable HTTP transport.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::{mpsc, oneshot};

use super::batch;
use super::fault::{self, Fault};
use super::headers::{self, SESSION};
use super::operation::KINDS;
use super::server::{LEGACY, Server};
use crate::api::body::as_text;
use crate::api::error::{HttpError, Result, json_text};
use crate::api::query::{accepts_sse, path_names};
use crate::api::routes::Sender;
use crate::api::{Api, sse};
use crate::model::{Json, TaskId};
use crate::wire::jsonrpc::{self, Malformed, Message};

impl FromRequestParts<Arc<Api>> for Server {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self> {
        let Sender(caller) = Sender::from_request_parts(parts, api).await?;
        let agent = path_names(parts).await?.pop();
        if let Some(agent) = &agent {
            api.gateway.describe(&caller, agent).await.map_err(HttpError::of_path)?;
        }
        let headers = Some(std::mem::take(&mut parts.headers).into());
        Ok(Self { agent, headers, ..Self::new(api.gateway.clone(), caller) })
    }
}

struct Answered {
    id: Json,
    outcome: fault::Result<Json>,
}

impl Answered {
    fn text(&self) -> String {
        jsonrpc::response(&self.id, self.outcome.as_ref().map_err(|fault| &fault.error))
    }

    fn respond(self) -> Response {
        let status = self.outcome.as_ref().map_or_else(|fault| fault.status, |_| StatusCode::OK);
        HttpError::new(status, "").with_body(self.text())
    }
}

pub async fn post(State(api): State<Arc<Api>>, server: Server, body: Body) -> Result {
    let message = {
        let body = api.bodies.read(body).await?;
        let text = as_text(&body)?;
        if batch::is_batch(&text) {
            let members = batch::members(&text, api.max_batch);
            return Ok(Box::pin(post_batch(api, server, members)).await);
        }
        jsonrpc::parse(&text)
    };
    let request = match message {
        Err(malformed) => return Ok(refuse(malformed)),
        Ok(Message::Request(request)) if request.id.is_some() => request,
        Ok(other) => {
            if let Some(id) = super::stdio::cancelled_request(&other) {
                server.cancel_request(&id);
            }
            return Ok(StatusCode::ACCEPTED.into_response());
        }
    };
    let session = (request.method == "initialize").then(|| [(SESSION, TaskId::generate().to_string())]);
    let streams = server.headers.as_deref().is_some_and(accepts_sse);
    let answer = move |updates| async move {
        let outcome = Server { updates, ..server }.answer(&request).await;
        Answered { id: request.id.unwrap_or_default(), outcome }
    };
    let response = if streams {
        sse::respond_as_needed(|updates| answer(Some(updates)), Answered::respond, |it| Some(it.text())).await
    } else {
        answer(None).await.respond()
    };
    Ok((session, response).into_response())
}

fn refuse(Malformed(id, error): Malformed) -> Response {
    Answered { id, outcome: Err(Fault::bad_request(error)) }.respond()
}

type Parsed = std::result::Result<Message, Malformed>;

async fn post_batch(
    api: Arc<Api>,
    server: Server,
    members: std::result::Result<Vec<Parsed>, Malformed>,
) -> Response {
    let all = server.headers.clone().unwrap_or_default();
    if headers::text(&all, headers::VERSION).is_some_and(|version| !batch::VERSIONS.contains(&version)) {
        let why = "this version of MCP has no batches; send each request by itself";
        return refuse(Malformed::without_id(jsonrpc::INVALID_REQUEST, why));
    }
    let members = match members {
        Ok(members) => members,
        Err(malformed) => return refuse(malformed),
    };
    let respond = |reply: Option<String>| match reply {
        Some(text) => json_text(StatusCode::OK, text),
        None => StatusCode::ACCEPTED.into_response(),
    };
    if !accepts_sse(&all) {
        return respond(answer_batch(api, server, members).await);
    }
    let answer = |updates| answer_batch(api, Server { updates: Some(updates), ..server }, members);
    sse::respond_as_needed(answer, respond, |reply| reply).await
}

async fn answer_batch(api: Arc<Api>, server: Server, members: Vec<Parsed>) -> Option<String> {
    // References, so that each member's `async move` block can copy them.
    let api = &api;
    let server = &server;
    let budget = &batch::Budget::default();
    let answer = |(index, member): (usize, Parsed)| async move {
        let request = match member {
            Err(Malformed(id, error)) => return Some(jsonrpc::error(&id, &error)),
            Ok(Message::Request(request)) if request.id.is_some() => request,
            Ok(other) => {
                if let Some(id) = super::stdio::cancelled_request(&other) {
                    server.cancel_request(&id);
                }
                return None;
            }
        };
        let id = request.id.clone().unwrap_or_default();
        // Each member counts against the rate limit. The first was counted with the HTTP request.
        if let Some(all) = server.headers.as_ref().filter(|_| index > 0)
            && let Err(refused) = api.auth.identify(all).await
        {
            return Some(jsonrpc::error(
                &id,
                &jsonrpc::RpcError::new(jsonrpc::INTERNAL_ERROR, refused.to_string()),
            ));
        }
        let response = Answered { id: id.clone(), outcome: server.answer(&request).await }.text();
        Some(budget.admit(&id, response))
    };
    let responses = join_all(members.into_iter().enumerate().map(answer)).await;
    batch::reply(&responses.into_iter().flatten().collect::<Vec<_>>())
}

/// The notification stream for an older client. It is not a session: no state outlives it.
pub async fn get(server: Server) -> Response {
    let wants_notifications = server.headers.as_deref().is_some_and(|all| {
        accepts_sse(all)
            && headers::text(all, headers::VERSION).is_none_or(|version| LEGACY.contains(&version))
    });
    if !wants_notifications {
        let refusal =
            HttpError::new(StatusCode::METHOD_NOT_ALLOWED, "this is an MCP endpoint; POST JSON-RPC to it");
        return ([(header::ALLOW, "POST")], refusal).into_response();
    }
    let (updates, mut sent) = mpsc::channel(KINDS.len());
    let (open, opened) = oneshot::channel();
    let server = Server { updates: Some(updates), ..server };
    let mut notifying =
        async move { server.notify_list_changes(&KINDS, None, async { open.send(()).unwrap_or(()) }).await }
            .boxed();
    tokio::select! {
        _ = opened => sse::respond(stream::poll_fn(move |cx| sent.poll_recv(cx)).take_until(notifying)),
        () = &mut notifying => StatusCode::SERVICE_UNAVAILABLE.into_response(),
    }
}
