//! `skep:agent/calls`. Each call runs on a task of its own. Which of them had news first is recorded, and a
//! replay waits for that one.

use std::collections::BTreeMap;
use std::future::{poll_fn, ready};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::task::AbortOnDropHandle;

use super::http::headers_as_text;
use super::{Answer, answer, host_error};
use crate::model::Reading;
use crate::sandbox::bindings::calls::{Event, Head, Host, Request};
use crate::sandbox::guest::Guest;
use crate::turn::{CallError, CallNumber, CallResult, Context, HttpResponse};

const MAX_OPEN: usize = 1000;

type Events = BoxStream<'static, Event>;

/// The calls whose last event the guest has yet to see, by number. To drop one is to cancel it.
#[derive(Default)]
pub struct Calls(BTreeMap<u32, Events>);

impl Calls {
    /// Gives the index of the first of `calls` to have an event.
    async fn first_event(&mut self, calls: &[u32]) -> (usize, Event) {
        poll_fn(|cx| {
            for (index, call) in calls.iter().enumerate() {
                let polled = self.0.get_mut(call).map_or(Poll::Ready(None), |it| it.poll_next_unpin(cx));
                let Poll::Ready(event) = polled else { continue };
                let event = event.unwrap_or_else(|| failed(CallError::NotFound("that call is over".into())));
                if !matches!(event, Event::Head(_) | Event::Chunk(_)) {
                    self.0.remove(call);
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
        work: impl FnOnce(Arc<dyn Context>, CallNumber, Option<OwnedSemaphorePermit>) -> Work + Send + 'static,
    ) -> CallResult<u32>
    where
        Work: Future<Output = CallResult<Events>> + Send,
    {
        let context = self.context()?;
        if self.calls.0.len() >= MAX_OPEN {
            let text = format!("{MAX_OPEN} calls are open already; wait for some, or cancel them");
            return Err(CallError::OverLimit(text));
        }
        let number = context.next_call();
        let permits = self.profile.calls.clone();
        // A replay needs no connection, and must not wait for the calls that wait for it.
        let needs_permit = !context.is_replaying();
        let running = AbortOnDropHandle::new(tokio::spawn(async move {
            let mut lease = context.lease();
            lease.charge(size).map_err(|failure| CallError::Failed(failure.text))?;
            let permit = if needs_permit { permits.acquire_owned().await.ok() } else { None };
            work(context, number, permit).await
        }));
        let events = running.map(|joined| {
            let started = joined.unwrap_or_else(|error| Err(CallError::Failed(error.to_string())));
            started.unwrap_or_else(|error| stream::once(ready(failed(error))).boxed())
        });
        self.calls.0.insert(number.0, events.flatten_stream().boxed());
        Ok(number.0)
    }
}

fn events_of(HttpResponse { head, body }: HttpResponse, permit: Option<OwnedSemaphorePermit>) -> Events {
    let head = Event::Head(Head { status: head.status, headers: headers_as_text(head.headers) });
    let chunks = body.map(move |chunk| {
        // It is held until the body has been read.
        let _permit = &permit;
        chunk.map_or_else(failed, |bytes| Event::Chunk(bytes.into()))
    });
    stream::once(ready(head)).chain(chunks).chain(stream::once(ready(Event::End))).boxed()
}

impl Host for Guest {
    async fn send(&mut self, request: Request) -> Answer<u32> {
        let size = request.body.len();
        answer(self.parse_request(request).and_then(|request| {
            self.start_call(size, |context, number, permit| async move {
                Ok(events_of(context.http(number, request, None).await?, permit))
            })
        }))
    }

    async fn chat(&mut self, model: String, request: String) -> Answer<u32> {
        answer(self.start_call(request.len(), |context, number, permit| async move {
            let message = context.chat_beside(number, &model, request).await?;
            drop(permit);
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
        self.calls.0.remove(&call);
        Ok(())
    }
}
