//! A2A's operations on typed values. A binding turns what it receives into a [`Request`], and the
//! [`Reply`] into what it sends.

mod list;
mod push;
mod send;
mod stream;

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;

pub use list::{ListRequest, StateFilter, TaskPage};
pub use send::{Message, SendRequest};
pub use stream::Event;

use self::stream::Until;
use super::error::{A2aError, Kind, Result};
use crate::error::Error;
use crate::gateway::{Gateway, Listed};
use crate::model::{A2aVersion, Caller, Output, Record, State, TaskId, Webhook};
use crate::tasks::Watch;

/// `task` is a task's id as the client wrote it, and `id` is a webhook's.
pub enum Request {
    Send(SendRequest),
    Stream(SendRequest),
    Get { task: String, history_length: Option<usize> },
    List(ListRequest),
    Cancel { task: String, history_length: Option<usize> },
    Subscribe { task: String },
    SetWebhook { task: String, hook: Box<Webhook> },
    GetWebhook { task: String, id: Option<String> },
    ListWebhooks { task: String },
    DeleteWebhook { task: String, id: Option<String> },
    ExtendedCard,
}

pub enum Reply {
    /// The task, or the message that stands for it.
    Sent(Event),
    Events(BoxStream<'static, Event>),
    Task(TaskView),
    Tasks(TaskPage),
    Webhook(TaskId, Box<Webhook>),
    Webhooks(TaskId, Vec<Webhook>),
    WebhookDeleted,
    Card(Listed),
}

/// A task, and how much of it to show.
pub struct TaskView {
    pub record: Arc<Record>,
    pub artifacts: Artifacts,
    /// How many of its latest messages. `None` means all.
    pub history_length: Option<usize>,
}

pub enum Artifacts {
    Omitted,
    /// The output in the task's record.
    Stored,
    /// What a running turn has sent, which is not in the record yet.
    SoFar(Output),
}

impl TaskView {
    pub fn output(&self) -> Option<&Output> {
        match &self.artifacts {
            Artifacts::Omitted => None,
            Artifacts::Stored => Some(&self.record.work.output),
            Artifacts::SoFar(output) => Some(output),
        }
    }
}

/// One agent, as one caller sees it.
pub struct Service<'a> {
    gateway: &'a Gateway,
    caller: &'a Arc<Caller>,
    /// The name that the caller used, which may be a route's.
    target: &'a str,
    agent: Listed,
    version: A2aVersion,
}

impl<'a> Service<'a> {
    pub async fn open(
        gateway: &'a Gateway,
        caller: &'a Arc<Caller>,
        target: &'a str,
        version: A2aVersion,
    ) -> Result<Self> {
        let agent = gateway.describe(caller, target).await?;
        Ok(Self { gateway, caller, target, agent, version })
    }

    pub async fn run(self, request: Request) -> Result<Reply> {
        // The rarer operations are boxed, so that a send's future stays small.
        match request {
            Request::Send(send) => self.send(send).await.map(Reply::Sent),
            Request::Stream(send) => Box::pin(self.stream(send)).await.map(Reply::Events),
            Request::Get { task, history_length } => Box::pin(self.get(&task, history_length)).await,
            Request::List(list) => Box::pin(self.list(list)).await.map(Reply::Tasks),
            Request::Cancel { task, history_length } => Box::pin(self.cancel(&task, history_length)).await,
            Request::Subscribe { task } => Box::pin(self.subscribe(&task)).await,
            Request::SetWebhook { task, hook } => Box::pin(self.set_webhook(&task, *hook)).await,
            Request::GetWebhook { task, id } => Box::pin(self.get_webhook(&task, id)).await,
            Request::ListWebhooks { task } => Box::pin(self.list_webhooks(&task)).await,
            Request::DeleteWebhook { task, id } => Box::pin(self.delete_webhook(&task, id)).await,
            Request::ExtendedCard => Ok(Reply::Card(self.agent)),
        }
    }

    /// The task, if it is one of this agent's.
    async fn watch(&self, id: &str) -> Result<Watch> {
        if id.is_empty() {
            return Err(A2aError::invalid("the task's id is missing"));
        }
        let id = TaskId::parse(id).ok_or(Error::NoSuchTask)?;
        let watch = self.gateway.watch(self.caller, id).await?;
        if !self.gateway.belongs_to(&watch.opening().summary, self.target) {
            return Err(Error::NoSuchTask.into());
        }
        Ok(watch)
    }

    async fn get(&self, task: &str, history_length: Option<usize>) -> Result<Reply> {
        let watch = self.watch(task).await?;
        let record = watch.opening().clone();
        let artifacts = match record.summary.state {
            State::Working => Artifacts::SoFar(watch.opening_output()),
            _ => Artifacts::Stored,
        };
        Ok(Reply::Task(TaskView { record, artifacts, history_length }))
    }

    async fn cancel(&self, task: &str, history_length: Option<usize>) -> Result<Reply> {
        let watch = self.watch(task).await?;
        let record = self.gateway.cancel(self.caller, watch.id()).await?;
        Ok(Reply::Task(TaskView { record, artifacts: Artifacts::Stored, history_length }))
    }

    async fn subscribe(&self, task: &str) -> Result<Reply> {
        let watch = self.watch(task).await?;
        if watch.opening().summary.state.is_final() {
            return Err(A2aError::new(Kind::UnsupportedOperation, "the task has ended; get it instead"));
        }
        let until = match self.version {
            A2aVersion::Current => Until::Ended,
            // In 0.3 a question is marked `final`, so nothing may follow it.
            A2aVersion::Legacy => Until::Settled,
        };
        Ok(Reply::Events(stream::events(watch, None, until).boxed()))
    }
}
