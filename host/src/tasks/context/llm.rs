//! An agent's calls to a model, and to its fallbacks while that is down.

use std::collections::BTreeMap;

use super::TurnContext;
use super::meter::Meter;
use super::recorder::{Begun, Call, OpenCall};
use crate::config::Model;
use crate::model::text::{quoted, shorten};
use crate::model::{CallKind, Digest, Json, RequestText, Usage};
use crate::outbound::llm::{Chat, ChatError, Endpoint, Listener};
use crate::outbound::traces::ModelSpan;
use crate::outbound::{self, OutboundError};
use crate::turn::{CallError, CallNumber, CallResult, Lease};

/// Passes a reply on to the turn, and notes whether another model may still take over.
pub struct Relay<'a> {
    listener: &'a mut dyn Listener,
    meter: &'a mut Meter,
    relays_text: bool,
    /// False once some of a reply is in the task's result, or the turn has broken a limit.
    pub may_fall_back: bool,
}

impl<'a> Relay<'a> {
    pub fn new(listener: &'a mut dyn Listener, meter: &'a mut Meter, relays_text: bool) -> Self {
        Self { listener, meter, relays_text, may_fall_back: true }
    }
}

impl Listener for Relay<'_> {
    fn hold(&mut self, bytes: usize) -> outbound::Result<()> {
        self.meter.received(bytes);
        self.listener.hold(bytes).inspect_err(|_| self.may_fall_back = false)
    }

    fn text(&mut self, text: &str) -> outbound::Result<()> {
        if !self.relays_text {
            return Ok(());
        }
        self.may_fall_back = false;
        self.listener.text(text)
    }

    fn usage(&mut self, usage: Usage) {
        self.meter.reported(usage);
    }
}

/// Counts the memory of a call that runs beside the agent.
pub struct Held(pub Lease);

impl Listener for Held {
    fn hold(&mut self, bytes: usize) -> outbound::Result<()> {
        self.0.charge(bytes).map_err(|failure| OutboundError::Failed(failure.text))
    }

    fn text(&mut self, _: &str) -> outbound::Result<()> {
        Ok(())
    }
}

/// The model that is being asked.
pub struct Candidate {
    name: String,
    pub model: Model,
    /// Of those that were asked before it.
    failures: Vec<String>,
}

impl Candidate {
    /// Why the call failed, with the failures that led to this model.
    pub fn explain(&mut self, error: ChatError) -> CallError {
        let name = &self.name;
        self.failures.push(match error.cause {
            cause @ OutboundError::TooLarge(_) => return cause.into(),
            cause @ OutboundError::TooSlow(_) => {
                format!("the model {name} failed: {cause}; `timeout` in [llm.{name}] allows more")
            }
            cause => format!("the model {name} failed: {cause}"),
        });
        CallError::Failed(self.failures.join(", and then "))
    }
}

fn describe(name: &str, request: &str, relays_text: bool) -> Call {
    let call = Call::new(CallKind::Llm, name, &(Digest::of(request.as_bytes()), relays_text));
    Call { request: Some(RequestText::whole(request)), ..call }
}

impl TurnContext {
    pub(super) async fn call_model(
        &self,
        name: &str,
        request: String,
        relays_text: bool,
        listener: &mut dyn Listener,
    ) -> CallResult<String> {
        match self.begin::<Json>(describe(name, &request, relays_text)).await {
            Begun::Open(open) => self.complete_chat(open, name, request, relays_text, listener).await,
            Begun::Replayed(reply) => {
                let reply = reply?;
                if let Some(text) =
                    reply.field::<String>("content").filter(|it| relays_text && !it.is_empty())
                {
                    listener.text(&text)?;
                }
                Ok(reply.into_string())
            }
        }
    }

    pub(super) async fn call_model_beside(
        &self,
        CallNumber(number): CallNumber,
        name: &str,
        request: String,
    ) -> CallResult<String> {
        let call = describe(name, &request, false);
        let recorded = self.recorded_call(number, &call).await;
        let open = OpenCall::new(number, call, recorded.as_ref().map(|recorded| &recorded.start));
        if let Some(reply) = recorded.and_then(|recorded| recorded.result) {
            return reply.map(Json::into_string);
        }
        self.until_caught_up().await;
        let _in_flight = self.requests_in_flight.read().await;
        self.complete_chat(open, name, request, false, &mut Held(self.new_lease())).await
    }

    async fn complete_chat(
        &self,
        mut open: OpenCall,
        name: &str,
        request: String,
        relays_text: bool,
        listener: &mut dyn Listener,
    ) -> CallResult<String> {
        let _connection = self.tasks.connections.take(&self.agent).await;
        let mut meter = Meter::new(self);
        let reply = match self.admit_chat(&mut open, name, request, listener).await {
            Ok((first, fields)) => {
                self.ask_models(first, &fields, &mut Relay::new(listener, &mut meter, relays_text)).await
            }
            Err(refusal) => Err(refusal),
        };
        let (usage, counting) = meter.close();
        self.finish(&mut open, &reply, Some(usage));
        // So that the next call is held to the limits. It fails only when the gateway stops.
        let _ = counting.await;
        reply.map(Json::into_string)
    }

    /// Checks a request against the agent's grants and limits, and gives its model and its fields.
    pub(super) async fn admit_chat(
        &self,
        open: &mut OpenCall,
        name: &str,
        request: String,
        listener: &mut dyn Listener,
    ) -> CallResult<(Candidate, BTreeMap<String, Json>)> {
        let model = self.granted_model(name)?;
        self.tasks.tokens.check(&self.agent, self.tracked()).await?;
        let limit = self.agent.settings().limits.http_size;
        if request.len() > limit.0 {
            let text = format!(
                "the request is larger than {limit}; `limits.http_size` in the agent's settings allows more"
            );
            return Err(CallError::OverLimit(text));
        }
        // Once as fields, and once as the body that is sent.
        listener.hold(request.len() * 2)?;
        let fields = serde_json::from_str(&request)
            .map_err(|error| CallError::Failed(format!("the request must be a JSON object: {error}")))?;
        drop(request);

        self.before_effect(open).await?;
        Ok((Candidate { name: name.to_owned(), model, failures: Vec::new() }, fields))
    }

    fn granted_model(&self, name: &str) -> CallResult<Model> {
        if !self.agent.settings().allow.llm.iter().any(|allowed| allowed.matches(name)) {
            let agent = self.agent.name();
            let hint = self.hint("llm", name);
            return Err(CallError::Denied(format!("{agent} may not use the model {}; {hint}", quoted(name))));
        }
        self.model(name).ok_or_else(|| {
            let table = shorten(name, 100);
            CallError::NotFound(format!(
                "no such model is set; add [llm.{table}] to skep.toml, with its `url` and `model`"
            ))
        })
    }

    fn model(&self, name: &str) -> Option<Model> {
        self.tasks.models.load().get(name).cloned()
    }

    async fn ask_models(
        &self,
        mut candidate: Candidate,
        fields: &BTreeMap<String, Json>,
        relay: &mut Relay<'_>,
    ) -> CallResult<Json> {
        let limit = self.agent.settings().limits.http_size;
        let (endpoint, stream) = (Endpoint::Chat, relay.relays_text);
        loop {
            let span = ModelSpan::begin(self.trace(), endpoint.operation());
            let chat = Chat { model: &candidate.model, endpoint, fields, stream, limit, trace: span.trace() };
            relay.meter.begin_try(fields);
            let replied = chat.run(relay).await;
            let reported = relay.meter.end_try(replied.as_ref().is_err_and(ChatError::was_late));
            span.end(&candidate.model, reported, replied.is_ok());
            match replied {
                Ok(message) => return Ok(message),
                Err(error) => self.fall_back(&mut candidate, error, relay.may_fall_back)?,
            }
        }
    }

    /// Moves on to the candidate's fallback, or else gives the call's failure.
    pub(super) fn fall_back(&self, candidate: &mut Candidate, error: ChatError, may: bool) -> CallResult<()> {
        let fallback = candidate.model.fallback.clone().filter(|_| error.is_down && may);
        let failure = candidate.explain(error);
        let Some((model, fallback)) = fallback.and_then(|name| Some((self.model(&name)?, name))) else {
            return Err(failure);
        };
        tracing::warn!(error = ?failure.text(), ?fallback, "a model is down, so its fallback is asked");
        candidate.model = model;
        candidate.name = fallback;
        Ok(())
    }
}
