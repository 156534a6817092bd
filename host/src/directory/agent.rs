//! An agent of any kind.

use std::sync::{Arc, LazyLock};

use super::Remote;
use super::registry::REGISTRY;
use crate::config::AgentSettings;
use crate::model::{Card, Holder, Identity, Record};
use crate::sandbox::Program;

#[derive(Clone)]
pub enum Agent {
    Wasm(Arc<Program>),
    Remote(Arc<Remote>, Arc<AgentSettings>),
    Elsewhere(Elsewhere),
    /// The built-in agent that knows the others.
    Registry,
}

/// A wasm agent that only other nodes have.
#[derive(Clone)]
pub struct Elsewhere {
    pub name: Arc<str>,
    pub card: Arc<Card>,
    pub public_card: bool,
}

impl Agent {
    pub fn name(&self) -> &Arc<str> {
        match self {
            Self::Wasm(program) => program.name(),
            Self::Remote(remote, _) => &remote.name,
            Self::Elsewhere(agent) => &agent.name,
            Self::Registry => &REGISTRY.name,
        }
    }

    pub fn settings(&self) -> &AgentSettings {
        static UNKNOWN: LazyLock<AgentSettings> = LazyLock::new(AgentSettings::default);
        match self {
            Self::Wasm(program) => program.settings(),
            Self::Remote(_, settings) => settings,
            Self::Elsewhere(..) => &UNKNOWN,
            Self::Registry => &REGISTRY.settings,
        }
    }

    pub fn card(&self) -> &Arc<Card> {
        match self {
            Self::Wasm(program) => &program.card,
            Self::Remote(remote, _) => &remote.card,
            Self::Elsewhere(agent) => &agent.card,
            Self::Registry => &REGISTRY.card,
        }
    }

    pub fn identity(&self) -> Identity {
        match self {
            Self::Remote(remote, _) => remote.registration.identity.clone(),
            _ => Identity::of_wasm(self.name()),
        }
    }

    pub fn has_public_card(&self) -> bool {
        match self {
            Self::Elsewhere(agent) => agent.public_card,
            _ => self.settings().public_card,
        }
    }

    pub fn holder(&self) -> Holder {
        match self {
            Self::Remote(remote, _) => {
                let (identity, founder) =
                    (remote.registration.identity.clone(), remote.registration.founder.clone());
                Holder::Remote(Box::new(crate::model::RemoteHolder { identity, founder }))
            }
            _ => Holder::Local,
        }
    }

    /// Whether it is the agent that the task was accepted for, and not just one of the same name.
    pub fn is_for(&self, task: &Record) -> bool {
        task.work.holder.as_ref().is_none_or(|holder| *holder == self.holder())
    }

    /// A remote agent that has never polled may only be a caller with a card.
    pub fn takes_tasks(&self) -> bool {
        !matches!(self, Self::Remote(remote, _) if !remote.has_polled())
    }

    pub fn program(&self) -> Option<&Arc<Program>> {
        match self {
            Self::Wasm(program) => Some(program),
            _ => None,
        }
    }
}
