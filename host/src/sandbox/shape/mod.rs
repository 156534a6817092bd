//! The shapes of file that can be an agent. Each says how a task goes in, and how its result comes out.

mod command;
mod functions;
mod handler;
mod http;
mod input;
mod output;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};

pub use self::output::Output;
use super::LoadError;
use super::bindings::types::AgentCard;
use super::guest::Guest;
use crate::config::AgentSettings;
use crate::model::{Outcome, Part, Record};

/// The task, as far as one turn sees it.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub record: &'a Record,
    /// How many of the record's messages the turn is given.
    pub messages: usize,
}

impl Input<'_> {
    fn parts(&self) -> &[Part] {
        self.record.work.messages[..self.messages].last().map_or(&[], |message| &message.parts)
    }
}

/// How a turn ended. An outer error stopped the guest, and an inner one is the guest's own answer.
pub type Ending = wasmtime::Result<Result<Outcome, crate::model::Failure>>;

#[async_trait]
pub trait Shape: Send + Sync {
    /// What `skep inspect` calls it.
    fn name(&self) -> &'static str;

    async fn card(&self, store: &mut Store<Guest>, instance: Instance) -> wasmtime::Result<AgentCard>;

    /// Whether an instance that has run one turn can run another.
    fn is_reusable(&self) -> bool {
        true
    }

    /// Refuses settings under which a file of this shape couldn't run.
    fn check(&self, _: &AgentSettings) -> Result<(), LoadError> {
        Ok(())
    }

    /// Comes before any of the guest's code runs.
    fn prepare(&self, _: &mut Guest, _: Input<'_>) {}

    async fn run(&self, store: &mut Store<Guest>, instance: Instance, input: Input<'_>) -> Ending;
}

/// The first shape that the component has. `source` is the file that it was compiled from.
pub fn of(pre: &InstancePre<Guest>, source: &Path) -> wasmtime::Result<Arc<dyn Shape>> {
    let component = pre.component().component_type();
    let exports =
        |interface: &str| component.exports(pre.engine()).any(|(name, _)| name.starts_with(interface));
    Ok(if exports("skep:agent/handler@") {
        Arc::new(handler::Handler::new(pre)?)
    } else if exports("wasi:http/incoming-handler@") {
        Arc::new(http::Server::new(pre)?)
    } else if exports("wasi:cli/run@") {
        Arc::new(command::Command::new(pre)?)
    } else {
        Arc::new(functions::Functions::new(pre, source)?)
    })
}

/// For a file that says nothing about itself.
fn plain_card(description: &str) -> AgentCard {
    AgentCard { description: description.into(), version: "0.0.0".into(), skills: Vec::new(), extra: None }
}
