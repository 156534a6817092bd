//! An agent's calls to a model, and to its fallbacks while that is down.

use std::collections::BTreeMap;

use super::TurnContext;
use super::meter::Meter;
use super::recorder::{Begun, Call, OpenCall};
use crate::config::Model;
use crate::model::text::{quoted, shorten};
use crate::model::{CallKind, Digest, Json, RequestText, Usage};
use crate::outbound::llm::{Chat, Listener};
use crate::outbound::{self, OutboundError, traces};
use crate::turn::{CallError, CallResult};

/// Passes a reply on to the turn, and notes whether another model may still take over.
struct Relay<'a> {
    listener: &'a mut dyn Listener,
    relays_text: bool,
    /// False once some of a reply is in the task's result, or the turn has broken a limit.
    may_fall_back: bool,
    meter: Meter<'a>,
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

impl TurnContext {
    pub(super) async fn call_model(
        &self,
        name: &str,
        request: String,
        relays_text: bool,
        listener: &mut dyn Listener,
    ) -> CallResult<String> {
        let mut call = Call::new(CallKind::Llm, name, &(Digest::of(request.as_bytes()), relays_text));
        let previous = std::mem::replace(&mut *self.last_model_request.lock(), request.clone());
        call.request = Some(RequestText::after(&previous, &request));
        let mut open = match self.begin::<Json>(call).await {
            Begun::Open(open) => open,
            Begun::Replayed(reply) => {
                let reply = reply?;
                if let Some(text) =
                    reply.field::<String>("content").filter(|it| relays_text && !it.is_empty())
                {
                    listener.text(&text)?;
                }
                return Ok(reply.into_string());
            }
        };
        let mut relay = Relay { listener, relays_text, may_fall_back: true, meter: Meter::new(self) };
        let reply = self.send_chat(&mut open, name, request, &mut relay).await;
        let (usage, counting) = relay.meter.close();
        self.finish(&mut open, &reply, Some(usage));
        // So that the next call is held to the limits. It fails only when the gateway stops.
        let _ = counting.await;
        reply.map(Json::into_string)
    }

    async fn send_chat(
        &self,
        open: &mut OpenCall,
        name: &str,
        request: String,
        relay: &mut Relay<'_>,
    ) -> CallResult<Json> {
        let model = self.granted_model(name)?;
        self.tasks.tokens.check(&self.agent, &self.task).await?;
        let limit = self.agent.settings().limits.http_size;
        if request.len() > limit.0 {
            let text = format!(
                "the request is larger than {limit}; `limits.http_size` in the agent's settings allows more"
            );
            return Err(CallError::OverLimit(text));
        }
        // Once as fields, and once as the body that is sent.
        relay.listener.hold(request.len() * 2)?;
        let fields = serde_json::from_str(&request)
            .map_err(|error| CallError::Failed(format!("the request must be a JSON object: {error}")))?;
        drop(request);

        self.before_effect(open).await?;
        self.ask_models(name.to_owned(), model, &fields, relay).await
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
        mut name: String,
        mut model: Model,
        fields: &BTreeMap<String, Json>,
        relay: &mut Relay<'_>,
    ) -> CallResult<Json> {
        let limit = self.agent.settings().limits.http_size;
        let mut failures = Vec::new();
        loop {
            let span = traces::ModelSpan::begin(self.trace());
            let chat = Chat { model: &model, fields, stream: relay.relays_text, limit, trace: span.trace() };
            relay.meter.begin_try(fields.values().map(|field| field.as_str().len()).sum());
            let replied = chat.run(relay).await;
            // A model that was too slow has worked all the same.
            let was_late = matches!(&replied, Err(error) if matches!(error.cause, OutboundError::TooSlow(_)));
            let reported = relay.meter.end_try(was_late);
            span.end(&model, reported, replied.is_ok());
            let error = match replied {
                Ok(message) => return Ok(message),
                Err(error) => error,
            };
            let failure = match error.cause {
                cause @ OutboundError::TooLarge(_) => return Err(cause.into()),
                cause @ OutboundError::TooSlow(_) => {
                    format!("the model {name} failed: {cause}; `timeout` in [llm.{name}] allows more")
                }
                cause => format!("the model {name} failed: {cause}"),
            };
            failures.push(failure.clone());
            let fallback = model.fallback.filter(|_| error.is_down && relay.may_fall_back);
            let Some((next, fallback)) = fallback.and_then(|name| Some((self.model(&name)?, name))) else {
                return Err(CallError::Failed(failures.join(", and then ")));
            };
            tracing::warn!(error = ?failure, ?fallback, "a model is down, so its fallback is asked");
            model = next;
            name = fallback;
        }
    }
}
