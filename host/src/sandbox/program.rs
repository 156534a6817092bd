//! One version of a wasm agent, ready to run.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::cpu::AgentQueue;
use super::guest::Guest;
use super::log::LineRateLimit;
use super::quota::Quota;
use super::reuse::{Idle, Instance};
use super::shape::Input;
use super::{Code, LoadError, Sandbox, convert, failure};
use crate::config::{AgentSettings, Span};
use crate::model::{Card, Digest, ErrorCode, Failure, Outcome};
use crate::turn::Turn;

/// How long an agent may take to give its card.
const CARD_TIMEOUT: Span = Span::secs(5);

/// What all instances of one version share.
pub struct Profile {
    pub name: Arc<str>,
    pub settings: AgentSettings,
    pub lines: LineRateLimit,
    pub quota: Quota,
    /// Its tasks wait here for CPU time.
    queue: AgentQueue,
}

pub struct Program {
    pub code: Code,
    pub card: Arc<Card>,
    /// The memory of an instance that has just started.
    pub base_memory: usize,
    profile: Arc<Profile>,
    sandbox: Arc<Sandbox>,
    idle: Idle,
    /// The versions before it on which turns are being resumed.
    earlier: tokio::sync::Mutex<HashMap<Digest, Weak<Program>>>,
}

impl Program {
    /// Asks the code for its card. That is guest code too, so it runs under limits, with no grants.
    pub async fn new(
        sandbox: &Arc<Sandbox>,
        name: &str,
        code: Code,
        settings: AgentSettings,
    ) -> Result<Self, LoadError> {
        sandbox.own_files.check_grants(&settings)?;
        if settings.reuse && !code.shape.is_reusable() {
            let problem = format!("it is a {}, whose instance can run only one task", code.shape.name());
            return Err(LoadError::new(problem, format!("Take `reuse` out of {name}.toml.")));
        }
        code.shape.check(&settings)?;
        let profile = Arc::new(Profile {
            name: name.into(),
            quota: Quota::new(&settings),
            settings,
            lines: LineRateLimit::default(),
            queue: AgentQueue::default(),
        });
        let _slot = sandbox.loader.spare_slots.acquire().await;
        let mut store = Guest::store(code.pre.engine(), profile.clone(), sandbox.memory.lease(0, None));
        let call = async {
            let exports = code.pre.instantiate_async(&mut store).await?;
            let base_memory = store.data().memory;
            let card = code.shape.card(&mut store, exports).await?;
            wasmtime::error::Ok((card, base_memory))
        };
        let metered = sandbox.cpu.meter(&profile.queue, &profile.name, CARD_TIMEOUT, 0, call);
        let Ok(Ok(called)) = tokio::time::timeout(CARD_TIMEOUT.0 * 2, metered).await else {
            let problem = format!("it did not give its card within {CARD_TIMEOUT}");
            return Err(LoadError::transient(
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
        let memory_limit = profile.settings.limits.memory;
        let (mut card, base_memory) =
            called.map_err(|error| unusable(failure::explain(&error, memory_limit)))?;
        if let Some(description) = &profile.settings.description {
            card.description.clone_from(description);
        }
        // Compiling its schemas can take a while.
        let card = sandbox.blocking(move |_| convert::card_from_guest(card).map_err(unusable)).await?;
        Ok(Self {
            code,
            card: card.into(),
            base_memory,
            profile,
            sandbox: sandbox.clone(),
            idle: Idle::default(),
            earlier: Default::default(),
        })
    }

    pub fn name(&self) -> &Arc<str> {
        &self.profile.name
    }

    pub fn settings(&self) -> &AgentSettings {
        &self.profile.settings
    }

    /// The `.wasm` file that it was compiled from, unless the cache has lost that.
    pub async fn file(&self) -> Option<Vec<u8>> {
        self.sandbox.source_of(self.code.digest).await
    }

    /// This agent with the code that has this digest, under the settings that it has now, less those
    /// with which no turn can be replayed.
    pub async fn earlier_version(
        &self,
        digest: Digest,
        file: BoxFuture<'_, Option<Vec<u8>>>,
    ) -> Result<Arc<Self>, String> {
        let mut earlier = self.earlier.lock().await;
        if let Some(program) = earlier.get(&digest).and_then(Weak::upgrade) {
            return Ok(program);
        }
        let code = self.sandbox.load_earlier(digest, file).await?;
        let mut settings = AgentSettings { reuse: false, ..self.settings().clone() };
        for dir in &mut settings.allow.dirs {
            dir.write = false;
        }
        let program = Self::new(&self.sandbox, self.name(), code, settings).await;
        let program = Arc::new(program.map_err(|error| error.to_string())?);
        earlier.retain(|_, program| program.strong_count() > 0);
        earlier.insert(digest, Arc::downgrade(&program));
        Ok(program)
    }

    /// Runs one turn. Dropping the future stops the guest.
    pub async fn run(&self, turn: Turn) -> Result<Outcome, Failure> {
        let eviction = turn.lease.eviction();
        let caller = turn.record.summary.caller.clone();
        let size = turn.record.size() - turn.record.work.journal.size();
        let call = AssertUnwindSafe(self.call(turn, size)).catch_unwind();
        let panicked = || Failure::new(ErrorCode::Trap, "the sandbox failed; see the gateway's log");
        tokio::select! {
            biased;
            called = self.sandbox.cpu.meter(&self.profile.queue, &caller, self.settings().limits.cpu, size, call) => {
                called?.unwrap_or_else(|_| Err(panicked()))
            }
            failure = eviction => Err(failure),
        }
    }

    /// Fails if any granted folder can't be opened, since a turn without it could give a wrong result.
    fn open_folders(&self, guest: &mut Guest) -> Result<(), String> {
        let dirs = &self.settings().allow.dirs;
        if dirs.is_empty() {
            return Ok(());
        }
        guest.open_folders()?;
        dirs.iter().try_for_each(|dir| self.sandbox.own_files.check(&dir.host))
    }

    /// `size` is that of the task without its journal.
    async fn call(&self, turn: Turn, size: usize) -> Result<Outcome, Failure> {
        let Turn { record, messages, context, mut lease, .. } = turn;
        let reuse = self.settings().reuse;
        let input = Input { record: &record, messages };
        let reused = if reuse { self.idle.take() } else { None };
        // The record and its converted copy stay in memory for the whole turn.
        lease.charge(2 * size + reused.as_ref().map_or(0, |reused| reused.store.data().memory))?;
        let (mut store, exports, turns) = match reused {
            Some(Instance { mut store, exports, turns }) => {
                store.data_mut().lease = lease;
                (store, Some(exports), turns)
            }
            None => (Guest::store(self.code.pre.engine(), self.profile.clone(), lease), None, 0),
        };
        store.data_mut().begin_turn(record.summary.id, context);
        self.code.shape.prepare(store.data_mut(), input);
        if let Err(problem) = self.open_folders(store.data_mut()) {
            // The path is for the agent's owners, not for its caller.
            store.data_mut().log().host_error(&problem);
            return Err(Failure::new(
                ErrorCode::Trap,
                "a folder of the agent's can't be opened; the gateway's log says why",
            ));
        }
        let called = async {
            let exports = match exports {
                Some(exports) => exports,
                None => self.code.pre.instantiate_async(&mut store).await?,
            };
            let outcome = self.code.shape.run(&mut store, exports, input).await?;
            store.data_mut().deliver_requests().await;
            wasmtime::error::Ok((outcome, exports))
        };
        match called.await {
            Ok((outcome, exports)) => {
                if reuse {
                    self.idle.offer(&self.sandbox, Instance { store, exports, turns });
                }
                outcome
            }
            Err(error) => {
                let failure = failure::explain(&error, self.settings().limits.memory);
                let location =
                    failure::backtrace(&error).map(|frames| format!(" (in {frames})")).unwrap_or_default();
                store.data_mut().log().host_error(&format!("{failure}{location}"));
                Err(failure)
            }
        }
    }
}
