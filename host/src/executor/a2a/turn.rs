//! Runs a turn as one message to the outside agent, and follows its task until that settles. A bookmark
//! says how far this has come, so that after a restart the message is not sent again.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::client::{Client, RpcFailure};
use super::output::{Output, Shown};
use super::reply::{Message, Reply, State, Status, Task};
use crate::executor::outside::{CHECK_INTERVAL, Connection};
use crate::executor::{Executor, TurnError};
use crate::model::{Artifact, ErrorCode, Failure, Json, Level, Outcome, Part, Record, Report, joined_text};
use crate::turn::{Context, Turn};
use crate::wire::a2a::Outgoing;
use crate::wire::jsonrpc::INVALID_PARAMS;

const FIRST_POLL: Duration = Duration::from_millis(20);
const SLOWEST_POLL: Duration = Duration::from_secs(2);
/// A stream that is silent for this long may be dead, so its task is polled instead.
const MAX_SILENCE: Duration = Duration::from_secs(60);
/// A task may not be listed the moment that its message has arrived.
const SEARCH_PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(1), Duration::from_secs(4)];
const TASK_NOT_FOUND: i32 = -32001;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Bookmark {
    /// How many messages the task here had when the last was sent, or was about to be.
    sent: usize,
    /// The ids there, once the agent has told them.
    task: Option<String>,
    context: Option<String>,
    /// The status with which it last asked a question.
    asked: Option<Asked>,
    shown: Shown,
}

#[derive(Clone, Serialize, Deserialize)]
struct Asked {
    timestamp: Option<String>,
    message_id: Option<String>,
}

struct Exchange<'a> {
    client: &'a Client,
    record: &'a Record,
    context: &'a dyn Context,
    /// How many of the record's messages the turn has.
    messages: usize,
    bookmark: Bookmark,
    output: Output,
    last_note: String,
}

/// `None` while the outside task has not settled.
type Progress = Result<Option<Outcome>, TurnError>;

fn bookmark_of(task: &Record) -> Bookmark {
    task.work.journal.bookmark().and_then(Json::read).unwrap_or_default()
}

/// The id of the turn's message, which stays the same if it is sent again.
fn message_id(task: &Record, messages: usize) -> String {
    format!("{}-{messages}", task.summary.id)
}

#[async_trait]
impl Connection for Client {
    async fn run(&self, agent: &dyn Executor, turn: Turn) -> Result<Outcome, TurnError> {
        let Turn { record, messages, context, lease, .. } = turn;
        let bookmark = bookmark_of(&record);
        let output = Output::new(context.clone(), lease, bookmark.shown.clone());
        let mut exchange = Exchange {
            client: self,
            record: &record,
            context: &*context,
            messages,
            bookmark,
            output,
            last_note: String::new(),
        };
        let must_send =
            exchange.bookmark.sent != messages || exchange.was_lost(agent.settings().idempotent).await?;
        if must_send && let Some(outcome) = exchange.send().await? {
            return Ok(outcome);
        }
        exchange.poll().await
    }

    async fn abandon(&self, task: &Record) {
        let Bookmark { sent, task: known, .. } = bookmark_of(task);
        let id = match known {
            None if sent > 0 => self.search(task, sent).await.map(|found| found.id),
            known => known,
        };
        let Some(id) = id else { return };
        // Any answer will do: one that has ended can't be cancelled.
        while let Err(RpcFailure::Unreachable(_) | RpcFailure::Unknown(_)) = self.cancel(&id).await {
            sleep(CHECK_INTERVAL).await;
        }
    }
}

impl Client {
    /// Looks for the task that a first message began, whose id never came.
    async fn search(&self, task: &Record, messages: usize) -> Option<Task> {
        for pause in SEARCH_PAUSES.into_iter().filter(|_| self.can_list()) {
            sleep(pause).await;
            if let Some(found) = self.find(&task.summary.private_context(), &message_id(task, messages)).await
            {
                return Some(found);
            }
        }
        None
    }
}

impl Exchange<'_> {
    /// For a message that was sent before, or nearly: says whether to send it again.
    async fn was_lost(&mut self, is_idempotent: bool) -> Result<bool, TurnError> {
        match self.bookmark.task.clone() {
            None if self.search().await? => Ok(false),
            None if is_idempotent => Ok(true),
            None => Err(in_doubt("the gateway stopped before the agent had named its task").into()),
            Some(_) if self.bookmark.asked.is_none() => Ok(false),
            Some(id) => {
                let task = self.fetch(&id).await?;
                Ok(self.is_old_question(&task.status)
                    && !task.has_received(&message_id(self.record, self.messages)))
            }
        }
    }

    async fn search(&mut self) -> Result<bool, Failure> {
        let Some(found) = self.client.search(self.record, self.messages).await else { return Ok(false) };
        self.remember_ids(&found.id, &found.context_id).await.map(|()| true)
    }

    async fn send(&mut self) -> Progress {
        let earlier = std::mem::replace(&mut self.bookmark.sent, self.messages);
        self.save().await?;
        let failure = match self.send_and_follow().await? {
            Ok(outcome) if outcome.is_some() || self.bookmark.task.is_some() => return Ok(outcome),
            Ok(_) => RpcFailure::Unknown("its stream ended at once".into()),
            Err(failure) => failure,
        };
        let text = self.client.explain(&failure);
        match failure {
            RpcFailure::Unreachable(_) => {
                self.bookmark.sent = earlier;
                self.save().await?;
                Err(TurnError::NotDelivered)
            }
            RpcFailure::Error { code: INVALID_PARAMS, .. } => {
                Err(Failure::new(ErrorCode::Rejected, text).into())
            }
            RpcFailure::Error { .. } | RpcFailure::Refused(_) => {
                Err(Failure::new(ErrorCode::AgentError, text).into())
            }
            // An answer that the agent's task shows no sign of is safe to send again.
            RpcFailure::Unknown(_) if self.bookmark.asked.is_some() => {
                sleep(SLOWEST_POLL).await;
                if self.was_lost(false).await? { Err(TurnError::NotDelivered) } else { Ok(None) }
            }
            RpcFailure::Unknown(_) if self.bookmark.task.is_some() || self.search().await? => Ok(None),
            RpcFailure::Unknown(_) => Err(TurnError::Interrupted(in_doubt(&text))),
        }
    }

    /// The outer error ends the turn, and the inner one only this request.
    async fn send_and_follow(&mut self) -> Result<Result<Option<Outcome>, RpcFailure>, TurnError> {
        let record = self.record;
        let message = &record.work.messages[self.messages - 1];
        let mut metadata = message.metadata.as_ref().map(Json::fields).unwrap_or_default();
        // Approvals go by the task's skill, so the metadata may name no other.
        metadata.remove("skill");
        metadata.extend(record.work.skill.as_ref().map(|skill| ("skill".into(), Json::of(skill))));
        // The context id differs by caller, so no two callers share a conversation at the outside agent.
        let own_context = record.summary.private_context();
        let outgoing = Outgoing {
            id: &message_id(record, self.messages),
            context: self.bookmark.context.as_deref().unwrap_or(&own_context),
            task: self.bookmark.task.as_deref(),
            parts: &message.parts,
            metadata: (!metadata.is_empty()).then(|| Json::of(&metadata)),
        };
        let mut replies = match self.client.send(outgoing, record.trace()).await {
            Ok(replies) => replies,
            Err(failure) => return Ok(Err(failure)),
        };
        loop {
            let silence = if self.bookmark.task.is_some() { MAX_SILENCE } else { Duration::MAX };
            match timeout(silence, replies.next()).await {
                Ok(Some(Ok(reply))) => {
                    if let Some(outcome) = self.take(reply).await? {
                        return Ok(Ok(Some(outcome)));
                    }
                }
                Ok(Some(Err(failure))) => return Ok(Err(failure)),
                Ok(None) | Err(_) => return Ok(Ok(None)),
            }
        }
    }

    async fn poll(&mut self) -> Result<Outcome, TurnError> {
        let id = self.bookmark.task.clone().unwrap_or_default();
        let mut pause = FIRST_POLL;
        loop {
            let task = self.fetch(&id).await?;
            if let Some(outcome) = self.take(Reply::Task(task)).await? {
                return Ok(outcome);
            }
            sleep(pause).await;
            pause = SLOWEST_POLL.min(pause * 3 / 2);
        }
    }

    /// Waits while the agent is away, since its task may outlast that.
    async fn fetch(&self, id: &str) -> Result<Task, Failure> {
        let mut last_problem = String::new();
        loop {
            match self.client.task(id).await {
                Ok(task) => return Ok(task),
                Err(RpcFailure::Error { code: TASK_NOT_FOUND, .. }) => {
                    return Err(Failure::new(
                        ErrorCode::Interrupted,
                        "the outside agent no longer has the task",
                    ));
                }
                Err(failure) => {
                    let problem = format!("waiting for the outside agent: {}", self.client.explain(&failure));
                    if problem != last_problem {
                        self.context.log(Level::Warn, &problem);
                        self.context.report(Report::Status(problem.clone()))?;
                        last_problem = problem;
                    }
                }
            }
            sleep(SLOWEST_POLL).await;
        }
    }

    async fn take(&mut self, reply: Reply) -> Progress {
        if let Some((task, context)) = reply.ids().filter(|_| self.bookmark.task.is_none()) {
            self.remember_ids(task, context).await?;
        }
        match reply {
            Reply::Message(message) => {
                self.output.finish()?;
                Ok(Some(Outcome::Completed(message.into_parts())))
            }
            Reply::Artifact(_) if !self.output.follows_updates() => Ok(None),
            Reply::Artifact(update) => {
                self.output.add(update.artifact, update.append == Some(true))?;
                Ok(None)
            }
            Reply::Status(update) => {
                let has_output = matches!(update.status.state, State::InputRequired | State::Completed);
                if has_output && !self.output.follows_updates() {
                    for artifact in self.fetch(&update.task_id).await?.artifacts.into_iter().flatten() {
                        self.output.add(artifact, false)?;
                    }
                }
                self.take_status(update.status)
            }
            Reply::Task(task) => {
                for artifact in task.artifacts.into_iter().flatten() {
                    self.output.add(artifact, false)?;
                }
                if self.is_old_question(&task.status) { Ok(None) } else { self.take_status(task.status) }
            }
        }
    }

    /// An agent's task shows its question until the agent has begun on the answer.
    fn is_old_question(&self, status: &Status) -> bool {
        self.bookmark.asked.as_ref().is_some_and(|asked| {
            status.state == State::InputRequired
                && status.timestamp == asked.timestamp
                && status.message.as_ref().is_none_or(|message| message.message_id == asked.message_id)
        })
    }

    fn take_status(&mut self, Status { state, message, timestamp }: Status) -> Progress {
        let message_id = message.as_ref().and_then(|message| message.message_id.clone());
        let parts = message.map(Message::into_parts).unwrap_or_default();
        let text = joined_text(&parts).into_owned();
        let failed = |code, otherwise: &str| {
            Err(Failure::new(code, if text.is_empty() { otherwise } else { &text }).into())
        };
        match state {
            State::Failed => failed(ErrorCode::AgentError, "the outside agent failed, and gave no reason"),
            State::Rejected => failed(ErrorCode::Rejected, "the outside agent rejected the task"),
            State::Canceled => failed(ErrorCode::AgentError, "the task was cancelled at the outside agent"),
            State::Working => {
                if !text.is_empty() && text != self.last_note {
                    self.context.report(Report::Status(text.clone()))?;
                    self.last_note = text;
                }
                Ok(None)
            }
            State::InputRequired => {
                let (drafts, shown) = self.output.take_drafts();
                self.bookmark.shown = shown;
                self.bookmark.asked = Some(Asked { timestamp, message_id });
                // With the question, and not before: a restart in between would pass over it.
                self.context.set_bookmark(Json::of(&self.bookmark));
                Ok(Some(Outcome::InputRequired([drafts, parts].concat())))
            }
            State::Completed if self.output.has_result() => {
                self.output.finish()?;
                if !parts.is_empty() {
                    self.context.report(Report::Artifact(Artifact { name: "message".into(), parts }))?;
                }
                Ok(Some(Outcome::Completed(Vec::new())))
            }
            State::Completed if parts.is_empty() => {
                Ok(Some(Outcome::Completed(vec![Part::text(std::mem::take(&mut self.last_note))])))
            }
            State::Completed => Ok(Some(Outcome::Completed(parts))),
        }
    }

    async fn remember_ids(&mut self, task: &str, context: &Option<String>) -> Result<(), Failure> {
        self.bookmark.task = Some(task.to_owned());
        self.bookmark.context.clone_from(context);
        self.save().await
    }

    async fn save(&self) -> Result<(), Failure> {
        self.context.set_bookmark(Json::of(&self.bookmark));
        let stored = self.context.store_bookmark().await;
        stored.map_err(|error| Failure::new(ErrorCode::Interrupted, error.to_string()))
    }
}

fn in_doubt(why: &str) -> Failure {
    let text = format!(
        "the message may have reached the outside agent, but {why}; with `idempotent = true` in the agent's \
         settings, it is sent again"
    );
    Failure::new(ErrorCode::Interrupted, text)
}
