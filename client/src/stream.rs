//! Following a task as it runs.

use std::collections::VecDeque;

use reqwest::{Method, Response};
use serde::Deserialize;

use crate::retry::Backoff;
use crate::sse::Frames;
use crate::{Client, Outcome, Request, Result, State};

#[derive(Clone, Debug, PartialEq)]
pub enum Update {
    /// The agent's note on its progress.
    Status(String),
    /// More of the result. The chunks of a completed task add up to its [`Outcome::text`].
    Chunk(String),
    /// The agent began again after an interruption, so the chunks so far are void.
    Restarted,
    /// The task ended or asks a question.
    Settled(Outcome),
}

/// A task's updates. It reconnects by itself, and neither loses nor repeats a chunk.
/// Dropping it leaves the task running.
pub struct TaskStream {
    client: Client,
    task_id: String,
    frames: Option<Frames>,
    backoff: Backoff,
    unread: VecDeque<Update>,
    /// The chunks so far, which each new connection's snapshot repeats.
    text: String,
    /// How much of `text` this connection has brought. A turn that resumes sends the rest again.
    received: usize,
    is_settled: bool,
}

#[derive(Deserialize)]
struct Header {
    kind: String,
}

impl Client {
    /// Sends `request`, and follows its task from the start.
    pub async fn stream(&self, request: Request) -> Result<TaskStream> {
        TaskStream::open(self, self.submit(&request, "stream").await?).await
    }

    /// Follows a task that exists. The first chunk holds all that it has sent so far.
    pub async fn follow(&self, task_id: &str) -> Result<TaskStream> {
        TaskStream::open(self, self.request_stream(task_id).await?).await
    }

    async fn request_stream(&self, task_id: &str) -> Result<Response> {
        self.transport
            .send(self.transport.request_without_timeout(Method::GET, &["tasks", task_id, "stream"]))
            .await
    }
}

impl TaskStream {
    async fn open(client: &Client, response: Response) -> Result<Self> {
        let mut stream = Self {
            client: client.clone(),
            task_id: String::new(),
            frames: Some(Frames::of(response, &client.transport)?),
            backoff: Backoff::new(client.transport.reconnect_for),
            unread: VecDeque::new(),
            text: String::new(),
            received: 0,
            is_settled: false,
        };
        // The snapshot, which names the task.
        stream.receive().await?;
        Ok(stream)
    }

    pub fn task_id(&self) -> &str {
        &self.task_id
    }

    /// `None` follows [`Update::Settled`]. It is safe to cancel, and to call again after an error.
    pub async fn next(&mut self) -> Result<Option<Update>> {
        while self.unread.is_empty() && !self.is_settled {
            if let Err(error) = self.receive().await {
                self.frames = None;
                self.backoff.after(error).await?;
            }
        }
        Ok(self.unread.pop_front())
    }

    /// Answers the task's question. The stream goes on with the next turn.
    pub async fn answer(&mut self, text: impl Into<String>) -> Result<()> {
        let response = self.client.submit(&Request::answering(&self.task_id).text(text), "stream").await?;
        self.frames = Some(Frames::of(response, &self.client.transport)?);
        self.is_settled = false;
        Ok(())
    }

    async fn receive(&mut self) -> Result<()> {
        let transport = &self.client.transport;
        let frames = match &mut self.frames {
            Some(frames) => frames,
            None => {
                let response = self.client.request_stream(&self.task_id).await?;
                self.frames.insert(Frames::of(response, transport)?)
            }
        };
        let json = frames.next(transport).await?.data.unwrap_or_default();
        let Header { kind } = transport.parse(json.as_bytes())?;
        let frame: Outcome = transport.parse(json.as_bytes())?;
        self.backoff.reset();
        self.task_id.clone_from(&frame.task_id);
        match &*kind {
            "end" => self.settle(frame),
            "snapshot" if frame.state.is_final() => self.settle(frame),
            "snapshot" => self.catch_up(&frame.text),
            "chunk" => self.append(&frame.text),
            "status" if !frame.text.is_empty() => self.unread.push_back(Update::Status(frame.text)),
            _ => {}
        }
        Ok(())
    }

    fn settle(&mut self, mut outcome: Outcome) {
        match outcome.state {
            State::Completed => {
                self.catch_up(&outcome.text);
                if self.received < self.text.len() {
                    self.restart();
                }
            }
            // A failed task's frame repeats the error as its text.
            State::Failed => outcome.text.clear(),
            _ => {}
        }
        self.unread.push_back(Update::Settled(outcome));
        self.is_settled = true;
        self.frames = None;
    }

    /// `whole` is all that the agent has sent.
    fn catch_up(&mut self, whole: &str) {
        self.received = 0;
        self.append(whole);
    }

    fn append(&mut self, chunk: &str) {
        if self.text[self.received..].starts_with(chunk) {
            self.received += chunk.len();
            return;
        }
        if !chunk.starts_with(&self.text[self.received..]) {
            self.restart();
        }
        let new = &chunk[self.text.len() - self.received..];
        self.text.push_str(new);
        self.received = self.text.len();
        self.unread.push_back(Update::Chunk(new.to_owned()));
    }

    /// Takes back the text that the agent has not sent again.
    fn restart(&mut self) {
        self.text.truncate(self.received);
        self.unread.push_back(Update::Restarted);
        if !self.text.is_empty() {
            self.unread.push_back(Update::Chunk(self.text.clone()));
        }
    }
}
