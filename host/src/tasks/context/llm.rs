//! An agent's calls to a model, and to its fallbacks while that is down.

use std::collections::BTreeMap;

use super::TurnContext;
use crate::config::Model;
use crate::model::Json;
use crate::model::text::{quoted, shorten};
use crate::outbound::llm::{Chat, Listener};
use crate::outbound::{self, OutboundError};
use crate::turn::{CallError, CallResult};

/// Passes a reply on to the turn, and notes whether another model may still take over.
struct Relay<'a> {
    listener: &'a mut dyn Listener,
    relays_text: bool,
    /// False once some of a reply is in the task's result, or the turn has broken a limit.
    may_fall_back: bool,
}

impl Listener for Relay<'_> {
    fn hold(&mut self, bytes: usize) -> outbound::Result<()> {
        self.listener.hold(bytes).inspect_err(|_| self.may_fall_back = false)
    }

    fn text(&mut self, text: &str) -> outbound::Result<()> {
        if !self.relays_text {
            return Ok(());
        }
        self.may_fall_back = false;
        self.listener.text(text)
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
        let model = self.granted_model(name)?;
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

        self.before_effect().await?;
        self.ask(name.to_owned(), model, &fields, Relay { listener, relays_text, may_fall_back: true }).await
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

    async fn ask(
        &self,
        mut name: String,
        mut model: Model,
        fields: &BTreeMap<String, Json>,
        mut relay: Relay<'_>,
    ) -> CallResult<String> {
        let limit = self.agent.settings().limits.http_size;
        let mut failures = Vec::new();
        loop {
            let chat = Chat { model: &model, fields, stream: relay.relays_text, limit, trace: self.trace() };
            let error = match chat.run(&mut relay).await {
                Ok(message) => return Ok(message.into_string()),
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
