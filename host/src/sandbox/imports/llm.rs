//! `skep:agent/llm`.

use super::Answer;
use crate::model::text::quoted;
use crate::model::{Failure, Part, Report};
use crate::outbound::llm::{Chat, Listener};
use crate::outbound::{self, OutboundError};
use crate::sandbox::bindings::llm::Host;
use crate::sandbox::guest::Guest;
use crate::sandbox::{HostError, HostResult};

struct Call<'a> {
    guest: &'a mut Guest,
    relay: bool,
    /// The bytes that are kept only until the call returns.
    held: usize,
    /// A limit that the turn broke, which ends it.
    failure: Option<Failure>,
}

impl Host for Guest {
    async fn chat(&mut self, model: String, request: String, relay: bool) -> Answer<String> {
        let mut call = Call { guest: self, relay, held: 0, failure: None };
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
        let reply =
            Chat { model: &model, fields, stream: self.relay, limit, trace: host.trace() }.run(self).await;
        reply.map(|message| message.into_string()).map_err(|error| match error {
            OutboundError::TooLarge(_) => error.into(),
            OutboundError::TooSlow(_) => HostError::Failed(format!(
                "the model {name} failed: {error}; `timeout` in [llm.{name}] allows more"
            )),
            _ => HostError::Failed(format!("the model {name} failed: {error}")),
        })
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
        let sent = if self.relay { self.guest.report(Report::Chunk(Part::text(text))) } else { Ok(()) };
        self.unless_over_limit(sent)
    }
}
