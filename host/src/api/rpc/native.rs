//! CloudEvents: native ones, and those that carry JSON-RPC.

use futures_util::future::join_all;
use serde_json::json;

use super::address;
use super::fault::{Fault, Result};
use super::incoming::{Parsed, in_batch};
use super::session::{Reply, Session};
use crate::config::EventMode;
use crate::model::{Event, Json};
use crate::tasks::Submission;
use crate::wire::Input;
use crate::wire::jsonrpc::Message;
use crate::wire::mapping::{self, Routing};

/// A validated event. Every event of a batch is validated before any is handled.
enum Checked {
    Message(Parsed, Event),
    Task(Box<Submission>),
    Publish(Event),
}

impl Session {
    pub async fn event(&self, event: Event, mode: EventMode) -> Reply {
        let handled = async { self.take(self.check(event)?, mode).await };
        handled.await.unwrap_or_else(|fault| fault.refusal.into())
    }

    pub async fn events(&self, events: Vec<Event>) -> Reply {
        let check = |(index, event): (usize, Event)| {
            let id = Json::of(&event.get("id"));
            self.check(event)
                .map(|checked| (index, id, checked))
                .map_err(|fault| in_batch(index, fault.refusal))
        };
        let checked: Vec<_> = match events.into_iter().enumerate().map(check).collect() {
            Ok(checked) => checked,
            Err(refusal) => return refusal.into(),
        };
        let member = async |(index, id, checked): (usize, Json, Checked)| {
            let reads_only_status = self.address.is_some() || matches!(checked, Checked::Publish(_));
            let handled = async {
                self.count_member(index).await?;
                self.take(checked, EventMode::Structured).await
            };
            Ok(match handled.await {
                Ok(Reply::Event(response, _)) => Some(response),
                Ok(Reply::Accepted(task)) => {
                    task.filter(|_| !self.is_async).map(|task| mapping::event_of_response(&id, task))
                }
                // A publisher reads only the status, and takes any 2xx to mean that all is stored.
                Err(fault) if reads_only_status => return Err(fault.refusal),
                Ok(Reply::Refused(refusal, _)) | Err(Fault { refusal, .. }) => {
                    Some(mapping::event_of_response(&id, json!({ "error": refusal.text }).to_string()))
                }
                Ok(_) => None,
            })
        };
        let outcomes = join_all(checked.into_iter().map(member)).await;
        let responses: Vec<_> = match outcomes.into_iter().collect::<std::result::Result<Vec<_>, _>>() {
            Ok(responses) => responses.into_iter().flatten().collect(),
            Err(refusal) => return refusal.into(),
        };
        if responses.is_empty() { Reply::Accepted(None) } else { Reply::Events(responses) }
    }

    fn check(&self, event: Event) -> Result<Checked> {
        let event = match &self.address {
            Some(address) => address.stamp(event),
            None => event,
        };
        let routing = Routing::of_event(&event);
        match mapping::message_in(&event) {
            // A response with a subject is on its way to a topic, not from a worker.
            Some(Ok(Message::Response(..))) if routing.topic.is_some() => {}
            Some(message) => return Ok(Checked::Message(message, event)),
            None => {}
        }
        match (&routing.agent, &routing.topic) {
            (Some(_), _) => {
                let mut submission = self.submission_of_event(&event, routing)?;
                if self.address.is_some() {
                    submission.idempotency_key.get_or_insert_with(|| address::idempotency_key(&event));
                }
                Ok(Checked::Task(submission.into()))
            }
            (None, Some(topic)) => {
                self.api.gateway.check_publishes(&self.caller, topic)?;
                Ok(Checked::Publish(event))
            }
            (None, None) => {
                let why = "an event needs a `targetagent`, or a `subject` to be published on; \
                           or end the URL in ?agent=NAME or ?topic=NAME";
                Err(why.to_owned().into())
            }
        }
    }

    /// For an event that names an agent, and carries no JSON-RPC.
    pub fn submission_of_event(&self, event: &Event, routing: Routing) -> Result<Submission> {
        let mut submission =
            Submission::from_bus(routing.agent.clone(), Input::of_event(event)?, Some(event), None)?;
        self.address(&mut submission, routing, Some(&Json::of(&event.get("id"))), true)?;
        Ok(submission)
    }

    async fn take(&self, checked: Checked, mode: EventMode) -> Result<Reply> {
        let gateway = &self.api.gateway;
        Ok(match checked {
            Checked::Publish(event) => {
                self.publish(event).await?;
                Reply::Accepted(None)
            }
            Checked::Message(message, carrier) => {
                let handled = self.message(message, Some(&carrier)).await;
                match (handled.id.clone(), handled.into_reply()) {
                    (Some(id), Reply::Json(response)) => {
                        Reply::Event(mapping::event_of_response(&id, response), mode)
                    }
                    (_, other) => other,
                }
            }
            Checked::Task(submission) => {
                let watch = gateway.submit(&self.caller, *submission).await?;
                let record = if self.is_async { None } else { Some(gateway.wait_briefly(&watch).await?) };
                match record.filter(|record| record.summary.state.is_settled()) {
                    Some(record) => Reply::Event(mapping::response_event(&record), mode),
                    // Knative counts a body that is no event as a failure.
                    None if self.address.is_some() && self.is_async => Reply::Accepted(None),
                    None => Reply::Accepted(Some(json!({ "taskId": watch.id() }).to_string())),
                }
            }
        })
    }
}
