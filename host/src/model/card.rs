//! What agents say about themselves.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Json;

/// An agent's card.
#[derive(Clone, Debug, Default)]
pub struct Card {
    pub description: String,
    pub version: String,
    pub skills: Vec<Skill>,
    pub schemas: super::schema::Schemas,
    pub extra: Option<Json>,
    /// Why its skills can't be read, if they can't. Arguments for them can't be checked then.
    pub defect: Option<String>,
}

impl Card {
    /// Stands in for a stored card, or another node's, that this version can't use.
    pub fn defective(why: String) -> Self {
        Self { defect: Some(why), ..Self::default() }
    }

    pub fn new(
        description: String,
        version: String,
        skills: Vec<Skill>,
        extra: Option<Json>,
    ) -> Result<Self, String> {
        let schemas = super::schema::compile_all(&skills)?;
        Ok(Self { description, version, schemas, skills, extra, defect: None })
    }

    /// Its skills or, if it has none, one that stands for a plain message.
    pub fn tools(&self) -> Cow<'_, [Skill]> {
        let ask = || Skill {
            id: "ask".into(),
            name: "Ask".into(),
            description: self.description.clone(),
            ..Skill::default()
        };
        if self.skills.is_empty() { vec![ask()].into() } else { self.skills.as_slice().into() }
    }

    /// A field of its `extra`, if that has the right type.
    pub fn extra_field<T: serde::de::DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.extra.as_ref()?.field(name)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Skill {
    pub id: String,
    pub name: String,
    pub description: String,
    pub tags: Vec<String>,
    pub examples: Vec<String>,
    pub input_schema: Option<Json>,
    pub output_schema: Option<Json>,
    pub extra: Option<Json>,
}

/// EventMesh's three-level address of an agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub org_id: String,
    pub unit_id: String,
    pub agent_id: String,
}

impl Identity {
    const MAX_LEVEL: usize = 128;

    pub fn of_wasm(name: &str) -> Self {
        Self { org_id: "default".into(), unit_id: "default".into(), agent_id: name.into() }
    }

    /// Reads `org/unit/agent`.
    pub fn parse(id: &str) -> Option<Self> {
        let (org, rest) = id.split_once('/')?;
        let (unit, agent) = rest.split_once('/')?;
        Some(Self { org_id: org.into(), unit_id: unit.into(), agent_id: agent.into() })
    }

    pub fn check(&self) -> Result<(), String> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
        for (field, level) in
            [("orgId", &self.org_id), ("unitId", &self.unit_id), ("agentId", &self.agent_id)]
        {
            if !(1..=Self::MAX_LEVEL).contains(&level.len()) || !level.chars().all(allowed) {
                return Err(format!(
                    "{field} must be 1 to {} letters, digits, '.', '_' or '-'",
                    Self::MAX_LEVEL
                ));
            }
        }
        Ok(())
    }

    /// The agent's name in permissions and URLs.
    pub fn name(&self) -> String {
        self.agent_id.replace('.', "-")
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.org_id, self.unit_id, self.agent_id)
    }
}

/// The agent that holds a name. Another agent may take the name later, but must not get its tasks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Holder {
    /// Any version of the file of that name, or the built-in agent.
    Local,
    Remote(Box<RemoteHolder>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemoteHolder {
    pub identity: Identity,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub founder: Option<Arc<str>>,
}

/// A remote agent's card, as it was registered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub identity: Identity,
    pub card_name: String,
    pub version: String,
    pub description: String,
    pub card: Json,
    /// The caller that first registered it. A worker chooses its identity, so that alone proves nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub founder: Option<Arc<str>>,
}

impl Registration {
    pub fn holder(&self) -> Holder {
        let holder = RemoteHolder { identity: self.identity.clone(), founder: self.founder.clone() };
        Holder::Remote(Box::new(holder))
    }
}
