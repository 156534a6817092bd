//! Runs a turn as a call to the server. A question ends the turn, and its answer begins the next.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use rmcp::model::{ErrorCode as McpCode, ServerResult};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Map, json};
use tokio::sync::oneshot;

use super::calls::{Call, Calls, Event};
use super::question::Question;
use super::request::{Answered, read_result, request_for};
use super::session::{explain, is_modern, was_not_delivered};
use crate::executor::outside::Connection;
use crate::executor::{Executor, TurnError};
use crate::model::{Card, ErrorCode, Failure, Json, Outcome, Part, Record, Report, TaskId};
use crate::turn::Turn;
use crate::wire::content::STRUCTURED_CONTENT;

/// For a server that has nothing to ask, but wants the request again.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Takes the server's URL and keys out of a text that a caller will read.
pub type Redact = Arc<dyn Fn(&str) -> String + Send + Sync>;

pub struct Turns {
    peer: Peer<RoleClient>,
    calls: Arc<Calls>,
    /// The calls that stay open while they ask, as in MCP revisions before 2026, and where each answer goes.
    asking: Mutex<HashMap<TaskId, (Call, oneshot::Sender<Json>)>>,
    redact: Redact,
}

#[async_trait]
impl Connection for Turns {
    async fn run(&self, agent: &dyn Executor, turn: Turn) -> Result<Outcome, TurnError> {
        let task = &turn.record;
        let question = match &task.work.messages[..turn.messages] {
            [.., question, answer] => Question::in_message(question).zip(Some(answer)),
            _ => None,
        };
        let call = match question {
            None => self.call(task, agent.card(), None, None)?,
            Some((question, answer)) => match question.responses(answer) {
                Ok(responses) if is_modern(&self.peer) => {
                    self.call(task, agent.card(), Some(responses), question.state)?
                }
                Ok(responses) => self.continue_call(task, responses)?,
                Err(advice) => {
                    let again = [vec![Part::text(format!("{advice}\n"))], question.parts()];
                    return Ok(Outcome::InputRequired(again.concat()));
                }
            },
        };
        self.follow(call, agent.card(), turn).await
    }

    async fn abandon(&self, task: &Record) {
        self.asking.lock().remove(&task.summary.id);
    }
}

impl Turns {
    pub fn new(peer: Peer<RoleClient>, calls: Arc<Calls>, redact: Redact) -> Self {
        Self { peer, calls, asking: Mutex::default(), redact }
    }

    fn call(
        &self,
        task: &Record,
        card: &Card,
        responses: Option<BTreeMap<String, Json>>,
        state: Option<String>,
    ) -> Result<Call, Failure> {
        let mut more = Map::new();
        more.extend(responses.map(|responses| ("inputResponses".into(), json!(responses))));
        more.extend(state.map(|state| ("requestState".into(), state.into())));
        Ok(self.calls.start(self.peer.clone(), task.summary.caller.clone(), request_for(task, card, more)?))
    }

    fn continue_call(&self, task: &Record, responses: BTreeMap<String, Json>) -> Result<Call, Failure> {
        let (call, reply) = self.asking.lock().remove(&task.summary.id).ok_or_else(|| {
            let text = "the connection to the MCP server was lost while its call waited for this answer";
            Failure::new(ErrorCode::Interrupted, text)
        })?;
        // If the server has given up on the answer, the call's result says so.
        let _ = reply.send(responses.into_values().next().unwrap_or_default());
        Ok(call)
    }

    async fn follow(&self, mut call: Call, card: &Card, mut turn: Turn) -> Result<Outcome, TurnError> {
        loop {
            let result =
                match call.recv().await.unwrap_or(Event::Ended(Err(ServiceError::TransportClosed).into())) {
                    Event::NotSent => return Err(TurnError::NotDelivered),
                    Event::Progress(note) => {
                        turn.context.report(Report::Status(note))?;
                        continue;
                    }
                    Event::Question(params, reply) => {
                        self.asking.lock().insert(turn.record.summary.id, (call, reply));
                        return Ok(Outcome::InputRequired(Question::of_elicitation(&params).parts()));
                    }
                    Event::Ended(result) => (*result).map_err(|error| self.failure(&error))?,
                };
            let ServerResult::InputRequiredResult(asked) = result else {
                return complete(&result, &mut turn);
            };
            let requests = Json::of(&asked.input_requests).read().unwrap_or_default();
            let question = Question { requests, state: asked.request_state };
            if !question.requests.is_empty() {
                return Ok(Outcome::InputRequired(question.parts()));
            }
            tokio::time::sleep(RETRY_PAUSE).await;
            call = self.call(&turn.record, card, None, question.state)?;
        }
    }

    fn failure(&self, error: &ServiceError) -> TurnError {
        let text = (self.redact)(&explain(error));
        match error {
            _ if was_not_delivered(error) => TurnError::NotDelivered,
            ServiceError::McpError(error) => {
                let is_callers = [McpCode::INVALID_PARAMS, McpCode::RESOURCE_NOT_FOUND].contains(&error.code);
                Failure::new(if is_callers { ErrorCode::Rejected } else { ErrorCode::AgentError }, text)
                    .into()
            }
            _ => TurnError::Interrupted(Failure::new(
                ErrorCode::Interrupted,
                format!("the MCP server gave no result, though it may have done the work: {text}"),
            )),
        }
    }
}

fn complete(result: &ServerResult, turn: &mut Turn) -> Result<Outcome, TurnError> {
    let result = Json::of(result);
    turn.lease.charge(result.as_str().len())?;
    let Answered { parts, structured } = read_result(&result)?;
    if let Some(structured) = structured {
        turn.context.report(Report::Metadata([(STRUCTURED_CONTENT.into(), structured)].into()))?;
    }
    Ok(Outcome::Completed(parts))
}
