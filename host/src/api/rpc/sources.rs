//! Handles the calls that a source reads from a broker, as `/a2a/rpc` would.

use std::sync::Arc;

use async_trait::async_trait;

use super::call::{Dispatched, reply_event};
use super::fault::Result;
use super::session::Session;
use crate::api::Api;
use crate::delivery::{Call, CallHandler, CallOutcome};
use crate::wire::jsonrpc::METHOD_NOT_FOUND;
use crate::wire::mapping::Routing;

struct Handler(Arc<Api>);

/// Runs until it is dropped.
pub async fn run_sources(api: Arc<Api>) {
    api.gateway.run_brokers(Arc::new(Handler(api.clone()))).await;
}

#[async_trait]
impl CallHandler for Handler {
    async fn handle(&self, call: Call<'_>) -> CallOutcome {
        let session = Session {
            api: self.0.clone(),
            caller: call.caller.clone(),
            headers: Arc::default(),
            is_async: true,
            idempotency_key: Some(call.idempotency_key.into()),
            address: None,
            updates: None,
            publish_queue: Arc::default(),
        };
        match session.take_call(call).await {
            Ok(outcome) => outcome,
            Err(fault) if fault.is_transient() => CallOutcome::TryLater(fault.error.message),
            Err(fault) => CallOutcome::Refused(fault.error),
        }
    }
}

impl Session {
    async fn take_call(&self, call: Call<'_>) -> Result<CallOutcome> {
        // On a broker, `subject` is the producer's own, and names none of the gateway's topics.
        let of_event = Routing { topic: None, ..Routing::of_event(call.event) };
        let mut routing = call.request.map(Routing::of).transpose()?.unwrap_or_default().or(of_event);
        let is_notification = call.request.is_some_and(|request| request.id.is_none());
        if routing.reply_to.is_none() && !is_notification {
            routing.reply_to = call.reply_topic.map(Into::into);
        }
        let Some(request) = call.request else {
            let submission = self.submission_of_event(call.event, routing)?;
            return Ok(CallOutcome::Task(self.api.gateway.submit(&self.caller, submission).await?));
        };
        let names_agent = routing.agent.is_some();
        let reply_to = routing.reply_to.clone();
        match self.dispatch(request, routing, Some(call.event)).await {
            Ok(Dispatched::Task(watch)) => Ok(CallOutcome::Task(watch)),
            Ok(Dispatched::Answered(Err(fault))) if fault.is_transient() => Err(fault),
            Ok(Dispatched::Answered(outcome)) => {
                let response = reply_event(request, reply_to, &outcome);
                match outcome {
                    // No response will report this error, so the record becomes a dead letter.
                    Err(fault) if response.is_none() => Err(fault),
                    _ => Ok(CallOutcome::Answered(response)),
                }
            }
            Err(fault) if !names_agent && fault.error.code == METHOD_NOT_FOUND => Ok(CallOutcome::NoTarget),
            Err(fault) => Err(fault),
        }
    }
}
