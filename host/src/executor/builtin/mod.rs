//! The built-in agent `registry`, which says who can do something.

mod search;

use std::sync::Arc;

use async_trait::async_trait;

pub use search::{Method, find_methods};

use super::{Agent, Executor, Needs, TurnError, gateway_stopped};
use crate::config::{AgentSettings, Settings};
use crate::model::text::{quoted, shorten};
use crate::model::{Card, Outcome, Part, Skill, joined_text, name};
use crate::turn::Turn;

const MAX_IN_ANSWER: usize = 20;

struct Registry {
    name: Arc<str>,
    card: Arc<Card>,
    settings: AgentSettings,
}

pub(super) fn all(_: &Settings) -> Vec<Agent> {
    vec![Arc::new(Registry::new())]
}

impl Registry {
    fn new() -> Self {
        let find = Skill {
            id: "find".into(),
            name: "Find an agent".into(),
            description: "Says which agents and skills can do something, best match first.".into(),
            tags: vec!["discovery".into()],
            examples: vec!["Who can tell me the weather?".into()],
            ..Skill::default()
        };
        let card = Card {
            description: "Knows every agent on this gateway. Ask it who can do something.".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            skills: vec![find],
            ..Card::default()
        };
        Self { name: name::RESERVED.into(), card: card.into(), settings: AgentSettings::default() }
    }
}

#[async_trait]
impl Executor for Registry {
    fn kind(&self) -> &'static str {
        "builtin"
    }

    fn name(&self) -> &Arc<str> {
        &self.name
    }

    fn card(&self) -> &Arc<Card> {
        &self.card
    }

    fn settings(&self) -> &AgentSettings {
        &self.settings
    }

    fn needs(&self) -> Needs {
        Needs::Nothing
    }

    fn is_listed(&self) -> bool {
        false
    }

    async fn run(&self, turn: Turn) -> Result<Outcome, TurnError> {
        let agents = turn.context.agents_of_caller().await.ok_or_else(gateway_stopped)?;
        let parts = turn.record.work.messages.last().map(|message| &message.parts[..]);
        let question = joined_text(parts.unwrap_or_default());
        let found = find_methods(agents, &question).await;
        Ok(Outcome::Completed(vec![Part::text(describe(&found, &question))]))
    }
}

fn describe(found: &[Method], question: &str) -> String {
    if found.is_empty() {
        return format!("No agent here has a skill for {}.", quoted(question));
    }
    let line = |it: &Method| format!("{} ({}): {}", it.agent, it.name, shorten(&it.description, 200));
    let mut lines: Vec<_> = found.iter().take(MAX_IN_ANSWER).map(line).collect();
    if found.len() > MAX_IN_ANSWER {
        lines.push(format!("…and {} more; ask for something narrower.", found.len() - MAX_IN_ANSWER));
    }
    lines.join("\n")
}
