//! Skills as MCP tools, and the other lists on a card.

use serde::Serialize;
use serde_json::json;

use crate::model::{Card, Json, Skill};

/// The tool of an agent that has no skills.
pub const ASK: &str = "ask";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    pub name: String,
    description: String,
    input_schema: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    annotations: Option<Json>,
}

pub fn tools(card: &Card) -> Vec<Tool> {
    let ask = Skill { id: ASK.into(), description: card.description.clone(), ..Skill::default() };
    card.skills.iter().chain(card.skills.is_empty().then_some(&ask)).map(tool).collect()
}

fn tool(skill: &Skill) -> Tool {
    let text = json!({ "type": "object", "properties": { "message": { "type": "string" } }, "required": ["message"] });
    Tool {
        name: skill.id.clone(),
        description: skill.description.clone(),
        input_schema: skill.input_schema.clone().unwrap_or_else(|| Json::of(&text)),
        annotations: skill.extra.as_ref().and_then(|extra| extra.field("annotations")),
    }
}

/// The card's `resources`, `resourceTemplates` or `prompts`.
pub fn listed(card: &Card, kind: &str) -> Vec<Json> {
    card.extra.as_ref().and_then(|extra| extra.field(kind)).unwrap_or_default()
}
