//! One thing that a model can call: a function here, or a peer's skill.

use std::borrow::Cow;

use serde_json::Map;

use crate::agent::{Run, SkillDefinition};
use crate::arguments::Arguments;
use crate::mesh::{self, Child, Peer};
use crate::{Part, Result, Skill, Stop, Task, Value, json};

/// The sole argument of a tool that takes plain text.
const MESSAGE: &str = "message";

/// Makes [`Tool`]s of functions marked [`#[skill]`](crate::skill), for [`Chat::tools`](crate::llm::Chat::tools).
///
/// Callers of the agent see such a function only if [`agent!`](crate::agent) lists it too.
#[macro_export]
macro_rules! tools {
    ($($skill:ty),* $(,)?) => {
        [$($crate::__private::tool(&<$skill>::SKILL)),*]
    };
}

/// Something that a model can call. [`tools!`](crate::tools) and [`mesh::tools`] make them.
#[derive(Clone, Debug)]
pub struct Tool {
    name: String,
    description: String,
    /// `None` for plain text.
    schema: Option<Value>,
    target: Target,
}

#[derive(Clone, Debug)]
enum Target {
    Function(Run),
    Peer { agent: String, skill: Option<String> },
}

/// A call whose result may not be there yet.
pub(super) enum Started {
    Done(Vec<Part>),
    Running(Child),
}

#[doc(hidden)]
pub fn tool(skill: &SkillDefinition) -> Tool {
    Tool {
        name: skill.id.to_owned(),
        description: skill.description.to_owned(),
        schema: object_schema(&(skill.input_schema)()),
        target: Target::Function(skill.run),
    }
}

impl Tool {
    /// The function's id, or a peer's `AGENT__SKILL`, or `AGENT` for a peer without skills.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn description(&self) -> &str {
        &self.description
    }

    pub(crate) fn of_peer(Peer { name: agent, card }: Peer) -> Vec<Self> {
        let target = |skill| Target::Peer { agent: agent.clone(), skill };
        if card.skills.is_empty() {
            let (name, description) = (agent.clone(), card.description);
            return vec![Self { name, description, schema: None, target: target(None) }];
        }
        let of_skill = |skill: Skill| Self {
            name: format!("{agent}__{}", skill.id),
            description: if skill.description.is_empty() {
                card.description.clone()
            } else {
                skill.description
            },
            schema: skill.input_schema.as_deref().and_then(object_schema),
            target: target(Some(skill.id)),
        };
        card.skills.into_iter().map(of_skill).collect()
    }

    pub(super) fn describe(&self, name: &str) -> Value {
        let parameters = self.schema.clone().unwrap_or_else(
            || json!({ "type": "object", "properties": { MESSAGE: { "type": "string" } }, "required": [MESSAGE] }),
        );
        json!({
            "type": "function",
            "function": { "name": name, "description": self.description, "parameters": parameters },
        })
    }

    pub(super) fn start(&self, arguments: Map<String, Value>, task: &Task) -> Result<Started> {
        match &self.target {
            Target::Function(run) => {
                run_answering(*run, task, &Arguments::Named(arguments)).map(Started::Done)
            }
            Target::Peer { agent, skill } => {
                let part = match self.schema {
                    Some(_) => Part::data(arguments.into()),
                    None => Part::text(Arguments::Named(arguments).get::<String>(MESSAGE)?),
                };
                Ok(Started::Running(mesh::start(agent, skill.as_deref(), [part])?))
            }
        }
    }
}

/// A function that stops with a question runs again with the answer, and the model sees only its result.
fn run_answering(run: Run, task: &Task, arguments: &Arguments) -> Result<Vec<Part>> {
    let mut task = Cow::Borrowed(task);
    loop {
        let question = match run(&task, arguments) {
            Err(Stop::Ask(question)) => question,
            outcome => return outcome,
        };
        let Ok(answer) = task.ask_parts(question.clone()) else { return Err(Stop::Ask(question)) };
        task = Cow::Owned(task.answered(question, answer));
    }
}

impl Started {
    pub(super) fn finish(self) -> Result<Vec<Part>> {
        match self {
            Self::Done(parts) => Ok(parts),
            Self::Running(child) => Ok(child.wait_relaying_questions()?),
        }
    }
}

/// A server refuses the whole request if one tool's schema isn't that of an object with `properties`.
fn object_schema(json: &str) -> Option<Value> {
    let mut schema: Map<String, Value> = serde_json::from_str(json).ok()?;
    schema.entry("properties").or_insert_with(|| json!({}));
    schema.entry("type").or_insert_with(|| "object".into());
    let is_object = schema["type"] == "object";
    is_object.then(|| schema.into())
}
