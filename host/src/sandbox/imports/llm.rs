//! `skep:agent/llm`.

use super::{Answer, answer};
use crate::model::{Failure, Part, Report};
use crate::outbound::llm::Listener;
use crate::outbound::{self, OutboundError};
use crate::sandbox::bindings::llm::Host;
use crate::sandbox::guest::Guest;
use crate::turn::CallResult;

/// Counts one model call against its turn's memory and output.
struct Call<'a> {
    guest: &'a mut Guest,
    /// The bytes that are kept only until the call returns.
    held: usize,
    /// A limit that the turn broke, which ends it.
    failure: Option<Failure>,
}

impl Host for Guest {
    async fn chat(&mut self, model: String, request: String, relay: bool) -> Answer<String> {
        let mut call = Call { guest: self, held: 0, failure: None };
        let reply = call.run(&model, request, relay).await;
        call.guest.lease.refund(call.held);
        match call.failure {
            Some(failure) => Err(failure.into()),
            None => answer(reply),
        }
    }
}

impl Call<'_> {
    async fn run(&mut self, model: &str, request: String, relay: bool) -> CallResult<String> {
        let context = self.guest.context()?;
        context.chat(model, request, relay, self).await
    }

    /// Remembers a broken limit, so that it ends the turn as well as the call.
    fn record_failure(&mut self, result: Result<(), Failure>) -> outbound::Result<()> {
        let Err(failure) = result else { return Ok(()) };
        let error = OutboundError::Failed(failure.text.clone());
        self.failure = Some(failure);
        Err(error)
    }
}

impl Listener for Call<'_> {
    fn hold(&mut self, bytes: usize) -> outbound::Result<()> {
        self.held += bytes;
        let charged = self.guest.lease.charge(bytes);
        self.record_failure(charged)
    }

    fn text(&mut self, text: &str) -> outbound::Result<()> {
        let sent = self.guest.report(Report::Chunk(Part::text(text)));
        self.record_failure(sent)
    }
}
