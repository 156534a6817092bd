//! A2A agent cards.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use super::read_object;
use crate::model::{Card, Identity, Json, Registration, Skill};

const MAX_REMOTE_CARD: usize = 1 << 20;
const MAX_REMOTE_SKILLS: usize = 1000;
/// A skill's other fields are its `extra`.
const SKILL_FIELDS: &[&str] =
    &["id", "name", "description", "tags", "examples", "inputSchema", "outputSchema"];

/// A wasm agent's card.
pub struct CardView<'a> {
    pub name: &'a str,
    pub card: &'a Card,
}

/// The fields of an `extra` object, without the `reserved` ones, which an agent may not set.
fn extra_fields(extra: Option<&Json>, reserved: &[&str]) -> BTreeMap<String, Json> {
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
        let extra = extra_fields(self.card.extra.as_ref(), RESERVED);
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", self.name)?;
        map.serialize_entry("description", &self.card.description)?;
        map.serialize_entry("version", &self.card.version)?;
        map.serialize_entry("capabilities", &serde_json::json!({ "streaming": true }))?;
        for modes in
            ["defaultInputModes", "defaultOutputModes"].into_iter().filter(|key| !extra.contains_key(*key))
        {
            map.serialize_entry(modes, &["text/plain", "application/json"])?;
        }
        map.serialize_entry("skills", &self.card.skills.iter().map(SkillView).collect::<Vec<_>>())?;
        for (key, value) in &extra {
            map.serialize_entry(key, value)?;
        }
        map.end()
    }
}

struct SkillView<'a>(&'a Skill);

impl Serialize for SkillView<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let skill = self.0;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("id", &skill.id)?;
        map.serialize_entry("name", &skill.name)?;
        map.serialize_entry("description", &skill.description)?;
        map.serialize_entry("tags", &skill.tags)?;
        map.serialize_entry("examples", &skill.examples)?;
        if let Some(schema) = &skill.input_schema {
            map.serialize_entry("inputSchema", schema)?;
        }
        if let Some(schema) = &skill.output_schema {
            map.serialize_entry("outputSchema", schema)?;
        }
        for (key, value) in &extra_fields(skill.extra.as_ref(), SKILL_FIELDS) {
            map.serialize_entry(key, value)?;
        }
        map.end()
    }
}

/// The fields of a remote card whose types are checked. The Java client sends unset fields as null.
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
}

/// What other agents and protocols see of a remote agent.
pub fn card_of(remote: &Registration) -> Result<Card, String> {
    let skills = skills_in(&remote.card);
    Card::new(remote.description.clone(), remote.version.clone(), skills, Some(remote.card.clone()))
}

/// Those that can be read, of the skills in an A2A card.
pub fn skills_in(card: &Json) -> Vec<Skill> {
    let skill = |json: Json| {
        let skill: SkillIn = json.read()?;
        let extra = extra_fields(Some(&json), SKILL_FIELDS);
        let id = skill
            .id
            .filter(|id| !id.is_empty())
            .or_else(|| skill.name.clone())
            .filter(|id| !id.is_empty())?;
        Some(Skill {
            name: skill.name.unwrap_or_else(|| id.clone()),
            id,
            description: skill.description.unwrap_or_default(),
            tags: skill.tags.unwrap_or_default(),
            examples: skill.examples.unwrap_or_default(),
            input_schema: skill.input_schema.and_then(schema_in),
            output_schema: skill.output_schema.and_then(schema_in),
            extra: (!extra.is_empty()).then(|| Json::of(&extra)),
        })
    };
    let skills: Vec<Json> = card.field("skills").unwrap_or_default();
    skills.into_iter().filter_map(skill).collect()
}

/// A schema is an object. Java's MCP types hold one as a string of JSON.
fn schema_in(json: Json) -> Option<Json> {
    Json::parse(json.text().trim().to_owned()).ok().filter(Json::is_object)
}

/// Refuses a skill that [`card_of`] would have to leave out, or leave without its schema.
fn check_skill((index, skill): (usize, &SkillIn)) -> Result<(), String> {
    if [&skill.id, &skill.name].into_iter().flatten().all(String::is_empty) {
        return Err(format!("skills[{index}]: a skill needs an `id`"));
    }
    for (field, schema) in [("inputSchema", &skill.input_schema), ("outputSchema", &skill.output_schema)] {
        // `true` and an empty string constrain nothing, so they count as no schema.
        let says_something = |schema: &&Json| !matches!(schema.as_str(), "true" | "\"\"");
        if schema.as_ref().filter(says_something).is_some_and(|schema| schema_in(schema.clone()).is_none()) {
            return Err(format!("skills[{index}].{field}: it must be a JSON Schema, which is an object"));
        }
    }
    Ok(())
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
    let skills = fields.skills.unwrap_or_default();
    if skills.len() > MAX_REMOTE_SKILLS {
        return Err("a card may have 1,000 skills at most".into());
    }
    skills.iter().enumerate().try_for_each(check_skill)?;
    Ok(Registration {
        identity,
        founder: None,
        card_name: fields.name.filter(|name| !name.trim().is_empty()).ok_or("name: a card needs a name")?,
        version: fields.version.unwrap_or_default(),
        description: fields.description.unwrap_or_default(),
        card: Json::parse(text.to_owned()).map_err(|error| error.to_string())?,
    })
}
