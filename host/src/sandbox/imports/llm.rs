//! `skep:agent/llm`.

use std::collections::BTreeMap;

use super::Answer;
use crate::config::Model;
use crate::model::text::quoted;
use crate::model::{Failure, Json, Part, Report};
use crate::outbound::llm::{Chat, Listener};
use crate::outbound::{self, OutboundError};
use crate::sandbox::bindings::llm::Host;
use crate::sandbox::guest::Guest;
use crate::sandbox::{HostError, HostResult};

struct Call<'a> {
    guest: &'a mut Guest,
    relay: bool,
    /// Whether some of a reply is in the task's result, where another model's can't replace it.
    has_relayed: bool,
    /// The bytes that are kept only until the call returns.
    held: usize,
    /// A limit that the turn broke, which ends it.
    failure: Option<Failure>,
}

impl Host for Guest {
    async fn chat(&mut self, model: String, request: String, relay: bool) -> Answer<String> {
        let mut call = Call { guest: self, relay, has_relayed: false, held: 0, failure: None };
        let reply = call.run(&model, request).await;
        call.guest.lease.refund(call.held);
        call.failure.map_or(Ok(reply), |failure| Err(failure.into()))
    }
}

impl Call<'_> {
    async fn run(&mut self, name: &str, request: String) -> HostResult<String> {
        let (host, profile) = (self.guest.host()?, self.guest.profile.clone());
        if !profile.settings.allow.llm.iter().any(|allowed| allowed.matches(name)) {
            let (agent, cure) = (&profile.name, profile.grant("llm", name));
            return Err(HostError::Denied(format!("{agent} may not use the model {}; {cure}", quoted(name))));
        }
        let model = host.model(name).ok_or_else(|| {
            let table = crate::model::text::shorten(name, 100);
            HostError::NotFound(format!(
                "no such model is set; add [llm.{table}] to skep.toml, with its `url` and `model`"
            ))
        })?;
        let limit = profile.settings.limits.http_size;
        if request.len() > limit.0 {
            let text = format!(
                "the request is larger than {limit}; `limits.http_size` in the agent's settings allows more"
            );
            return Err(HostError::OverLimit(text));
        }
        self.hold(request.len() * 2)?;
        let fields = serde_json::from_str(&request)
            .map_err(|error| HostError::Failed(format!("the request must be a JSON object: {error}")))?;
        drop(request);

        host.before_effect().await?;
        let _place = profile.calls.acquire().await;
        self.ask(name.to_owned(), model, &fields).await
    }

    /// Asks the model and, for as long as each is down, its fallbacks.
    async fn ask(
        &mut self,
        mut name: String,
        mut model: Model,
        fields: &BTreeMap<String, Json>,
    ) -> HostResult<String> {
        let (host, limit) = (self.guest.host()?, self.guest.profile.settings.limits.http_size);
        let mut troubles = Vec::new();
        loop {
            let chat = Chat { model: &model, fields, stream: self.relay, limit, trace: host.trace() };
            let error = match chat.run(self).await {
                Ok(message) => return Ok(message.into_string()),
                Err(error) => error,
            };
            let trouble = troubles.push_mut(match error.cause {
                cause @ OutboundError::TooLarge(_) => return Err(cause.into()),
                cause @ OutboundError::TooSlow(_) => {
                    format!("the model {name} failed: {cause}; `timeout` in [llm.{name}] allows more")
                }
                cause => format!("the model {name} failed: {cause}"),
            });
            let may_fall_back = error.is_down && !self.has_relayed && self.failure.is_none();
            let spare = model.fallback.filter(|_| may_fall_back);
            let Some(next) = spare.and_then(|spare| Some((host.model(&spare)?, spare))) else {
                return Err(HostError::Failed(troubles.join(", and then ")));
            };
            tracing::warn!(trouble = ?trouble, fallback = ?next.1, "a model is down, so its fallback is asked");
            (model, name) = next;
        }
    }

    fn unless_over_limit(&mut self, done: Result<(), Failure>) -> outbound::Result<()> {
        done.map_err(|failure| OutboundError::Failed(self.failure.insert(failure).text.clone()))
    }
}

impl Listener for Call<'_> {
    fn hold(&mut self, bytes: usize) -> outbound::Result<()> {
        self.held += bytes;
        let charged = self.guest.lease.charge(bytes);
        self.unless_over_limit(charged)
    }

    fn text(&mut self, text: &str) -> outbound::Result<()> {
        self.has_relayed |= self.relay;
        let sent = if self.relay { self.guest.report(Report::Chunk(Part::text(text))) } else { Ok(()) };
        self.unless_over_limit(sent)
    }
}
