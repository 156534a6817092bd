//! `[[approvals]]` in an agent's settings.

use serde::{Deserialize, Deserializer, de::Error};
use wildmatch::WildMatch;

use super::AgentSettings;
use crate::model::text::quoted;
use crate::model::{Card, Record};

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct ApprovalRule {
    #[serde(deserialize_with = "skills")]
    pub skills: Vec<WildMatch>,
    /// Who may decide, besides admins.
    #[serde(default, deserialize_with = "identities")]
    pub by: Vec<WildMatch>,
}

impl AgentSettings {
    /// The rules that cover a task of the agent that has this card.
    pub fn approval_rules<'a>(
        &'a self,
        card: &'a Card,
        task: &'a Record,
    ) -> impl Iterator<Item = &'a ApprovalRule> {
        let named = task.work.skill.as_deref().unwrap_or_default();
        // An agent with one skill may run it whatever the message names, or if that names none.
        let only = if let [only] = &card.skills[..] { &only.id } else { named };
        let covers = move |pattern: &WildMatch| pattern.matches(named) || pattern.matches(only);
        self.approvals.iter().filter(move |rule| rule.skills.iter().any(covers))
    }
}

fn skills<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<WildMatch>, D::Error> {
    let patterns = Vec::<String>::deserialize(deserializer)?;
    if patterns.is_empty() {
        return Err(D::Error::custom("name at least one skill, or write [\"*\"] for every task"));
    }
    Ok(patterns.iter().map(|pattern| WildMatch::new(pattern.trim())).collect())
}

fn identities<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<WildMatch>, D::Error> {
    let read = |pattern: &String| match pattern.trim() {
        it if it == "*" || it.starts_with("key:") || it.starts_with("jwt:") => Ok(WildMatch::new(it)),
        it => Err(D::Error::custom(format!(
            "{} can match nobody; write `key:NAME` or `jwt:SUBJECT`",
            quoted(it)
        ))),
    };
    Vec::<String>::deserialize(deserializer)?.iter().map(read).collect()
}
