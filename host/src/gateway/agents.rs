//! The agents, as each caller may see them.

use std::sync::Arc;

use tokio::sync::watch;

use super::Gateway;
use crate::access::Addressed;
use crate::config::AgentSettings;
use crate::directory::LoadFailure;
use crate::error::{CardError, Result};
use crate::executor::Agent;
use crate::executor::builtin::{Method, find_methods};
use crate::model::{Caller, Card, Digest, Identity, Registration};
use crate::turn::Peer;
use crate::wire::Entry;

/// An agent, as a protocol may describe it.
pub struct Listed {
    agent: Agent,
    pub identity: Identity,
    pub online: bool,
}

impl Listed {
    pub(super) fn new(agent: Agent) -> Self {
        Self { identity: agent.identity(), online: agent.is_online(), agent }
    }

    pub fn name(&self) -> &str {
        self.agent.name()
    }

    pub fn kind(&self) -> &'static str {
        self.agent.kind()
    }

    pub fn card(&self) -> &Arc<Card> {
        self.agent.card()
    }

    pub fn settings(&self) -> &AgentSettings {
        self.agent.settings()
    }

    pub fn digest(&self) -> Option<Digest> {
        self.agent.digest()
    }

    pub fn imports(&self) -> Vec<String> {
        self.agent.imports()
    }

    pub fn registration(&self) -> Option<&Registration> {
        self.agent.registration()
    }

    pub fn offline_reason(&self) -> Option<&str> {
        self.agent.offline_reason()
    }

    pub fn takes_tasks(&self) -> bool {
        self.agent.takes_tasks()
    }

    pub fn has_public_card(&self) -> bool {
        self.agent.has_public_card()
    }

    pub fn entry(&self) -> Entry<'_> {
        Entry::new(self.name(), &self.identity, self.card(), self.registration(), self.online)
            .offline_because(self.offline_reason())
    }
}

impl Gateway {
    /// When an agent or a setting last changed, in milliseconds.
    pub fn agents_changed_at(&self) -> u64 {
        self.services.directory.changed_at()
    }

    /// Waits until the agents that were there at start have loaded or failed.
    pub async fn ready(&self) {
        self.services.directory.ready().await;
    }

    pub fn is_ready(&self) -> bool {
        self.services.directory.is_ready()
    }

    pub async fn agents(&self, caller: &Caller) -> Vec<Listed> {
        self.ready().await;
        self.services.router.agents_of(caller).map(Listed::new).collect()
    }

    /// For a list that its reader may keep, which should have the outside servers that are about to answer.
    pub async fn agents_once_started(&self, caller: &Caller) -> Vec<Listed> {
        self.services.directory.until_all_started().await;
        self.agents(caller).await
    }

    /// Notifies when an agent is added, replaced or removed.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.services.directory.changes()
    }

    pub async fn agent(&self, caller: &Caller, identity: &Identity) -> Result<Listed> {
        self.ready().await;
        let agent =
            self.services.directory.identified(identity).filter(|agent| caller.may_call(agent.name()));
        Ok(Listed::new(agent.ok_or_else(|| CardError::Unknown(identity.to_string()))?))
    }

    /// The files that failed to load and why, of the agents that the caller owns.
    pub async fn load_errors(&self, caller: &Caller) -> Vec<(String, LoadFailure)> {
        self.ready().await;
        self.services
            .directory
            .load_errors()
            .into_iter()
            .filter(|(name, _)| caller.may_deploy(name))
            .collect()
    }

    /// The agent that a message to `target` would reach.
    pub async fn describe(&self, caller: &Caller, target: &str) -> Result<Listed> {
        let router = &self.services.router;
        if let Some(agent) = router.permitted(caller, target).await? {
            return Ok(Listed::new(agent));
        }
        let message = Addressed {
            target,
            method: "message/send",
            attributes: None,
            requester: None,
            seq: None,
            context: &"",
        };
        Ok(Listed::new(router.route(caller, message).await?))
    }

    /// The skills that `caller` may use, best match first. A query leaves out what doesn't match.
    pub async fn methods(&self, caller: &Caller, agent: Option<&str>, query: &str) -> Result<Vec<Method>> {
        self.ready().await;
        let router = &self.services.router;
        let agents: Vec<_> = match agent {
            Some(agent) => vec![router.resolve(caller, agent).await?],
            None => router.agents_of(caller).collect(),
        };
        let callable = agents.iter().filter(|agent| agent.takes_tasks());
        let peers =
            callable.map(|agent| Peer { name: agent.name().clone(), card: agent.card().clone() }).collect();
        Ok(find_methods(peers, query).await)
    }
}
