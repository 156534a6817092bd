//! An agent that is a `.wasm` file, and runs in the sandbox.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use super::{Agent, Executor, Needs, Slot, TurnError};
use crate::config::AgentSettings;
use crate::model::{Card, Digest, Outcome};
use crate::sandbox::Program;
use crate::turn::Turn;

#[async_trait]
impl Executor for Program {
    fn kind(&self) -> &'static str {
        "wasm"
    }

    fn name(&self) -> &Arc<str> {
        Program::name(self)
    }

    fn card(&self) -> &Arc<Card> {
        &self.card
    }

    fn settings(&self) -> &AgentSettings {
        Program::settings(self)
    }

    fn needs(&self) -> Needs {
        let settings = self.settings();
        Needs::Slot(Slot {
            concurrency: settings.limits.concurrency,
            memory: self.base_memory,
            may_start_children: !settings.allow.agents.is_empty(),
        })
    }

    async fn run(&self, turn: Turn) -> Result<Outcome, TurnError> {
        Ok(Program::run(self, turn).await?)
    }

    fn has_unseen_effects(&self) -> bool {
        self.settings().writes_files()
    }

    /// An instance that is reused, or that writes files, depends on more than its answers.
    fn replayable_code(&self) -> Option<Digest> {
        let settings = self.settings();
        (!settings.reuse && !settings.writes_files()).then_some(self.code.digest)
    }

    async fn code_file(&self) -> Option<Vec<u8>> {
        self.file().await
    }

    async fn with_code(&self, code: Digest, file: BoxFuture<'_, Option<Vec<u8>>>) -> Result<Agent, String> {
        Ok(self.earlier_version(code, file).await?)
    }

    fn digest(&self) -> Option<Digest> {
        Some(self.code.digest)
    }

    fn imports(&self) -> Vec<String> {
        self.code.imports()
    }
}
