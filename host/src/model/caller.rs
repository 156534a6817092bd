//! Who is asking, and what they may do.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::topic::{Filter, SYSTEM};
use super::{Summary, Trace};

#[derive(
    Clone, Copy, Debug, Default, Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Lists and calls its agents, and follows its own tasks
    #[default]
    Caller,
    /// Also registers and serves its agents
    Worker,
    /// Does everything
    Admin,
}

#[derive(Clone, Debug)]
pub struct Caller {
    /// `key:NAME`, `jwt:SUB` or `anonymous`.
    pub id: Arc<str>,
    pub role: Role,
    /// Patterns for the names of the agents that are this caller's to use.
    pub agents: Vec<WildMatch>,
    /// Whether it owns those agents, and so may read their tasks.
    pub deploy: bool,
    pub publish: Vec<Filter>,
    pub subscribe: Vec<Filter>,
    /// The trace that the present request is a part of.
    pub trace: Option<Trace>,
}

impl Caller {
    pub fn anonymous() -> Self {
        Self { role: Role::Admin, deploy: true, ..Self::named("anonymous".into()) }
    }

    /// A caller that may do nothing yet.
    pub fn named(id: Arc<str>) -> Self {
        Self {
            id,
            role: Role::Caller,
            agents: Vec::new(),
            deploy: false,
            publish: Vec::new(),
            subscribe: Vec::new(),
            trace: None,
        }
    }

    pub fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }

    pub fn may_call(&self, agent: &str) -> bool {
        self.is_admin() || self.agents.iter().any(|pattern| pattern.matches(agent))
    }

    pub fn may_serve(&self, agent: &str) -> bool {
        self.role >= Role::Worker && self.may_call(agent)
    }

    pub fn may_deploy(&self, agent: &str) -> bool {
        self.is_admin() || (self.deploy && self.may_call(agent))
    }

    pub fn may_publish(&self, topic: &str) -> bool {
        !topic.starts_with(SYSTEM) && (self.is_admin() || self.publish.iter().any(|own| own.matches(topic)))
    }

    pub fn may_subscribe(&self, filter: &Filter) -> bool {
        self.is_admin() || (!filter.is_system() && self.subscribe.iter().any(|own| own.covers(filter)))
    }

    /// Whether it may answer or cancel the task.
    pub fn may_change(&self, task: &Summary) -> bool {
        self.is_admin() || self.id == task.caller
    }

    pub fn may_read(&self, task: &Summary) -> bool {
        self.may_change(task) || self.may_deploy(&task.agent)
    }
}
