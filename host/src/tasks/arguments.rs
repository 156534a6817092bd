//! Fits a task's data to the skill that it is for.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::error::{Error, Result};
use crate::model::schema::Schema;
use crate::model::text::quoted;
use crate::model::{Card, Content, Json, Part, joined_text};

/// Checks that are too slow for a serving thread.
static SLOW_CHECKS: Semaphore = Semaphore::const_new(2);

pub async fn fit(card: &Card, method: &str, named: Option<&str>, parts: &mut Vec<Part>) -> Result<()> {
    if let (Some(defect), Some(_)) = (&card.defect, named) {
        let text = format!("the arguments can't be checked, since the agent's card is unusable: {defect}");
        return Err(Error::BadArguments(text));
    }
    // A message that names no skill goes to an agent's only one.
    let skill = match (named, &card.skills[..]) {
        (Some(named), _) => named,
        (None, [only]) if !matches!(method, "resources/read" | "prompts/get") => &only.id,
        (None, _) => return Ok(()),
    };
    let Some(schema) = card.schemas.get(skill) else {
        if method == "tools/call" {
            parts.iter_mut().for_each(unwrap_message);
        }
        return Ok(());
    };
    let checked = check_parts(schema, parts, named.is_some()).await;
    checked.map_err(|why| {
        Error::BadArguments(format!("the arguments don't fit the skill {}: {why}", quoted(skill)))
    })
}

/// Agents take arguments from data or else from text, so both are checked. A message that names no
/// skill may be for the agent's own handler, and counts as arguments only if it has a parameter's name.
async fn check_parts(schema: &Arc<Schema>, parts: &mut Vec<Part>, is_named: bool) -> Result<(), String> {
    let mut has_data = false;
    for part in parts.iter_mut() {
        let Content::Data(data) = &mut part.content else { continue };
        has_data = true;
        if (is_named || schema.has_parameter_in(data))
            && let Some(cleaned) = check(schema, data).await?
        {
            *data = cleaned;
        }
    }
    let text = joined_text(parts);
    if has_data || text.trim().is_empty() {
        return Ok(());
    }
    let json = Json::parse(text.trim().to_owned()).ok();
    let is_arguments = |json: &&Json| {
        schema.has_parameter_in(json) || (is_named && json.is_object() && schema.sole_parameter().is_none())
    };
    if let Some(arguments) = json.as_ref().filter(is_arguments) {
        if let Some(cleaned) = check(schema, arguments).await? {
            parts.retain(|part| !matches!(part.content, Content::Text(_)));
            parts.insert(0, Part::text(cleaned.into_string()));
        }
        return Ok(());
    }
    // Other text fills a sole parameter: as a string if that fits, and else as JSON.
    let Some(name) = schema.sole_parameter().filter(|_| is_named) else { return Ok(()) };
    let filled = |value: &Json| Json::of(&BTreeMap::from([(name, value)]));
    match (check(schema, &filled(&Json::of(&text))).await, json) {
        (Err(_), Some(json)) => check(schema, &filled(&json)).await.map(drop),
        (as_string, _) => as_string.map(drop),
    }
}

/// As [`Schema::fit`].
async fn check(schema: &Arc<Schema>, data: &Json) -> Result<Option<Json>, String> {
    if schema.is_quick_for(data) {
        return schema.fit(data);
    }
    let permit = SLOW_CHECKS.acquire().await;
    let schema = schema.clone();
    let data = data.clone();
    let checking = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        schema.fit(&data)
    });
    checking.await.unwrap_or_else(|error| Err(error.to_string()))
}

/// A skill with no schema takes text, which a tool call can only send as `{message}`.
pub fn unwrap_message(part: &mut Part) {
    if let Content::Data(data) = &part.content
        && let Some(mut fields) = data.read::<BTreeMap<String, String>>().filter(|fields| fields.len() == 1)
        && let Some(message) = fields.remove("message")
    {
        *part = Part::text(message);
    }
}
