//! One HTTP request and its response, as the journal has them: a start, a head, the body's chunks, and
//! an end. A replay is given what was recorded, and the request is sent again only for what is missing.

use std::future::{pending, ready};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, stream};
use reqwest::{Method, Request, Response};
use tokio::sync::OwnedRwLockReadGuard;
use tokio::time::{Instant, timeout_at};

use super::model_server::{self, ModelReply};
use super::read_ahead::read_ahead;
use super::recorder::{Call, MAX_SHOWN, OpenCall, not_replayable};
use super::{Interruption, TurnContext};
use crate::config::Span;
use crate::model::{Blob, CallKind, Digest, ErrorCode, Failure, JournalEntry, ResponseHead};
use crate::outbound::OutboundError;
use crate::tasks::connections::Connection;
use crate::turn::{CallError, CallNumber, CallResult, HttpResponse, is_for_models};

struct Exchange {
    context: Arc<TurnContext>,
    open: OpenCall,
    /// Until it is sent.
    request: Option<Request>,
    response: Option<Source>,
    connection: Option<Connection>,
    /// Keeps the turn from pausing.
    in_flight: Option<OwnedRwLockReadGuard<()>>,
    deadline: Instant,
    /// What was recorded of a body whose end was not.
    replayed: Vec<u8>,
    status: u16,
    size: usize,
    has_ended: bool,
}

enum Source {
    Web(Response),
    Model(Box<ModelReply>),
}

pub async fn exchange(
    context: Arc<TurnContext>,
    number: CallNumber,
    request: Request,
    first_byte: Option<Duration>,
) -> CallResult<HttpResponse> {
    if is_for_models(&request) {
        let call = model_server::describe(&request);
        let response = replay_or_send(context, number, call, request, None).await;
        return Ok(response.unwrap_or_else(model_server::refusal));
    }
    replay_or_send(context, number, describe(&request), request, first_byte).await
}

async fn replay_or_send(
    context: Arc<TurnContext>,
    CallNumber(number): CallNumber,
    call: Call,
    request: Request,
    first_byte: Option<Duration>,
) -> CallResult<HttpResponse> {
    let recorded = context.recorded_call(number, &call).await;
    let open = OpenCall::new(number, call, recorded.as_ref().map(|recorded| &recorded.start));
    let (head, body, end) = match recorded {
        Some(recorded) => (recorded.head, recorded.body, recorded.result.map(|result| result.map(drop))),
        None => Default::default(),
    };
    let exchange = |status, replayed| Exchange {
        context,
        open,
        request: Some(request),
        response: None,
        connection: None,
        in_flight: None,
        deadline: Instant::now(),
        replayed,
        status,
        size: 0,
        has_ended: false,
    };
    let (head, rest) = match (head, end) {
        (None, Some(Err(error))) => return Err(error),
        (None, _) => return exchange(0, Vec::new()).receive(first_byte).await,
        (Some(head), Some(end)) => (head, stream::iter(end.err().map(Err)).boxed()),
        (Some(head), None) => {
            let exchange = exchange(head.status, body.iter().flatten().copied().collect());
            // Only if the agent reads that far, since it may have dropped the response before.
            (head, stream::once(ready(exchange)).flat_map(Exchange::into_body).boxed())
        }
    };
    Ok(HttpResponse { head, body: stream::iter(body).map(Ok).chain(rest).boxed() })
}

/// It has none of the gateway's secrets, which are added later. No header is shown.
fn describe(request: &Request) -> Call {
    let body = request.body().and_then(|body| body.as_bytes()).unwrap_or_default();
    let headers: Vec<_> =
        request.headers().iter().map(|(name, value)| (name.as_str(), value.as_bytes())).collect();
    let mut shown = request.url().clone();
    // These fail only for a URL that has no credentials.
    let _ = shown.set_username("");
    let _ = shown.set_password(None);
    let target = format!("{} {shown}", request.method());
    let call = Call::new(CallKind::Http, &target, &(request.url().as_str(), headers, Digest::of(body)));
    if body.is_empty() {
        return call;
    }
    call.showing(&String::from_utf8_lossy(&body[..body.len().min(2 * MAX_SHOWN)]))
}

fn head_of(response: &Response) -> ResponseHead {
    let headers = response.headers().iter();
    let headers =
        headers.map(|(name, value)| (name.to_string(), Blob(Bytes::copy_from_slice(value.as_bytes()))));
    ResponseHead { status: response.status().as_u16(), headers: headers.collect() }
}

impl Exchange {
    async fn receive(mut self, first_byte: Option<Duration>) -> CallResult<HttpResponse> {
        let head = match self.send(first_byte).await {
            Ok(head) => head,
            Err(error) => return self.finish(Err(error.clone())).await.and(Err(error)),
        };
        self.context.add(JournalEntry::Head { call: self.open.number, head: head.clone() });
        self.context.save_soon();
        Ok(HttpResponse { head, body: self.into_body() })
    }

    fn into_body(self) -> BoxStream<'static, CallResult<Bytes>> {
        let context = self.context.clone();
        let chunks = stream::try_unfold(self, |mut exchange| async move {
            Ok(exchange.next_chunk().await?.map(|chunk| (chunk, exchange)))
        });
        read_ahead(context, chunks.boxed())
    }

    /// Ends the turn instead if the request may have arrived already, and isn't safe to send twice.
    async fn send(&mut self, first_byte: Option<Duration>) -> CallResult<ResponseHead> {
        let Some(request) = self.request.take() else { return pending().await };
        self.context.until_caught_up().await;
        self.in_flight = Some(self.context.requests_in_flight.clone().read_owned().await);
        if is_for_models(&request) {
            self.take_connection().await;
            let (head, reply) = Box::pin(self.context.forward_to_model(&mut self.open, request)).await?;
            self.response = Some(Source::Model(reply.into()));
            return Ok(head);
        }
        if self.open.is_repeat && !self.is_safe_to_repeat(&request) {
            let text = format!(
                "a {} request was in flight when the turn stopped, and may have arrived; with an \
                 Idempotency-Key header, or `idempotent = true` in the agent's settings, it is sent again",
                request.method()
            );
            return self.fail_turn(Failure::new(ErrorCode::Interrupted, text)).await;
        }
        let limit = self.timeout().0;
        let now = Instant::now();
        self.deadline = now + limit;
        let head_deadline = now + first_byte.map_or(limit, |wanted| wanted.min(limit));
        let sending = async {
            self.take_connection().await;
            self.context.send_request(&mut self.open, request).await
        };
        let sent = timeout_at(head_deadline, sending).await;
        let response = sent.unwrap_or_else(|_| Err(OutboundError::TooSlow(self.timeout()).into()))?;
        let head = head_of(&response);
        self.response = Some(Source::Web(response));
        Ok(head)
    }

    async fn take_connection(&mut self) {
        self.connection = Some(self.context.tasks.connections.take(&self.context.agent).await);
    }

    fn is_safe_to_repeat(&self, request: &Request) -> bool {
        [Method::GET, Method::HEAD].contains(request.method())
            || request.headers().get("idempotency-key").is_some_and(|key| !key.is_empty())
            || self.context.agent.settings().idempotent
            // An event is delivered at least once. To fail its task would repeat more than this.
            || self.context.task.record().delivers_event()
    }

    async fn next_chunk(&mut self) -> CallResult<Option<Bytes>> {
        if self.has_ended {
            return Ok(None);
        }
        let received = match self.response {
            Some(_) => self.receive_chunk().await,
            None => Box::pin(self.receive_rest()).await,
        };
        match received {
            Ok(Some(chunk)) => {
                self.context.add(JournalEntry::Body { call: self.open.number, bytes: Blob(chunk.clone()) });
                // A model's client may stop reading at the last chunk.
                if matches!(&self.response, Some(Source::Model(reply)) if reply.is_whole()) {
                    self.finish(Ok(())).await?;
                }
                Ok(Some(chunk))
            }
            end => self.finish(end.map(drop)).await.map(|()| None),
        }
    }

    async fn receive_chunk(&mut self) -> CallResult<Option<Bytes>> {
        let response = match &mut self.response {
            None => return Ok(None),
            Some(Source::Model(reply)) => return reply.next_chunk().await,
            Some(Source::Web(response)) => response,
        };
        let Ok(chunk) = timeout_at(self.deadline, response.chunk()).await else {
            return Err(OutboundError::TooSlow(self.timeout()).into());
        };
        // A copy, or the journal would keep all of the connection's buffer in memory.
        let chunk = chunk.map_err(OutboundError::from)?.map(|chunk| Bytes::copy_from_slice(&chunk));
        self.size += chunk.as_ref().map_or(0, Bytes::len);
        let limit = self.context.agent.settings().limits.http_size;
        if self.size > limit.0 {
            return Err(OutboundError::TooLarge(limit).into());
        }
        Ok(chunk)
    }

    /// For a body that was cut short: asks again, and gives the first chunk past what the agent has read.
    async fn receive_rest(&mut self) -> CallResult<Option<Bytes>> {
        let has_same_status = self.send(None).await?.status == self.status;
        let mut again = Vec::new();
        while again.len() <= self.replayed.len()
            && let Some(chunk) = self.receive_chunk().await?
        {
            again.extend_from_slice(&chunk);
        }
        let Some(rest) = again.strip_prefix(&*std::mem::take(&mut self.replayed)).filter(|_| has_same_status)
        else {
            return self.fail_turn(not_replayable("a response that it had begun to read has changed")).await;
        };
        Ok((!rest.is_empty()).then(|| Bytes::copy_from_slice(rest)))
    }

    async fn finish(&mut self, end: Result<(), CallError>) -> CallResult<()> {
        self.has_ended = true;
        if let Some(Source::Model(reply)) = self.response.take() {
            let (message, usage, counting) = reply.close();
            self.context.finish(&mut self.open, &end.clone().map(|()| message), Some(usage));
            // So that the next call is held to the limits.
            counting.await;
        } else {
            self.context.finish(&mut self.open, &end, None);
        }
        end
    }

    async fn fail_turn<T>(&mut self, failure: Failure) -> T {
        self.context.interrupt(Interruption::Failed(failure));
        pending().await
    }

    fn timeout(&self) -> Span {
        self.context.agent.settings().limits.http_timeout
    }
}
