//! What the built-in agent says about itself.

use std::sync::{Arc, LazyLock};

use crate::config::AgentSettings;
use crate::model::{Card, Skill, name};

pub struct Registry {
    pub name: Arc<str>,
    pub card: Arc<Card>,
    pub settings: AgentSettings,
}

pub static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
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
    Registry { name: name::RESERVED.into(), card: card.into(), settings: AgentSettings::default() }
});
