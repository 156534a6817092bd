//! How an agent describes itself.

use serde::{Deserialize, Serialize};

use crate::Json;
use crate::json::null_as_default;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub org_id: String,
    pub unit_id: String,
    pub agent_id: String,
}

/// A remote agent's card.
#[derive(Clone, Debug, Serialize)]
#[must_use]
pub struct Card {
    #[serde(skip)]
    pub(crate) identity: Identity,
    name: String,
    description: String,
    version: String,
    skills: Vec<Skill>,
}

impl Card {
    /// The card of `default/default/NAME`.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        let name = name.into();
        Self {
            identity: Identity {
                org_id: "default".into(),
                unit_id: "default".into(),
                agent_id: name.clone(),
            },
            name,
            description: description.into(),
            version: String::new(),
            skills: Vec::new(),
        }
    }

    /// Makes it the card of `ORG/UNIT/NAME`.
    pub fn owner(mut self, org: impl Into<String>, unit: impl Into<String>) -> Self {
        self.identity.org_id = org.into();
        self.identity.unit_id = unit.into();
        self
    }

    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: version.into(), ..self }
    }

    pub fn skill(mut self, skill: Skill) -> Self {
        self.skills.push(skill);
        self
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Skill {
    #[serde(deserialize_with = "null_as_default")]
    pub id: String,
    #[serde(deserialize_with = "null_as_default")]
    pub name: String,
    #[serde(deserialize_with = "null_as_default")]
    pub description: String,
    #[serde(deserialize_with = "null_as_default")]
    pub tags: Vec<String>,
    #[serde(deserialize_with = "null_as_default")]
    pub examples: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Json>,
}

impl Skill {
    pub fn new(id: impl Into<String>, description: impl Into<String>) -> Self {
        let id = id.into();
        Self { name: id.clone(), id, description: description.into(), ..Self::default() }
    }

    /// The JSON Schema against which the gateway checks the arguments.
    #[must_use]
    pub fn takes(self, schema: impl Into<Json>) -> Self {
        Self { input_schema: Some(schema.into()), ..self }
    }
}
