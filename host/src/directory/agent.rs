//! An agent of any kind.

use std::sync::{Arc, LazyLock};

use super::Remote;
use super::registry::REGISTRY;
use crate::config::AgentSettings;
use crate::model::{Card, Identity};
use crate::sandbox::Program;

#[derive(Clone)]
pub enum Agent {
    Wasm(Arc<Program>),
    Remote(Arc<Remote>, Arc<AgentSettings>),
    /// A wasm agent that only other nodes have.
    Elsewhere(Arc<str>, Arc<Card>),
    /// The built-in agent that knows the others.
    Registry,
}

impl Agent {
    pub fn name(&self) -> &Arc<str> {
        match self {
            Self::Wasm(program) => program.name(),
            Self::Remote(remote, _) => &remote.name,
            Self::Elsewhere(name, _) => name,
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
            Self::Elsewhere(_, card) => card,
            Self::Registry => &REGISTRY.card,
        }
    }

    pub fn identity(&self) -> Identity {
        match self {
            Self::Remote(remote, _) => remote.registration.identity.clone(),
            _ => Identity::of_wasm(self.name()),
        }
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
