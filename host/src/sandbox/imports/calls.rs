//! `skep:agent/calls`. Each call runs on a task of its own. Which of them had an event first is recorded,
//! and a replay waits for that one.

use std::collections::{BTreeMap, BTreeSet};
use std::future::{poll_fn, ready};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use tokio::task::unconstrained;
use tokio_util::task::AbortOnDropHandle;

use super::http::headers_as_text;
use super::{Answer, answer, host_error};
use crate::model::Reading;
use crate::sandbox::bindings::calls::{Event, Head, Host, Request};
use crate::sandbox::guest::Guest;
use crate::turn::{CallError, CallNumber, CallResult, Context, HttpResponse, is_for_models};

const MAX_OPEN: usize = 1000;

type Events = BoxStream<'static, Event>;

#[derive(Default)]
pub struct Calls {
    /// Those whose last event the guest has yet to see, by number. To drop one is to cancel it.
    open: BTreeMap<u32, Events>,
    /// The requests among them that change something, and have had no event.
    undelivered: BTreeSet<u32>,
}

impl Calls {
    /// Gives the index of the first of `calls` to have an event.
    async fn first_event(&mut self, calls: &[u32]) -> (usize, Event) {
        poll_fn(|cx| {
            for (index, call) in calls.iter().enumerate() {
                let polled = self.open.get_mut(call).map_or(Poll::Ready(None), |it| it.poll_next_unpin(cx));
                let Poll::Ready(event) = polled else { continue };
                self.undelivered.remove(call);
                let event = event.unwrap_or_else(|| failed(CallError::NotFound("that call is over".into())));
                if !matches!(event, Event::Head(_) | Event::Chunk(_)) {
                    self.open.remove(call);
                }
                return Poll::Ready((index, event));
            }
            Poll::Pending
        })
        .await
    }
}

fn failed(error: CallError) -> Event {
    Event::Failed(host_error(error))
}

impl Guest {
    /// `size` is that of the request, which is kept in memory until `work` ends.
    fn start_call<Work>(
        &mut self,
        size: usize,
        work: impl FnOnce(Arc<dyn Context>, CallNumber) -> Work + Send + 'static,
    ) -> CallResult<u32>
    where
        Work: Future<Output = CallResult<Events>> + Send + 'static,
    {
        let context = self.context()?;
        if self.calls.open.len() >= MAX_OPEN {
            let text = format!("{MAX_OPEN} calls are open already; wait for some, or cancel them");
            return Err(CallError::OverLimit(text));
        }
        let number = context.next_call();
        let mut starting = Box::pin(async move {
            let mut lease = context.lease();
            lease.charge(size).map_err(|failure| CallError::Failed(failure.text))?;
            work(context, number).await
        });
        // Its first step is taken here, so that a pause which the guest makes next has to wait for it.
        let started = match unconstrained(&mut starting).now_or_never() {
            Some(started) => ready(Ok(started)).left_future(),
            None => AbortOnDropHandle::new(tokio::spawn(starting)).right_future(),
        };
        let events = started.map(|joined| {
            let started = joined.unwrap_or_else(|error| Err(CallError::Failed(error.to_string())));
            started.unwrap_or_else(|error| stream::once(ready(failed(error))).boxed())
        });
        self.calls.open.insert(number.0, events.flatten_stream().boxed());
        Ok(number.0)
    }

    fn start_request(&mut self, request: Request) -> CallResult<u32> {
        let size = request.body.len();
        let request = self.parse_request(request)?;
        let changes_something = !request.method().is_safe() && !is_for_models(&request);
        let call = self.start_call(size, |context, number| async move {
            context.http(number, request, None).await.map(events_of)
        })?;
        if changes_something {
            self.calls.undelivered.insert(call);
        }
        Ok(call)
    }

    /// For a guest that has returned. Its author may never have meant to wait for a POST, but meant it to
    /// be sent.
    pub async fn deliver_requests(&mut self) {
        // No request is sent during a replay, so there would be no end to the wait.
        if self.calls.undelivered.is_empty() || self.context().is_ok_and(|context| context.is_replaying()) {
            return;
        }
        while let Some(call) = self.calls.undelivered.pop_first() {
            self.calls.first_event(&[call]).await;
        }
    }
}

fn events_of(HttpResponse { head, body }: HttpResponse) -> Events {
    let head = Event::Head(Head { status: head.status, headers: headers_as_text(head.headers) });
    let chunks = body.map(|chunk| chunk.map_or_else(failed, |bytes| Event::Chunk(bytes.into())));
    stream::once(ready(head)).chain(chunks).chain(stream::once(ready(Event::End))).boxed()
}

impl Host for Guest {
    async fn send(&mut self, request: Request) -> Answer<u32> {
        answer(self.start_request(request))
    }

    async fn chat(&mut self, model: String, request: String) -> Answer<u32> {
        answer(self.start_call(request.len(), |context, number| async move {
            let message = context.chat_beside(number, &model, request).await?;
            Ok(stream::once(ready(Event::Reply(message))).boxed())
        }))
    }

    async fn next(
        &mut self,
        calls: Vec<u32>,
        timeout: Option<u64>,
    ) -> wasmtime::Result<Option<(u32, Event)>> {
        let Ok(context) = self.context() else { return Ok(None) };
        if calls.is_empty() && timeout.is_none() {
            return Ok(None);
        }
        let left = timeout.map_or(Duration::MAX, |span| self.time_left_of(span));
        if let Some(recorded) = self.recorded_ready() {
            let Some(&call) = recorded.first().and_then(|index| calls.get(*index as usize)) else {
                return Ok(None);
            };
            return Ok(Some((call, self.calls.first_event(&[call]).await.1)));
        }
        if context.is_replaying() {
            context.diverge();
        }
        let first = if left.is_zero() {
            // A guest that looks without waiting must still let its calls make progress.
            tokio::task::yield_now().await;
            self.calls.first_event(&calls).now_or_never()
        } else {
            tokio::time::timeout(left, self.calls.first_event(&calls)).await.ok()
        };
        self.record(Reading::Ready(first.iter().map(|(index, _)| *index as u32).collect()));
        Ok(first.map(|(index, event)| (calls[index], event)))
    }

    async fn cancel(&mut self, call: u32) -> wasmtime::Result<()> {
        self.calls.open.remove(&call);
        self.calls.undelivered.remove(&call);
        Ok(())
    }
}
