//! A WASI command. The task is its stdin, and its stdout is the result.

use async_trait::async_trait;
use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::CommandIndices;

use super::{Ending, Input, Output, Shape, input, plain_card};
use crate::config::{AgentSettings, Size};
use crate::model::{ErrorCode, Failure};
use crate::sandbox::LoadError;
use crate::sandbox::bindings::types::AgentCard;
use crate::sandbox::guest::Guest;
use crate::sandbox::imports::Pipes;

/// The adapter for WASI preview 1 has one page of memory, through which these must pass.
const MAX_STRINGS: Size = Size(48 << 10);
/// For its pointers and lengths.
const ROOM_PER_STRING: usize = 16;

pub struct Command(CommandIndices);

impl Command {
    pub fn new(pre: &InstancePre<Guest>) -> wasmtime::Result<Self> {
        CommandIndices::new(pre).map(Self)
    }
}

#[async_trait]
impl Shape for Command {
    fn name(&self) -> &'static str {
        "WASI command"
    }

    async fn card(&self, _: &mut Store<Guest>, _: Instance) -> wasmtime::Result<AgentCard> {
        Ok(plain_card("A program that reads the message, and writes its answer"))
    }

    /// A program's `main` expects to run once.
    fn is_reusable(&self) -> bool {
        false
    }

    fn check(&self, settings: &AgentSettings) -> Result<(), LoadError> {
        let arguments = settings.args.iter().map(String::len);
        let variables = settings.env.iter().map(|(name, value)| name.len() + value.len());
        let size: usize = arguments.chain(variables).map(|length| length + ROOM_PER_STRING).sum();
        if size <= MAX_STRINGS.0 {
            return Ok(());
        }
        Err(LoadError::new(
            format!("its `args` and `[env]` take more than the {MAX_STRINGS} that a command may have"),
            "Put long text in a file, and grant its folder in `allow.dirs`.",
        ))
    }

    fn prepare(&self, guest: &mut Guest, input: Input<'_>) {
        let limit = guest.profile.settings.limits.output;
        let pipes = |context| Pipes::new(input::bytes_of(input.parts()), Output::new(context, limit));
        guest.pipes = guest.context().ok().map(pipes);
    }

    async fn run(&self, store: &mut Store<Guest>, instance: Instance, _: Input<'_>) -> Ending {
        let command = self.0.load(&mut *store, &instance)?;
        let has_succeeded = match command.wasi_cli_run().call_run(&mut *store).await {
            Ok(result) => result.is_ok(),
            Err(error) => match error.downcast_ref() {
                Some(I32Exit(status)) => *status == 0,
                None => return Err(error),
            },
        };
        let pipes = store.data().pipes.as_ref().ok_or_else(|| wasmtime::format_err!("it has no stdio"))?;
        if has_succeeded {
            return Ok(pipes.stdout().finish(None));
        }
        // WASI 0.2 tells only whether the status was 0.
        let text = match pipes.end_of_stderr().trim() {
            "" => "the program failed, and wrote nothing to stderr".to_owned(),
            stderr => format!("the program failed: {stderr}"),
        };
        Ok(Err(Failure::new(ErrorCode::AgentError, text)))
    }
}
