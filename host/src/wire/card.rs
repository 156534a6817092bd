//! A2A agent cards.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use super::read_object;
use crate::model::{Card, Identity, Json, Registration, Skill};

const MAX_REMOTE_CARD: usize = 1 << 20;

/// A wasm agent's card.
pub struct CardView<'a> {
    pub name: &'a str,
    pub card: &'a Card,
}

/// The fields of an `extra` object, less those that are not the agent's to write.
fn further_fields(extra: Option<&Json>, reserved: &[&str]) -> BTreeMap<String, Json> {
    let mut fields = extra.map(Json::fields).unwrap_or_default();
    fields.retain(|key, _| !reserved.contains(&key.as_str()));
    fields
}

impl Serialize for CardView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const RESERVED: &[&str] = &[
            "name",
            "description",
            "version",
            "skills",
            "capabilities",
            "url",
            "supportedInterfaces",
            "additionalInterfaces",
            "security",
            "securitySchemes",
            "securityRequirements",
            "signatures",
        ];
        let further = further_fields(self.card.extra.as_ref(), RESERVED);
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", self.name)?;
        map.serialize_entry("description", &self.card.description)?;
        map.serialize_entry("version", &self.card.version)?;
        map.serialize_entry("capabilities", &serde_json::json!({ "streaming": true }))?;
        for modes in
            ["defaultInputModes", "defaultOutputModes"].into_iter().filter(|key| !further.contains_key(*key))
        {
            map.serialize_entry(modes, &["text/plain", "application/json"])?;
        }
        map.serialize_entry("skills", &self.card.skills.iter().map(SkillView).collect::<Vec<_>>())?;
        further.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.end()
    }
}

struct SkillView<'a>(&'a Skill);

impl Serialize for SkillView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const RESERVED: &[&str] =
            &["id", "name", "description", "tags", "examples", "inputSchema", "outputSchema"];
        let skill = self.0;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &skill.id)?;
        map.serialize_entry("name", &skill.name)?;
        map.serialize_entry("description", &skill.description)?;
        map.serialize_entry("tags", &skill.tags)?;
        map.serialize_entry("examples", &skill.examples)?;
        skill.input_schema.iter().try_for_each(|schema| map.serialize_entry("inputSchema", schema))?;
        skill.output_schema.iter().try_for_each(|schema| map.serialize_entry("outputSchema", schema))?;
        further_fields(skill.extra.as_ref(), RESERVED)
            .iter()
            .try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.end()
    }
}

/// The fields of a remote card whose types are checked. The Java client sends the unset as null.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "most fields are read only to check their types")]
struct CardIn {
    name: Option<String>,
    description: Option<String>,
    version: Option<String>,
    skills: Option<Vec<SkillIn>>,
    capabilities: Option<Object>,
    provider: Option<Object>,
    supported_interfaces: Option<Vec<Object>>,
    default_input_modes: Option<Vec<String>>,
    default_output_modes: Option<Vec<String>>,
}

type Object = BTreeMap<String, IgnoredAny>;

#[derive(Deserialize)]
#[serde(expecting = "a skill, like {\"id\": \"search\"}")]
#[serde(rename_all = "camelCase")]
struct SkillIn {
    id: Option<String>,
    name: Option<String>,
    description: Option<String>,
    tags: Option<Vec<String>>,
    examples: Option<Vec<String>>,
    input_schema: Option<Json>,
    output_schema: Option<Json>,
    annotations: Option<Json>,
}

/// What other agents and protocols see of a remote agent. Skills with no id or name are left out.
pub fn card_of(remote: &Registration) -> Result<Card, String> {
    let skill = |skill: SkillIn| {
        let id = skill.id.or_else(|| skill.name.clone()).filter(|id| !id.is_empty())?;
        Some(Skill {
            name: skill.name.unwrap_or_else(|| id.clone()),
            id,
            description: skill.description.unwrap_or_default(),
            tags: skill.tags.unwrap_or_default(),
            examples: skill.examples.unwrap_or_default(),
            input_schema: skill.input_schema.filter(Json::is_object),
            output_schema: skill.output_schema.filter(Json::is_object),
            extra: skill.annotations.map(|it| Json::of(&super::object().put("annotations", it))),
        })
    };
    let skills: Vec<SkillIn> = remote.card.field("skills").unwrap_or_default();
    let skills = skills.into_iter().filter_map(skill).collect();
    Card::new(remote.description.clone(), remote.version.clone(), skills, Some(remote.card.clone()))
}

/// `remote`, with these methods in place of its skills.
pub fn with_skills(remote: &Registration, methods: Vec<Json>) -> Result<Registration, String> {
    let skill = |method: Json| {
        let name = method.field::<String>("name").filter(|name| !name.is_empty());
        let mut fields = method.fields();
        fields.insert("id".into(), Json::of(&name.ok_or("methods: each needs a `name`")?));
        fields.entry("tags".into()).or_insert_with(|| Json::of(&[(); 0]));
        Ok(fields)
    };
    let skills: Vec<_> = methods.into_iter().map(skill).collect::<Result<_, String>>()?;
    let mut card = remote.card.fields();
    card.insert("skills".into(), Json::of(&skills));
    read_registration(remote.identity.clone(), Json::of(&card).as_str())
}

pub fn read_registration(identity: Identity, text: &str) -> Result<Registration, String> {
    if text.len() > MAX_REMOTE_CARD {
        return Err("a card may be 1MiB at most".into());
    }
    let fields: CardIn = read_object(text)?;
    if fields.skills.is_some_and(|skills| skills.len() > 1000) {
        return Err("a card may have 1,000 skills at most".into());
    }
    Ok(Registration {
        identity,
        founder: None,
        card_name: fields.name.filter(|name| !name.trim().is_empty()).ok_or("name: a card needs a name")?,
        version: fields.version.unwrap_or_default(),
        description: fields.description.unwrap_or_default(),
        card: Json::parse(text.to_owned()).map_err(|error| error.to_string())?,
    })
}
