//! An agent's definition: its card, and which function gets a task.

use crate::arguments::Arguments;
use crate::prompt::{self, PromptDefinition};
use crate::resource::{self, ResourceDefinition};
use crate::{AgentCard, Part, Result, Skill, Stop, Task, Value, card};

/// Exports an agent, and defines it as the constant `AGENT` for tests. Use it once in a crate.
///
/// The description comes first, and then any of these. The card's version is the crate's.
///
/// | Option | Is |
/// | --- | --- |
/// | `skills = [..]` | Functions marked [`#[skill]`](crate::skill) |
/// | `resources = [..]` | Functions marked [`#[resource]`](macro@crate::resource) |
/// | `prompts = [..]` | Functions marked [`#[prompt]`](macro@crate::prompt) |
/// | `on_message = handler` | A function that takes the whole [`Task`] |
/// | `extra = json!({ .. })` | Further fields of the A2A card |
///
/// A task goes to the skill that it names, else to `on_message`. Without a handler, a task that
/// names no skill goes to the only one, and any other is rejected with the list of skills.
///
/// ```
/// use skep_agent::{Task, agent, skill};
///
/// /// Adds two numbers.
/// #[skill]
/// fn add(a: f64, b: f64) -> f64 {
///     a + b
/// }
///
/// fn explain(task: Task) -> String {
///     format!("I can't {}, but I can add.", task.text())
/// }
///
/// agent!("Does sums", skills = [add], on_message = explain);
/// ```
#[macro_export]
macro_rules! agent {
    ($description:expr $(, $($options:tt)*)?) => {
        /// The agent that this crate exports.
        pub const AGENT: $crate::Agent = $crate::__private::define($crate::__options!(
            $crate::__private::Definition::new($description, ::std::env!("CARGO_PKG_VERSION"));
            $($($options)*)?
        ));

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            use $crate::__private::wasm;

            struct Export;

            impl wasm::Exported for Export {
                const AGENT: &'static $crate::Agent = &AGENT;
            }

            wasm::export!(Export with_types_in wasm);
        };
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __options {
    ($so_far:expr;) => {
        $so_far
    };
    ($so_far:expr; skills = [$($each:ty),* $(,)?] $(, $($rest:tt)*)?) => {
        $crate::__options!($so_far; @skills &[$(<$each>::SKILL),*]; $($($rest)*)?)
    };
    ($so_far:expr; resources = [$($each:ty),* $(,)?] $(, $($rest:tt)*)?) => {
        $crate::__options!($so_far; @resources &[$(<$each>::RESOURCE),*]; $($($rest)*)?)
    };
    ($so_far:expr; prompts = [$($each:ty),* $(,)?] $(, $($rest:tt)*)?) => {
        $crate::__options!($so_far; @prompts &[$(<$each>::PROMPT),*]; $($($rest)*)?)
    };
    ($so_far:expr; on_message = $handler:expr $(, $($rest:tt)*)?) => {
        $crate::__options!($so_far; @on_message ::std::option::Option::Some(|task| {
            let handler = $handler;
            $crate::__reply!(handler(task))
        }); $($($rest)*)?)
    };
    ($so_far:expr; extra = $extra:expr $(, $($rest:tt)*)?) => {
        $crate::__options!($so_far; @extra ::std::option::Option::Some(|| $extra); $($($rest)*)?)
    };
    ($so_far:expr; @$field:ident $value:expr; $($rest:tt)*) => {
        $crate::__options!($crate::__private::Definition { $field: $value, ..$so_far }; $($rest)*)
    };
    ($so_far:expr; $($unknown:tt)*) => {
        ::std::compile_error!(
            "`agent!` takes `skills = [..]`, `resources = [..]`, `prompts = [..]`, `on_message = ..` and `extra = ..`"
        )
    };
}

type Handler = fn(Task) -> Result<Vec<Part>>;
pub(crate) type Run = fn(&Task, &Arguments) -> Result<Vec<Part>>;

/// An agent, as [`agent!`] defines it.
#[derive(Clone, Copy)]
pub struct Agent(Definition);

#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Definition {
    pub description: &'static str,
    pub version: &'static str,
    pub skills: &'static [SkillDefinition],
    pub resources: &'static [ResourceDefinition],
    pub prompts: &'static [PromptDefinition],
    pub on_message: Option<Handler>,
    pub extra: Option<fn() -> Value>,
}

impl Definition {
    pub const fn new(description: &'static str, version: &'static str) -> Self {
        Self {
            description,
            version,
            skills: &[],
            resources: &[],
            prompts: &[],
            on_message: None,
            extra: None,
        }
    }
}

/// What `#[skill]` makes of a function. The schemas are functions so that no task pays for them.
#[doc(hidden)]
pub struct SkillDefinition {
    pub id: &'static str,
    pub name: &'static str,
    pub description: &'static str,
    pub tags: &'static [&'static str],
    pub examples: &'static [&'static str],
    pub parameters: &'static [&'static str],
    pub input_schema: fn() -> String,
    pub output_schema: fn() -> Option<String>,
    pub extra: Option<fn() -> String>,
    pub run: Run,
}

#[doc(hidden)]
pub const fn define(agent: Definition) -> Agent {
    assert!(
        agent.skills.len() + agent.resources.len() + agent.prompts.len() > 0 || agent.on_message.is_some(),
        "an agent needs `skills`, `resources`, `prompts` or `on_message`"
    );
    Agent(agent)
}

// Inlined into the export, where the definition is a constant: an agent then carries no code for
// what it lacks, and one with only a handler no JSON parser.
impl Agent {
    /// What the agent says about itself.
    #[inline(always)]
    pub fn card(&self) -> AgentCard {
        let Definition { description, version, skills, resources, prompts, extra, .. } = self.0;
        let is_plain = extra.is_none() && resources.is_empty() && prompts.is_empty();
        AgentCard {
            description: description.to_owned(),
            version: version.to_owned(),
            skills: skills.iter().map(SkillDefinition::describe).collect(),
            extra: if is_plain { None } else { Some(card::of_agent(extra, resources, prompts)) },
        }
    }

    #[inline(always)]
    pub(crate) fn handle(&self, task: Task) -> Result<Vec<Part>> {
        let Definition { skills, resources, prompts, on_message, .. } = self.0;
        if !resources.is_empty() && task.method == "resources/read" {
            return resource::read(resources, &task);
        }
        if !prompts.is_empty() && task.method == "prompts/get" {
            return prompt::get(prompts, &task);
        }
        let named = task.skill.as_deref();
        let skill = match (skills.iter().find(|skill| Some(skill.id) == named), on_message) {
            (Some(skill), _) => skill,
            (None, Some(handler)) => return handler(task),
            (None, None) => match (named, skills) {
                (_, []) => {
                    return Err(Stop::reject("this agent has only resources or prompts; use an MCP client"));
                }
                (None, [only]) => only,
                (None, _) => return Err(self.reject("name a skill")),
                (Some(id), _) => return Err(self.reject(&format!("there is no skill `{id}`"))),
            },
        };
        match Arguments::read(task.request(), skill.parameters) {
            Some(arguments) => (skill.run)(&task, &arguments),
            None => Err(self.reject(&format!("`{}` takes a JSON object of arguments", skill.id))),
        }
    }

    fn reject(&self, problem: &str) -> Stop {
        let skills: Vec<String> = self.0.skills.iter().map(SkillDefinition::signature).collect();
        Stop::Reject(format!("{problem}; this agent's skills are: {}", skills.join(", ")))
    }
}

impl SkillDefinition {
    fn describe(&self) -> Skill {
        let owned = |list: &[&str]| list.iter().map(|&item| item.to_owned()).collect();
        Skill {
            id: self.id.to_owned(),
            name: self.name.to_owned(),
            description: self.description.to_owned(),
            tags: owned(self.tags),
            examples: owned(self.examples),
            input_schema: Some((self.input_schema)()),
            output_schema: (self.output_schema)(),
            extra: self.extra.map(|extra| extra()),
        }
    }

    fn signature(&self) -> String {
        format!("{}({})", self.id, self.parameters.join(", "))
    }
}
