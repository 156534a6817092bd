//! A task's question, and the wait for its answer.

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::{Driver, Stop};
use crate::error::{self, Error, StoreError};
use crate::model::{Author, ErrorCode, Failure, Message, Part, Step};
use crate::tasks::{Answering, Live, Watch};
use crate::wire::mapping;

/// What a person has sent, and where to tell them that it is stored.
type Offer = (Box<Message>, oneshot::Sender<error::Result<Watch>>);

impl Driver {
    /// With `calls_made`, the turn goes on after the answer. Without, it has ended.
    pub(super) async fn ask(&mut self, question: Vec<Part>, calls_made: Option<u32>) -> Result<(), Stop> {
        let mut asking = match calls_made {
            Some(calls_made) => self.paused(Step::Asked, calls_made),
            None => self.with_output(self.task.record().after(Step::Asked), Vec::new()),
        };
        if calls_made.is_none() {
            asking.work.turn = None;
        }
        asking.work.messages.push(Arc::new(Message::new(Author::Agent, question)));
        // The messages are shared with the record before, but the output is a copy.
        let size = asking.size() + self.task.lock().output_size();
        self.ticket.requeue(None, size);
        Ok(self.settle(asking).await?)
    }

    pub(super) async fn take_answer(&mut self) -> Result<(), Stop> {
        loop {
            let asked_at = self.task.record().summary.updated_at;
            let offered = self.wait_for_person("answer", asked_at).await;
            self.since = Instant::now();
            let (message, reply) = offered?;
            let mut answered = self.task.record().after(Step::Answered);
            answered.work.messages.push(message.into());
            let services = &self.tasks.services;
            let stored = self.task.try_commit(&*services.store, answered).await;
            self.task.lock().answer = Answering::None;
            // The answer stands even if its sender has hung up.
            let _ = reply.send(stored.clone().map(|()| Watch::new(&self.task)).map_err(Error::Store));
            match stored {
                Ok(()) => {
                    services.publisher.announce(&self.task.record(), mapping::request_event);
                    return Ok(());
                }
                Err(StoreError::Conflict) => return Err(StoreError::Conflict.into()),
                Err(StoreError::Unavailable(_)) => {}
            }
        }
    }

    /// Waits for an answer or a decision, which was asked for at `since`.
    pub(super) async fn wait_for_person(&mut self, wanted: &str, since: u64) -> Result<Offer, Stop> {
        let wait = self.tasks.timing.input_wait;
        let end = since.saturating_add(wait.0.as_millis() as u64);
        self.wait_until(end, async |task: &Live| task.offered_answer().await).await?.ok_or_else(|| {
            let text = format!("no {wanted} came within {wait}; `tasks.input_wait` in skep.toml allows more");
            Failure::new(ErrorCode::Deadline, text).into()
        })
    }
}
