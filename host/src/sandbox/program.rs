//! One version of a wasm agent, ready to run.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;

use super::bindings::output::Level;
use super::cpu::Lane;
use super::guest::Guest;
use super::log::LineRate;
use super::{Code, LoadError, Sandbox, Turn, convert, failure};
use crate::config::{AgentSettings, Span};
use crate::model::{Card, ErrorCode, Failure, Outcome};

/// How long an agent may take to give its card.
const CARD_TIME: Span = Span::secs(5);

/// What all instances of one version share.
pub struct Profile {
    pub name: Arc<str>,
    pub settings: AgentSettings,
    pub lines: LineRate,
    lane: Lane,
}

pub struct Program {
    pub code: Code,
    pub card: Card,
    /// The memory of an instance that has just started.
    pub base_memory: usize,
    profile: Arc<Profile>,
    sandbox: Arc<Sandbox>,
}

impl Program {
    /// Asks the code for its card. That is guest code too, so it runs under limits, with no grants.
    pub async fn new(
        sandbox: &Arc<Sandbox>,
        name: &str,
        code: Code,
        settings: AgentSettings,
    ) -> Result<Self, LoadError> {
        let profile = Arc::new(Profile {
            name: name.into(),
            settings,
            lines: LineRate::default(),
            lane: Lane::default(),
        });
        let _slot = sandbox.loader.spare_slots.acquire().await;
        let mut store = Guest::store(code.pre.engine(), profile.clone(), sandbox.memory.lease(0));
        let call = async {
            let agent = code.pre.instantiate_async(&mut store).await?;
            let base_memory = store.data().memory;
            wasmtime::error::Ok((agent.skep_agent_handler().call_card(&mut store).await?, base_memory))
        };
        let metered = sandbox.cpu.meter(&profile.lane, CARD_TIME, call);
        let Ok(Ok(called)) = tokio::time::timeout(CARD_TIME.0 * 2, metered).await else {
            let problem = format!("it did not give its card within {CARD_TIME}");
            return Err(LoadError::new(
                problem,
                "Its start-up code and its `card` function must return promptly.",
            ));
        };
        let unusable = |failure: Failure| {
            LoadError::new(
                format!("its card is unusable: {failure}"),
                "`card` runs at every load, with no grants.",
            )
        };
        let (card, base_memory) = called.map_err(|error| unusable(failure::explain(&error)))?;
        let card = convert::card_from_guest(card).map_err(unusable)?;
        Ok(Self { code, card, base_memory, profile, sandbox: sandbox.clone() })
    }

    pub fn name(&self) -> &Arc<str> {
        &self.profile.name
    }

    pub fn settings(&self) -> &AgentSettings {
        &self.profile.settings
    }

    /// Runs one turn in a fresh instance. Dropping the future stops the guest.
    pub async fn run(&self, turn: Turn) -> Result<Outcome, Failure> {
        let eviction = turn.lease.eviction();
        let call = AssertUnwindSafe(self.call(turn)).catch_unwind();
        tokio::select! {
            biased;
            called = self.sandbox.cpu.meter(&self.profile.lane, self.settings().limits.cpu, call) => {
                called?.unwrap_or_else(|_| Err(Failure::new(ErrorCode::Trap, "the sandbox failed; see the gateway's log")))
            }
            failure = eviction => Err(failure),
        }
    }

    async fn call(&self, turn: Turn) -> Result<Outcome, Failure> {
        let task = convert::task_to_guest(&turn.record);
        let mut store = Guest::store(self.code.pre.engine(), self.profile.clone(), turn.lease);
        store.data_mut().task = Some((turn.record.summary.id, turn.host));
        let called = async {
            let agent = self.code.pre.instantiate_async(&mut store).await?;
            agent.skep_agent_handler().call_handle_task(&mut store, &task).await
        };
        match called.await {
            Ok(outcome) => convert::outcome_from_guest(outcome),
            Err(error) => {
                let failure = failure::explain(&error);
                let place =
                    failure::backtrace(&error).map(|frames| format!(" (in {frames})")).unwrap_or_default();
                store.data_mut().log().line(Level::Warn, &format!("{failure}{place}"));
                Err(failure)
            }
        }
    }
}
