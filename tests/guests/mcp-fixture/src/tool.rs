//! A skill, and the function behind it.

use serde_json::{Value, json};

use crate::Reply;
use crate::skep::agent::types::{Skill, Task};

pub struct Tool {
    pub skill: Skill,
    pub run: fn(&Task) -> Reply,
}

impl Tool {
    /// It takes any object.
    pub fn new(id: &str, run: fn(&Task) -> Reply) -> Self {
        let skill = Skill {
            id: id.to_owned(),
            name: id.to_owned(),
            description: format!("The fixture's {id}"),
            tags: Vec::new(),
            examples: Vec::new(),
            input_schema: Some(json!({ "type": "object" }).to_string()),
            output_schema: None,
            extra: None,
        };
        Self { skill, run }
    }

    pub fn takes_text(mut self) -> Self {
        self.skill.input_schema = None;
        self
    }

    pub fn takes(mut self, schema: Value) -> Self {
        self.skill.input_schema = Some(schema.to_string());
        self
    }

    pub fn gives(mut self, schema: Value) -> Self {
        self.skill.output_schema = Some(schema.to_string());
        self
    }

    pub fn annotated(mut self, annotations: Value) -> Self {
        self.skill.extra = Some(json!({ "annotations": annotations }).to_string());
        self
    }
}
