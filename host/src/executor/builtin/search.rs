//! Finds the skills that suit a question.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::model::{Card, Json, Skill};
use crate::turn::Peer;

const MAX_QUERY_WORDS: usize = 32;
/// What is searched of each skill's texts.
const MAX_SEARCHED: usize = 1024;
const FILLER: &str = "a about agent agents an and any anyone are can could do does for from help how i in is it \
                      know knows me my of on or please skill skills tell that the to what which who with you";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Method {
    pub agent: String,
    pub name: String,
    pub description: String,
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
    let tags = skill.tags.join(" ");
    let examples = skill.examples.join(" ");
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

/// The skills of `agents`, best match first. A query leaves out what doesn't match.
pub async fn find_methods(agents: Vec<Peer>, query: &str) -> Vec<Method> {
    let is_filler = |word: &String| FILLER.split(' ').any(|filler| filler == word);
    let query: BTreeSet<_> = words(query).filter(|word| !is_filler(word)).take(MAX_QUERY_WORDS).collect();
    let mut found = Vec::new();
    for Peer { name: agent, card } in agents {
        for skill in card.tools().iter() {
            let score = if query.is_empty() { 1 } else { score(&query, &agent, &card, skill) };
            if score > 0 {
                let Skill { id: name, description, input_schema, .. } = skill.clone();
                found.push((score, Method { agent: agent.to_string(), name, description, input_schema }));
            }
            tokio::task::consume_budget().await;
        }
    }
    found.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    found.into_iter().map(|(_, method)| method).collect()
}
