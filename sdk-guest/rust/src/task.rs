//! Reading a task.

use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::arguments::Arguments;
use crate::part::{extra_field, joined_text};
use crate::{HostError, Message, Part, Result, Role, Task, Value, host};

impl Task {
    /// This turn's text parts, joined.
    pub fn text(&self) -> String {
        joined_text(&self.parts)
    }

    /// The parts that started the task, however many questions have been asked since.
    pub fn request(&self) -> &[Part] {
        let first = self.history.iter().find(|message| message.role == Role::User);
        first.map_or(&self.parts, |message| &message.parts)
    }

    /// The text of the caller's reply to the latest question, or `None` on the first turn.
    pub fn answer(&self) -> Option<String> {
        (!self.history.is_empty()).then(|| self.text())
    }

    /// Asks the caller, and returns the answer's text. The agent holds no instance meanwhile.
    ///
    /// It fails in an agent that has `reuse` or a writable folder; return [`Stop::ask`](crate::Stop::ask) there.
    pub fn ask(&self, question: impl Into<Part>) -> Result<String, HostError> {
        self.ask_parts([question]).map(|answer| joined_text(&answer))
    }

    /// Like [`ask`](Self::ask), with any parts for the question and the answer.
    pub fn ask_parts(
        &self,
        question: impl IntoIterator<Item = impl Into<Part>>,
    ) -> Result<Vec<Part>, HostError> {
        host::pause::ask(&question.into_iter().map(Into::into).collect::<Vec<Part>>())
    }

    /// Waits with no instance and no slot, for up to `limits.sleep`. The time doesn't count towards the deadline.
    pub fn sleep(&self, duration: Duration) -> Result<(), HostError> {
        host::pause::sleep(duration.as_millis().try_into().unwrap_or(u64::MAX))
    }

    /// The task as it would be in the turn after that question and answer.
    pub(crate) fn answered(&self, question: Vec<Part>, answer: Vec<Part>) -> Self {
        let mut next = self.clone();
        let asked = std::mem::replace(&mut next.parts, answer);
        next.history.push(Message { role: Role::User, parts: asked, extra: None });
        next.history.push(Message { role: Role::Agent, parts: question, extra: None });
        next
    }

    /// Reads the request as a skill whose sole parameter is `name` would: that field of a JSON
    /// object, or else the text. The error rejects the task.
    pub fn argument<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        Arguments::sole(self.request(), name).get(name)
    }

    /// The params of the MCP request that started the task.
    pub(crate) fn params(&self) -> Value {
        self.request().iter().find_map(Part::to_data).unwrap_or_default()
    }

    /// Who sent the task, such as `key:ci` or `anonymous`.
    pub fn caller(&self) -> Option<String> {
        self.extra("caller").as_str().map(str::to_owned)
    }

    /// The metadata that the caller attached, or `Value::Null`.
    pub fn metadata(&self) -> Value {
        self.extra("metadata")
    }

    /// One field of what else is known about the task, or `Value::Null`: `caller`, `messageId`,
    /// `metadata`, `parentTaskId`, `topic`, `seq`, `event`, `inputResponses` or `clientCapabilities`.
    pub fn extra(&self, key: &str) -> Value {
        extra_field(self.extra.as_deref(), key)
    }
}
