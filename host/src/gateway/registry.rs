//! The built-in agent, which finds the skills that suit a question.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{CardError, Error, Gateway, Result};
use crate::directory::Agent;
use crate::model::text::{quoted, shorten};
use crate::model::{Caller, Card, Json, Part, Skill, joined_text};
use crate::wire;

const MAX_QUERY_WORDS: usize = 32;
/// What is searched of each skill's texts.
const MAX_SEARCHED: usize = 1024;
const MAX_IN_ANSWER: usize = 20;
const FILLER: &str = "a about agent agents an and any anyone are can could do does for from help how i in is it \
                      know knows me my of on or please skill skills tell that the to what which who with you";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Method {
    agent: String,
    name: String,
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_schema: Option<Json>,
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let start = &text[..text.floor_char_boundary(MAX_SEARCHED)];
    start.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// Words match from their start, so that "translate" finds "translation".
fn alike(a: &str, b: &str) -> bool {
    let shared = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    a == b || shared >= 6 || (shared >= 3 && shared == a.len().min(b.len()) && a.len().abs_diff(b.len()) <= 3)
}

fn score(query: &BTreeSet<String>, agent: &str, card: &Card, skill: &Skill) -> usize {
    let (tags, examples) = (skill.tags.join(" "), skill.examples.join(" "));
    let texts = [
        (4, &*skill.id),
        (4, &skill.name),
        (3, &tags),
        (3, agent),
        (2, &skill.description),
        (1, &examples),
        (1, &card.description),
    ];
    let found = |text| {
        let own: Vec<_> = words(text).collect();
        query.iter().filter(|wanted| own.iter().any(|word| alike(word, wanted))).count()
    };
    texts.into_iter().map(|(weight, text)| weight * found(text)).sum()
}

impl Gateway {
    /// The skills that `caller` may use, best match first. A query leaves out what doesn't match.
    pub async fn methods(&self, caller: &Caller, agent: Option<&str>, query: &str) -> Result<Vec<Method>> {
        self.ready().await;
        let agents: Vec<_> = match agent {
            Some(agent) => vec![self.resolve(caller, agent).await?],
            None => self.agents_of(caller).collect(),
        };
        let is_filler = |word: &String| FILLER.split(' ').any(|filler| filler == word);
        let query: BTreeSet<_> = words(query).filter(|word| !is_filler(word)).take(MAX_QUERY_WORDS).collect();
        let mut found = Vec::new();
        for agent in agents.into_iter().filter(Agent::takes_tasks) {
            let card = agent.card();
            for skill in card.tools().iter() {
                let score = if query.is_empty() { 1 } else { score(&query, agent.name(), card, skill) };
                let Skill { id: name, description, input_schema, .. } = skill.clone();
                let method = Method { agent: agent.name().to_string(), name, description, input_schema };
                found.extend((score > 0).then_some((score, method)));
                tokio::task::consume_budget().await;
            }
        }
        found.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        Ok(found.into_iter().map(|(_, method)| method).collect())
    }

    pub async fn publish_methods(&self, caller: &Caller, agent: &str, methods: Vec<Json>) -> Result<()> {
        let remote = self.served(caller, agent)?.0;
        let card = wire::with_skills(&remote.registration, methods).map_err(CardError::Unusable)?;
        self.register(caller, card).await
    }

    pub(super) async fn registry_answer(
        &self,
        caller: &Caller,
        question: &[Part],
    ) -> Result<Vec<Part>, Error> {
        let question = joined_text(question);
        let found = self.methods(caller, None, &question).await?;
        let line = |it: &Method| format!("{} ({}): {}", it.agent, it.name, shorten(&it.description, 200));
        let mut lines: Vec<_> = found.iter().take(MAX_IN_ANSWER).map(line).collect();
        match found.len().checked_sub(MAX_IN_ANSWER) {
            Some(more @ 1..) => lines.push(format!("…and {more} more; ask for something narrower.")),
            _ if found.is_empty() => {
                lines.push(format!("No agent here has a skill for {}.", quoted(&question)))
            }
            _ => {}
        }
        Ok(vec![Part::text(lines.join("\n"))])
    }
}
