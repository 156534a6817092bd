//! The directory, as each caller may see and change it.

use std::sync::Arc;

use super::{Error, Gateway, Result};
use crate::directory::{Agent, CardError};
use crate::model::text::quoted;
use crate::model::{Caller, Card, Identity, Registration, name};

/// An agent, as a list shows it.
pub struct Listed {
    agent: Agent,
    pub identity: Identity,
    pub online: bool,
}

pub enum Description<'a> {
    Wasm(&'a Card),
    Remote(&'a Registration),
}

impl Listed {
    pub fn name(&self) -> &str {
        self.agent.name()
    }

    pub fn card(&self) -> &Arc<Card> {
        self.agent.card()
    }

    pub fn description(&self) -> Description<'_> {
        match &self.agent {
            Agent::Wasm(program) => Description::Wasm(&program.card),
            Agent::Remote(remote, _) => Description::Remote(&remote.registration),
        }
    }
}

impl Gateway {
    /// Waits until the agents that were there at start have loaded or failed.
    pub async fn ready(&self) {
        self.directory.ready().await;
    }

    pub async fn agents(&self, caller: &Caller) -> Vec<Listed> {
        self.ready().await;
        self.agents_of(caller).map(|agent| self.listed(agent)).collect()
    }

    pub async fn agent(&self, caller: &Caller, identity: &Identity) -> Result<Listed> {
        self.ready().await;
        let agent = self.directory.identified(identity).filter(|agent| caller.may_call(agent.name()));
        Ok(self.listed(agent.ok_or_else(|| CardError::Unknown(identity.to_string()))?))
    }

    pub async fn register(&self, caller: &Caller, card: Registration) -> Result<()> {
        check_serves(caller, &card.identity)?;
        let directory = self.directory.clone();
        detached(async move { directory.register(card).await }).await
    }

    pub async fn deregister(&self, caller: &Caller, identity: Identity) -> Result<()> {
        check_serves(caller, &identity)?;
        let directory = self.directory.clone();
        detached(async move { directory.deregister(&identity).await }).await
    }

    pub fn heartbeat(&self, caller: &Caller, identity: &Identity) -> Result<()> {
        check_serves(caller, identity)?;
        Ok(self.directory.heartbeat(identity)?)
    }

    /// The agent that `target` names, if the caller may call it.
    pub(super) async fn resolve(&self, caller: &Caller, target: &str) -> Result<Agent> {
        let agent = match self.directory.named(target) {
            Some(agent) => Some(agent),
            None => Box::pin(self.directory.resolve(target)).await,
        };
        // The refusal is the same whether or not the agent exists.
        if !caller.may_call(agent.as_ref().map_or(target, |agent| agent.name())) {
            return Err(Error::Forbidden(format!("{} may not call {}", caller.id, quoted(target))));
        }
        agent.ok_or_else(|| self.unknown(caller, target))
    }

    fn unknown(&self, caller: &Caller, target: &str) -> Error {
        let known: Vec<_> = self.agents_of(caller).collect();
        let advice = match name::nearest(target, known.iter().map(|agent| &**agent.name())) {
            _ if self.directory.is_broken(target) => {
                "its file failed to load, and the gateway's log says why".into()
            }
            Some(nearest) => format!("did you mean \"{nearest}\"?"),
            None => "there are no agents yet".into(),
        };
        Error::UnknownAgent(format!("unknown agent {}; {advice}", quoted(target)))
    }

    fn agents_of(&self, caller: &Caller) -> impl Iterator<Item = Agent> {
        self.directory.all().into_iter().filter(|agent| caller.may_call(agent.name()))
    }

    fn listed(&self, agent: Agent) -> Listed {
        Listed { identity: agent.identity(), online: self.directory.is_online(&agent), agent }
    }
}

fn check_serves(caller: &Caller, identity: &Identity) -> Result<()> {
    identity.check().map_err(Error::Invalid)?;
    let name = identity.name();
    if !caller.may_serve(&name) {
        let text = format!(
            "{} may not serve {name}; that takes the role `worker`, and {name} among its `agents`",
            caller.id
        );
        return Err(Error::Forbidden(text));
    }
    Ok(())
}

/// Finishes a change even if its caller hangs up, so that the store and the directory agree.
async fn detached(change: impl Future<Output = Result<(), CardError>> + Send + 'static) -> Result<()> {
    Ok(tokio::spawn(change).await.map_err(|_| Error::Stopping)??)
}
