//! A `wasi:http` server. The task is the body of `POST /`, and the response's body is the result.

use std::pin::pin;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::FutureExt;
use http_body_util::{BodyExt, Full};
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use hyper::{Request, Response};
use tokio::sync::oneshot;
use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};
use wasmtime_wasi_http::p2::bindings::ProxyIndices;
use wasmtime_wasi_http::p2::bindings::http::types::{ErrorCode as HttpError, Scheme};
use wasmtime_wasi_http::{WasiBody, WasiHttpView};

use super::{Ending, Input, Output, Shape, input, plain_card};
use crate::model::{ErrorCode, Failure, Outcome, Part, text};
use crate::sandbox::bindings::types::AgentCard;
use crate::sandbox::guest::Guest;

/// How much of a refusal's body its task's error quotes.
const MAX_QUOTED: usize = 2000;

type Answer = Result<Response<WasiBody>, HttpError>;

pub struct Server(ProxyIndices);

impl Server {
    pub fn new(pre: &InstancePre<Guest>) -> wasmtime::Result<Self> {
        ProxyIndices::new(pre).map(Self)
    }
}

#[async_trait]
impl Shape for Server {
    fn name(&self) -> &'static str {
        "wasi:http server"
    }

    async fn card(&self, _: &mut Store<Guest>, _: Instance) -> wasmtime::Result<AgentCard> {
        Ok(plain_card("A web service that is sent the message, and answers it"))
    }

    async fn run(&self, store: &mut Store<Guest>, instance: Instance, input: Input<'_>) -> Ending {
        let server = self.0.load(&mut *store, &instance)?;
        let guest = store.data_mut();
        let context = guest.context().map_err(|error| failed(error.text()))?;
        let output = Output::new(context, guest.profile.settings.limits.output);
        let (sender, answer) = oneshot::channel();
        let request = guest.http().new_incoming_request(Scheme::Http, request_for(input.parts())?)?;
        let response = guest.http().new_response_outparam(sender)?;

        // The guest waits while its body is not read, so the two run together.
        let mut serving = pin!(server.wasi_http_incoming_handler().call_handle(store, request, response));
        let mut reading = pin!(read(answer, output));
        tokio::select! {
            biased;
            served = &mut serving => {
                served?;
                // All that the guest has written is ready, and no more will come.
                let rest = tokio::task::unconstrained(reading).now_or_never();
                Ok(rest.unwrap_or_else(|| Err(failed("the agent returned before it had finished its response"))))
            }
            result = &mut reading => match result {
                Err(failure) if failure.code != ErrorCode::AgentError => Err(failure.into()),
                // It may have more to do after its response.
                result => serving.await.map(|()| result),
            },
        }
    }
}

fn failed(text: impl Into<String>) -> Failure {
    Failure::new(ErrorCode::AgentError, text.into())
}

fn request_for(parts: &[Part]) -> wasmtime::Result<Request<WasiBody>> {
    let body = input::bytes_of(parts);
    let media_type = HeaderValue::from_str(input::media_type_of(parts))
        .map_err(|_| Failure::new(ErrorCode::Rejected, "the message's media type must be one line"))?;
    let head = Request::post("http://localhost/")
        .header(CONTENT_TYPE, media_type)
        .header(CONTENT_LENGTH, body.len());
    Ok(head.body(Full::new(body).map_err(|never| match never {}).boxed_unsync())?)
}

async fn read(answer: oneshot::Receiver<Answer>, mut output: Output) -> Result<Outcome, Failure> {
    let answer = answer.await.map_err(|_| failed("the agent gave no response"))?;
    let response = answer.map_err(|error| failed(format!("the agent answered with an error: {error}")))?;
    let (head, mut body) = response.into_parts();
    if !head.status.is_success() {
        let mut start = Vec::new();
        // All of it is read, so that the guest's writes don't fail.
        while let Some(chunk) = next_chunk(&mut body).await? {
            if start.len() <= MAX_QUOTED {
                start.extend_from_slice(&chunk);
            }
        }
        let said = String::from_utf8_lossy(&start);
        let text = format!("the agent answered {}: {}", head.status, text::shorten(said.trim(), MAX_QUOTED));
        return Err(failed(text.trim_end_matches(": ")));
    }
    while let Some(chunk) = next_chunk(&mut body).await? {
        output.write(&chunk)?;
    }
    output.finish(head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()))
}

async fn next_chunk(body: &mut WasiBody) -> Result<Option<Bytes>, Failure> {
    let frame = body.frame().await.transpose().map_err(|_| failed("the agent's response broke off"))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}
