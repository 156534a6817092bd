//! Who is asking, and what they may do.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::topic::{Filter, REPLIES, SYSTEM};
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

/// Who stands behind a task, an event or a webhook. It is stored, so that their permissions can be
/// looked up again for as long as the work lasts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Principal {
    pub id: Arc<str>,
    /// A fingerprint that distinguishes a key from a later one of the same name, or identifies the
    /// grant that a token matched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential: Option<Arc<str>>,
}

impl Principal {
    /// Whoever has this identity, by any credential.
    pub fn named(id: Arc<str>) -> Self {
        Self { id, credential: None }
    }

    /// Drops an API key's fingerprint, so that a new key of the same name takes over its tasks and events.
    pub fn without_key_fingerprint(self) -> Self {
        if self.id.starts_with("key:") { Self::named(self.id) } else { self }
    }
}

#[derive(Clone, Debug)]
pub struct Caller {
    /// `key:NAME`, `jwt:SUB`, `agent:NAME`, `source:NAME` or `anonymous`.
    pub id: Arc<str>,
    /// As in [`Principal`].
    pub credential: Option<Arc<str>>,
    /// Identifies which of the issuer's keys signed its token.
    pub signer: Option<Arc<str>>,
    /// When its token expires, in milliseconds.
    pub expires_at: Option<u64>,
    pub role: Role,
    /// Patterns for the names of the agents that are this caller's to use.
    pub agents: Vec<WildMatch>,
    /// Set for an agent that calls others. Its patterns reach only what this caller may call too,
    /// while a name that is written in full is the operator's delegation.
    pub on_behalf_of: Option<Arc<Caller>>,
    /// Whether its token is only for those agents' own addresses.
    pub is_confined: bool,
    /// Whether it owns those agents, and so may read their tasks.
    pub deploy: bool,
    pub publish: Vec<Filter>,
    pub subscribe: Vec<Filter>,
    /// The trace that the present request is a part of.
    pub trace: Option<Trace>,
}

impl Caller {
    /// Everyone's id while auth is off.
    pub const ANONYMOUS: &str = "anonymous";

    /// What the id of a broker's source begins with, before the source's name.
    pub const SOURCE: &str = "source:";

    /// Every caller while auth is off, who may do everything.
    pub fn anonymous_admin() -> Self {
        Self { role: Role::Admin, deploy: true, ..Self::named(Self::ANONYMOUS.into()) }
    }

    /// A caller that may do nothing yet.
    pub fn named(id: Arc<str>) -> Self {
        Self {
            id,
            credential: None,
            signer: None,
            expires_at: None,
            role: Role::Caller,
            agents: Vec::new(),
            on_behalf_of: None,
            is_confined: false,
            deploy: false,
            publish: Vec::new(),
            subscribe: Vec::new(),
            trace: None,
        }
    }

    pub fn principal(&self) -> Principal {
        Principal { id: self.id.clone(), credential: self.credential.clone() }
    }

    pub fn is_admin(&self) -> bool {
        self.role == Role::Admin
    }

    pub fn may_call(&self, agent: &str) -> bool {
        let reaches = |pattern: &WildMatch| {
            let is_full_name = || !pattern.pattern_chars().iter().any(|c| matches!(c, '*' | '?'));
            pattern.matches(agent)
                && self.on_behalf_of.as_ref().is_none_or(|caller| is_full_name() || caller.may_call(agent))
        };
        self.is_admin() || self.agents.iter().any(reaches)
    }

    pub fn may_serve(&self, agent: &str) -> bool {
        self.role >= Role::Worker && self.may_call(agent)
    }

    pub fn may_deploy(&self, agent: &str) -> bool {
        self.is_admin() || (self.deploy && self.may_call(agent))
    }

    pub fn may_publish(&self, topic: &str) -> bool {
        if let Some(source) = topic.strip_prefix(REPLIES) {
            return self.id.strip_prefix(Self::SOURCE) == Some(source);
        }
        !topic.starts_with(SYSTEM) && (self.is_admin() || self.publish.iter().any(|own| own.matches(topic)))
    }

    pub fn may_subscribe(&self, filter: &Filter) -> bool {
        self.is_admin() || (!filter.is_system() && self.subscribe.iter().any(|own| own.covers(filter)))
    }

    /// Permissions that both callers have. Where two patterns only overlap, neither is kept.
    pub fn shared_with(&self, other: &Self) -> Self {
        if self.is_admin() {
            return other.clone();
        }
        if other.is_admin() {
            return self.clone();
        }
        Self {
            role: self.role.min(other.role),
            agents: covered_by_both(&self.agents, &other.agents, pattern_covers),
            deploy: self.deploy && other.deploy,
            publish: covered_by_both(&self.publish, &other.publish, Filter::covers),
            subscribe: covered_by_both(&self.subscribe, &other.subscribe, Filter::covers),
            ..self.clone()
        }
    }

    /// Whether it may answer or cancel the task. A child belongs to its parent's caller, but holds
    /// what one agent told another, so it is only for a caller who may call that agent itself.
    pub fn may_change(&self, task: &Summary) -> bool {
        let is_hidden = || {
            (task.parent_id.is_some() || self.is_confined)
                && !self.may_call(&task.agent)
                && !self.may_call(task.addressed_to())
        };
        self.is_admin() || (self.id == task.caller && !is_hidden())
    }

    pub fn may_read(&self, task: &Summary) -> bool {
        self.may_change(task) || self.may_deploy(&task.agent)
    }
}

/// Whether `wide` matches every name that `narrow` does.
pub fn pattern_covers(wide: &WildMatch, narrow: &WildMatch) -> bool {
    // A `?` in `wide` would match the character `*` in `narrow`, though that stands for any text.
    let is_ambiguous = wide.pattern_chars().contains(&'?') && narrow.pattern_chars().contains(&'*');
    wide == narrow || (!is_ambiguous && wide.matches(&narrow.to_string()))
}

/// The items of each list that an item of the other covers.
pub fn covered_by_both<T: Clone + PartialEq>(one: &[T], other: &[T], covers: fn(&T, &T) -> bool) -> Vec<T> {
    let is_covered = |item: &T, list: &[T]| list.iter().any(|wide| covers(wide, item));
    let from_one = one.iter().filter(|item| is_covered(item, other));
    let from_other = other.iter().filter(|item| is_covered(item, one) && !one.contains(item));
    from_one.chain(from_other).cloned().collect()
}
