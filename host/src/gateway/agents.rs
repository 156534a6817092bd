//! The directory, as each caller may see and change it.

use std::sync::Arc;

use super::routing::Addressed;
use super::{Error, Gateway, Result};
use crate::config::AgentSettings;
use crate::directory::{Agent, CardError, LoadFailure, Remote};
use crate::model::text::{quoted, shorten};
use crate::model::{Caller, Card, Identity, Registration, Summary, name};
use crate::wire::Entry;

/// An agent, as a list shows it.
pub struct Listed {
    agent: Agent,
    pub identity: Identity,
    pub online: bool,
}

impl Listed {
    pub fn name(&self) -> &str {
        self.agent.name()
    }

    pub fn card(&self) -> &Arc<Card> {
        self.agent.card()
    }

    pub fn registration(&self) -> Option<&Registration> {
        match &self.agent {
            Agent::Remote(remote, _) => Some(&remote.registration),
            _ => None,
        }
    }

    pub fn takes_tasks(&self) -> bool {
        self.agent.takes_tasks()
    }

    pub fn has_public_card(&self) -> bool {
        self.agent.has_public_card()
    }

    pub fn entry(&self) -> Entry<'_> {
        Entry::new(self.name(), &self.identity, self.card(), self.registration(), self.online)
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

    /// Stirs whenever the agents may have changed.
    pub fn changes(&self) -> tokio::sync::watch::Receiver<u64> {
        self.directory.changes()
    }

    /// The one name of the agent that `target` stands for. A name that only a route knows is its own.
    pub fn name_of(&self, target: &str) -> String {
        self.directory.known_as(target).map_or_else(|| target.to_owned(), |agent| agent.name().to_string())
    }

    /// Whether the task was sent to `target`, or runs there.
    pub fn belongs_to(&self, task: &Summary, target: &str) -> bool {
        let name = self.name_of(target);
        self.names_for(task).contains(&name)
    }

    pub async fn agent(&self, caller: &Caller, identity: &Identity) -> Result<Listed> {
        self.ready().await;
        let agent = self.directory.identified(identity).filter(|agent| caller.may_call(agent.name()));
        Ok(self.listed(agent.ok_or_else(|| CardError::Unknown(identity.to_string()))?))
    }

    pub async fn register(&self, caller: &Caller, card: Registration) -> Result<()> {
        check_serves(caller, &card.identity)?;
        let card = Registration { founder: Some(caller.id.clone()), ..card };
        let directory = self.directory.clone();
        detached(async move { directory.register(card).await }).await?;
        self.spread().await;
        Ok(())
    }

    pub async fn deregister(&self, caller: &Caller, identity: Identity) -> Result<()> {
        check_serves(caller, &identity)?;
        let directory = self.directory.clone();
        let name = identity.name();
        detached(async move { directory.deregister(&identity).await }).await?;
        self.inboxes.close_unless(|other| other != name);
        self.spread().await;
        Ok(())
    }

    pub fn heartbeat(&self, caller: &Caller, identity: &Identity) -> Result<()> {
        check_serves(caller, identity)?;
        Ok(self.directory.heartbeat(identity)?)
    }

    /// The files that failed to load and why, of the agents that the caller owns.
    pub async fn load_errors(&self, caller: &Caller) -> Vec<(String, LoadFailure)> {
        self.ready().await;
        self.directory.load_errors().into_iter().filter(|(name, _)| caller.may_deploy(name)).collect()
    }

    /// The agent that a message to `target` would reach.
    pub async fn describe(&self, caller: &Caller, target: &str) -> Result<Listed> {
        if let Some(agent) = self.permitted(caller, target).await? {
            return Ok(self.listed(agent));
        }
        let message = Addressed {
            target,
            method: "message/send",
            attributes: None,
            requester: None,
            seq: None,
            context: &"",
        };
        Ok(self.listed(self.route(caller, message).await?))
    }

    /// The remote agent that `target` names, if the caller may serve it.
    pub(super) fn served(&self, caller: &Caller, target: &str) -> Result<(Arc<Remote>, Arc<AgentSettings>)> {
        let agent =
            self.directory.known_as(target).or_else(|| self.directory.named(&target.replace('.', "-")));
        let unknown = Identity::parse(target).map_or_else(|| target.to_owned(), |identity| identity.name());
        check_serves_name(caller, agent.as_ref().map_or(&unknown, |agent| agent.name()), target)?;
        match agent {
            Some(Agent::Remote(remote, settings)) => Ok((remote, settings)),
            Some(other) => Err(CardError::IsWasm(other.name().to_string()).into()),
            None => Err(CardError::Unknown(quoted(target)).into()),
        }
    }

    /// The agent that `target` names, if the caller may call it.
    pub(super) async fn resolve(&self, caller: &Caller, target: &str) -> Result<Agent> {
        self.permitted(caller, target).await?.ok_or_else(|| self.unknown(caller, target))
    }

    /// Refuses in the same way whether or not the agent exists.
    pub(super) async fn permitted(&self, caller: &Caller, target: &str) -> Result<Option<Agent>> {
        let agent = match self.directory.named(target) {
            Some(agent) => Some(agent),
            None => Box::pin(self.directory.resolve(target)).await,
        };
        if !caller.may_call(agent.as_ref().map_or(target, |agent| agent.name())) {
            return Err(Error::Forbidden(format!("{} may not call {}", caller.id, quoted(target))));
        }
        Ok(agent)
    }

    pub(super) fn unknown(&self, caller: &Caller, target: &str) -> Error {
        if self.directory.is_loading(target) {
            return Error::Busy(format!("the agent {target} is still compiling"));
        }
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

    pub(super) fn agents_of(&self, caller: &Caller) -> impl Iterator<Item = Agent> {
        self.directory.all().into_iter().filter(|agent| caller.may_call(agent.name()))
    }

    fn listed(&self, agent: Agent) -> Listed {
        Listed { identity: agent.identity(), online: self.directory.is_online(&agent), agent }
    }
}

fn check_serves(caller: &Caller, identity: &Identity) -> Result<()> {
    identity.check().map_err(Error::Invalid)?;
    check_serves_name(caller, &identity.name(), &identity.name())
}

/// The refusal repeats only what the caller `typed`, which may be a card's name.
fn check_serves_name(caller: &Caller, name: &str, typed: &str) -> Result<()> {
    if !caller.may_serve(name) {
        let name = shorten(typed, 200);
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
