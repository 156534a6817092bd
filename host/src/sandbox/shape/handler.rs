//! A component that exports `skep:agent/handler`, as the SDKs make it.

use async_trait::async_trait;
use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};

use super::{Ending, Input, Shape};
use crate::sandbox::bindings::AgentIndices;
use crate::sandbox::bindings::types::AgentCard;
use crate::sandbox::convert;
use crate::sandbox::guest::Guest;

pub struct Handler(AgentIndices);

impl Handler {
    pub fn new(pre: &InstancePre<Guest>) -> wasmtime::Result<Self> {
        AgentIndices::new(pre).map(Self)
    }
}

#[async_trait]
impl Shape for Handler {
    fn name(&self) -> &'static str {
        "skep agent"
    }

    async fn card(&self, store: &mut Store<Guest>, instance: Instance) -> wasmtime::Result<AgentCard> {
        let agent = self.0.load(&mut *store, &instance)?;
        agent.skep_agent_handler().call_card(store).await
    }

    async fn run(&self, store: &mut Store<Guest>, instance: Instance, input: Input<'_>) -> Ending {
        let agent = self.0.load(&mut *store, &instance)?;
        let task = convert::task_to_guest(input.record, input.messages);
        let outcome = agent.skep_agent_handler().call_handle_task(store, &task).await?;
        Ok(convert::outcome_from_guest(outcome))
    }
}
