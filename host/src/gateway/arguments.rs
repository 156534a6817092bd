//! Fits a task's data to the skill that it names.

use std::collections::BTreeMap;

use tokio::sync::Semaphore;

use super::{Error, Result};
use crate::model::text::quoted;
use crate::model::{Card, Content, Json, Part};

/// Checks that are too dear for a serving thread.
static SLOW_CHECKS: Semaphore = Semaphore::const_new(2);

pub async fn fit(card: &Card, method: &str, skill: &str, parts: &mut [Part]) -> Result<()> {
    let Some(schema) = card.schemas.get(skill) else {
        if method == "tools/call" {
            parts.iter_mut().for_each(unwrap_message);
        }
        return Ok(());
    };
    for part in parts {
        let Content::Data(data) = &part.content else { continue };
        let checked = if schema.is_quick_for(data) {
            schema.check(data)
        } else {
            let place = SLOW_CHECKS.acquire().await;
            let (schema, data) = (schema.clone(), Json::clone(data));
            let checking = tokio::task::spawn_blocking(move || (schema.check(&data), place).0);
            checking.await.unwrap_or_else(|error| Err(error.to_string()))
        };
        checked.map_err(|why| {
            Error::BadArguments(format!("the arguments don't fit the skill {}: {why}", quoted(skill)))
        })?;
    }
    Ok(())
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
