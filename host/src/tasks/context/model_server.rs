//! `http://llm.skep.internal/v1`: the operator's models, as a server with OpenAI's API. No such host
//! exists. A request to it is a model call, with the grants, limits and record of one.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use reqwest::{Method, Request};
use serde_json::json;

use super::TurnContext;
use super::llm::{Candidate, Held, Relay};
use super::meter::Meter;
use super::recorder::{Call, OpenCall};
use crate::model::{Blob, CallKind, Digest, Json, RequestText, ResponseHead, Usage};
use crate::outbound::llm::{Chat, Endpoint, Forwarded};
use crate::outbound::traces::ModelSpan;
use crate::turn::{CallError, CallResult, HttpResponse, MODELS_HOST};

fn body_of(request: &Request) -> String {
    String::from_utf8_lossy(request.body().and_then(|body| body.as_bytes()).unwrap_or_default()).into_owned()
}

fn model_named_in(body: &str) -> String {
    #[derive(serde::Deserialize)]
    struct Named {
        model: String,
    }
    serde_json::from_str(body).map_or_else(|_| "default".into(), |Named { model }| model)
}

pub fn describe(request: &Request) -> Call {
    let body = body_of(request);
    let identity = (request.method().as_str(), request.url().path(), Digest::of(body.as_bytes()));
    let call = Call::new(CallKind::Llm, &model_named_in(&body), &identity);
    Call { request: Some(RequestText::whole(body)), ..call }
}

fn endpoint_of(request: &Request) -> CallResult<Endpoint> {
    let path = request.url().path().trim_end_matches('/').replace("//", "/");
    match path.strip_prefix("/v1/").filter(|_| request.method() == Method::POST) {
        Some("chat/completions") => Ok(Endpoint::Chat),
        Some("embeddings") => Ok(Endpoint::Embeddings),
        _ => Err(CallError::NotFound(format!(
            "{MODELS_HOST} serves only POST /v1/chat/completions and /v1/embeddings; have the client use one of those"
        ))),
    }
}

fn head(status: u16, headers: &[(&str, &'static str)]) -> ResponseHead {
    let header = |&(name, value): &(&str, &'static str)| (name.to_owned(), Blob(value.into()));
    ResponseHead { status, headers: headers.iter().map(header).collect() }
}

/// A failure as a client expects it, so that it shows the reason. The gateway has retried already.
pub fn refusal(error: CallError) -> HttpResponse {
    let (status, code) = match error {
        CallError::Denied(_) => (403, "denied"),
        CallError::NotFound(_) => (404, "not-found"),
        CallError::OverLimit(_) => (429, "over-limit"),
        CallError::TimedOut(_) => (504, "failed"),
        CallError::Failed(_) => (502, "failed"),
    };
    let body = json!({ "error": { "message": error.text(), "type": code, "code": code } }).to_string();
    HttpResponse {
        head: head(status, &[("content-type", "application/json"), ("x-should-retry", "false")]),
        body: stream::iter([Ok(body.into())]).boxed(),
    }
}

/// A reply that has begun.
pub struct ModelReply {
    reply: Forwarded,
    candidate: Candidate,
    held: Held,
    meter: Meter,
    span: ModelSpan,
}

impl TurnContext {
    pub(super) async fn forward_to_model(
        &self,
        open: &mut OpenCall,
        request: Request,
    ) -> CallResult<(ResponseHead, ModelReply)> {
        let endpoint = endpoint_of(&request)?;
        let body = body_of(&request);
        let mut held = Held(self.new_lease());
        let (mut candidate, fields) = self.admit_chat(open, &model_named_in(&body), body, &mut held).await?;
        let stream = endpoint == Endpoint::Chat && fields.get("stream").and_then(Json::read) == Some(true);
        let limit = self.agent.settings().limits.http_size;
        let mut meter = Meter::new(self);
        loop {
            let span = ModelSpan::begin(self.trace(), endpoint.operation());
            let chat = Chat {
                model: &candidate.model,
                endpoint,
                fields: &fields,
                stream,
                limit,
                trace: span.trace(),
            };
            meter.begin_try(&fields);
            let mut relay = Relay::new(&mut held, &mut meter, false);
            let error = match chat.forward(&mut relay).await {
                Ok(reply) => {
                    let head = head(200, &[("content-type", reply.content_type())]);
                    return Ok((head, ModelReply { reply, candidate, held, meter, span }));
                }
                Err(error) => error,
            };
            // Another model's vectors can't be compared with this one's.
            let may_fall_back = relay.may_fall_back && endpoint == Endpoint::Chat;
            span.end(&candidate.model, meter.end_try(error.was_late()), false);
            self.fall_back(&mut candidate, error, may_fall_back)?;
        }
    }
}

impl ModelReply {
    pub async fn next_chunk(&mut self) -> CallResult<Option<Bytes>> {
        let chunk = self.reply.next(&mut Relay::new(&mut self.held, &mut self.meter, false)).await;
        chunk.map_err(|error| self.candidate.explain(error))
    }

    pub fn is_whole(&self) -> bool {
        self.reply.message().is_some()
    }

    /// Gives the reply's message and its tokens, and the work of adding those to the shared counts.
    pub fn close(mut self) -> (Json, Usage, impl Future) {
        self.span.end(&self.candidate.model, self.meter.end_try(true), self.reply.message().is_some());
        let (usage, counting) = self.meter.close();
        (self.reply.message().cloned().unwrap_or_default(), usage, counting)
    }
}
