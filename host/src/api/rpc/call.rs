//! Sends a request where it goes: to a topic, to the gateway or to an agent.

use std::pin::pin;
use std::sync::Arc;

use futures_util::StreamExt;
use serde_json::json;

use super::address::Address;
use super::fault::Result;
use super::session::Session;
use crate::api::frames::frames;
use crate::api::mcp;
use crate::error::Error;
use crate::model::{Event, Json, Record, Requester, Sequence};
use crate::tasks::{Submission, Watch};
use crate::wire::jsonrpc::{self, Request};
use crate::wire::mapping::{self, Routing};
use crate::wire::{Input, state_name};

const NO_STREAM_KEY: &str =
    "a numbered message needs its stream's key: `_streamId`, an id, or an event's `sessionid`";

/// Whether a request became a task, or the gateway answered it.
pub enum Dispatched {
    /// A task publishes its own response to `reply_to`, whether or not the caller waits.
    Task(Watch),
    Answered(Result<Json>),
}

/// The event that carries the gateway's own response to `reply_to`. `None` for a notification, and for
/// a request with no reply topic.
pub fn reply_event(request: &Request, reply_to: Option<String>, outcome: &Result<Json>) -> Option<Event> {
    let topic = reply_to?;
    let id = request.id.as_ref()?;
    let response = jsonrpc::response(id, outcome.as_ref().map_err(|fault| &fault.error));
    Some(mapping::event_of_response(id, response).with("subject", topic))
}

impl Session {
    pub async fn call(&self, request: &Request, carrier: Option<&Event>) -> Result<Json> {
        let in_url = self.address.as_ref().map(Address::routing).unwrap_or_default();
        let routing = Routing::of(request)?.or(in_url).or(carrier.map(Routing::of_event).unwrap_or_default());
        let reply_to = routing.reply_to.clone();
        let outcome = match self.dispatch(request, routing, carrier).await? {
            Dispatched::Task(watch) => return self.task_result(request, watch).await,
            Dispatched::Answered(outcome) => outcome,
        };
        if let Some(event) = reply_event(request, reply_to, &outcome) {
            self.publish(event).await?;
        }
        outcome
    }

    pub async fn dispatch(
        &self,
        request: &Request,
        mut routing: Routing,
        carrier: Option<&Event>,
    ) -> Result<Dispatched> {
        if let Some(topic) = &routing.reply_to {
            self.api.gateway.check_publishes(&self.caller, topic)?;
        }
        let input = if routing.topic.is_some() {
            return Ok(Dispatched::Answered(
                Box::pin(self.publish_request(request, &routing, carrier)).await,
            ));
        } else if self.is_tool_call_with_bus_features(request, &routing) {
            let server = mcp::Server::new(self.api.gateway.clone(), self.caller.clone());
            let (agent, input) = Box::pin(server.tool_task(request)).await.map_err(|fault| fault.error)?;
            routing.agent = Some(agent);
            input
        } else if let Some(outcome) = Box::pin(self.answer_here(request, &routing)).await.transpose() {
            return Ok(Dispatched::Answered(outcome));
        } else {
            match Input::of_request(request) {
                Err(_) if routing.agent.is_none() => {
                    return Err(Error::NoTarget(request.method.clone()).into());
                }
                input => input?,
            }
        };
        let mut submission = Submission::from_bus(routing.agent.clone(), input, carrier, None)?;
        self.address(&mut submission, routing, request.id.as_ref(), false)?;
        Ok(Dispatched::Task(self.api.gateway.submit(&self.caller, submission).await?))
    }

    /// Whether a `tools/call` with no `_agentId` needs what MCP's own handler lacks: an asynchronous
    /// reply, an ordered stream or an idempotency key.
    fn is_tool_call_with_bus_features(&self, request: &Request, routing: &Routing) -> bool {
        let does_not_wait = request.id.is_none() || self.is_async;
        request.method == "tools/call"
            && routing.agent.is_none()
            && (does_not_wait || routing.seq.is_some() || self.idempotency_key.is_some())
    }

    async fn publish_request(
        &self,
        request: &Request,
        routing: &Routing,
        carrier: Option<&Event>,
    ) -> Result<Json> {
        let mut event = mapping::event_of_request(request, routing);
        if let Some(carrier) = carrier {
            event = carrier.clone().with("subject", routing.topic.clone().unwrap_or_default());
        }
        let id = event.get("id").unwrap_or_default().into_owned();
        let offset = self.publish(event).await?;
        Ok(Json::of(&json!({ "eventId": id, "offset": offset })))
    }

    /// `None` if the request is work for an agent.
    async fn answer_here(&self, request: &Request, routing: &Routing) -> Result<Option<Json>> {
        let is_list = mcp::is_list_method(&request.method);
        if is_list || (routing.agent.is_none() && mcp::has_method(&request.method)) {
            let gateway = self.api.gateway.clone();
            let caller = self.caller.clone();
            let updates = self.updates.clone();
            let server =
                mcp::Server { agent: routing.agent.clone(), updates, ..mcp::Server::new(gateway, caller) };
            return Ok(Some(server.answer(request).await.map_err(|fault| fault.error)?));
        }
        // MCP's own notifications carry no work.
        if routing.agent.is_none() && request.id.is_none() && request.method.starts_with("notifications/") {
            return Ok(Some(Json::default()));
        }
        self.gateway_method(request).await
    }

    async fn task_result(&self, request: &Request, watch: Watch) -> Result<Json> {
        let Some(id) = request.id.as_ref().filter(|_| !self.is_async) else {
            // The caller isn't waiting, so it gets no result, even if the task has already ended.
            let state = state_name(watch.current().summary.state);
            return Ok(Json::of(&json!({ "taskId": watch.id(), "state": state })));
        };
        Ok(Json::of(&mapping::task_outcome(&*self.follow(id, watch).await?)?))
    }

    /// Sets where the task's response goes, and which ordered stream the task belongs to.
    pub fn address(
        &self,
        submission: &mut Submission,
        routing: Routing,
        id: Option<&Json>,
        is_event: bool,
    ) -> Result<()> {
        let sequence = routing.seq.as_ref().map(|seq| {
            let number = seq.text().trim().parse().ok().filter(|number| *number > 0);
            let key = routing.stream.as_ref().or(id.filter(|_| !is_event));
            let number = number.ok_or("a stream's numbers are whole, and start at 1")?;
            Ok::<_, String>(Box::new(Sequence::new(key.ok_or(NO_STREAM_KEY)?.text(), number)))
        });
        let sequence = sequence.transpose()?;
        if let Some(sequence) = &sequence {
            submission.add_extra("seq", Json::of(&sequence.number));
        }
        let has_reader = id.is_some() || routing.reply_to.is_some();
        let requester =
            Requester { id: id.cloned().unwrap_or_default(), is_event, reply_to: routing.reply_to };
        submission.target.if_new(|task| {
            task.sequence = sequence;
            task.requester = has_reader.then(|| requester.into());
        });
        submission.idempotency_key = self.idempotency_key.clone();
        submission.returns_id_early = id.is_none() || self.is_async || self.updates.is_some();
        Ok(())
    }

    /// Waits for the task to settle, with notifications if they can be sent, and else for `sync_wait`.
    pub async fn follow(&self, request_id: &Json, watch: Watch) -> Result<Arc<Record>> {
        let Some(updates) = &self.updates else { return Ok(self.api.gateway.wait_briefly(&watch).await?) };
        let mut frames = pin!(frames(watch.clone()));
        while let Some(frame) = frames.next().await {
            let params = format!(r#"{{"requestId":{},{}"#, request_id.as_str(), &frame[1..]);
            let update = jsonrpc::notification("task/update", Json::parse(params).unwrap_or_default());
            if updates.send(update).await.is_err() {
                break;
            }
        }
        match watch.settled().await {
            Err(Error::Stopping) => Ok(watch.current()),
            settled => Ok(settled?),
        }
    }
}
