use bad_card::{AgentCard, Skill};

fn card() -> AgentCard {
    let skill = Skill {
        id: "broken".to_owned(),
        name: "Broken".to_owned(),
        description: "Its input schema is not JSON".to_owned(),
        tags: Vec::new(),
        examples: Vec::new(),
        input_schema: Some("{not json".to_owned()),
        output_schema: None,
        extra: None,
    };
    let description = "Has a broken skill".to_owned();
    AgentCard { description, version: "0.1.0".to_owned(), skills: vec![skill], extra: None }
}

bad_card::agent_with_card!(card);
