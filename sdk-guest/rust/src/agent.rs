//! An agent's definition: its card, and which function gets a task.

use crate::arguments::Arguments;
use crate::{AgentCard, Part, Result, Skill, Stop, Task};

/// Exports an agent, and defines it as the constant `AGENT` for tests. Use it once in a crate.
///
/// The description comes first. Then come `skills`, a list of functions marked
/// [`#[skill]`](crate::skill), and `on_message`, a function that takes the whole [`Task`]. Either
/// may be left out. The card's version is the crate's.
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
    ($description:expr $(, skills = [$($skill:ty),* $(,)?])? $(, on_message = $handler:expr)? $(,)?) => {
        /// The agent that this crate exports.
        pub const AGENT: $crate::Agent = $crate::__private::define(
            $description,
            ::std::env!("CARGO_PKG_VERSION"),
            &[$($(<$skill>::SKILL),*)?],
            $crate::__handler!($($handler)?),
        );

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
macro_rules! __handler {
    () => {
        ::std::option::Option::None
    };
    ($handler:expr) => {
        ::std::option::Option::Some(|task| {
            let handler = $handler;
            $crate::__reply!(handler(task))
        })
    };
}

type Handler = fn(Task) -> Result<Vec<Part>>;
pub(crate) type Run = fn(&Task, &Arguments) -> Result<Vec<Part>>;

/// An agent, as [`agent!`] defines it.
#[derive(Clone, Copy)]
pub struct Agent {
    description: &'static str,
    version: &'static str,
    skills: &'static [SkillDefinition],
    on_message: Option<Handler>,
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
    pub run: Run,
}

#[doc(hidden)]
pub const fn define(
    description: &'static str,
    version: &'static str,
    skills: &'static [SkillDefinition],
    on_message: Option<Handler>,
) -> Agent {
    assert!(!skills.is_empty() || on_message.is_some(), "an agent needs `skills` or `on_message`");
    Agent { description, version, skills, on_message }
}

// Inlined into the export, where the definition is a constant: an agent without skills then carries
// no JSON parser.
impl Agent {
    /// What the agent says about itself.
    #[inline(always)]
    pub fn card(&self) -> AgentCard {
        AgentCard {
            description: self.description.to_owned(),
            version: self.version.to_owned(),
            skills: self.skills.iter().map(SkillDefinition::describe).collect(),
            extra: None,
        }
    }

    #[inline(always)]
    pub(crate) fn handle(&self, task: Task) -> Result<Vec<Part>> {
        let named = task.skill.as_deref();
        let skill = match (self.skills.iter().find(|skill| Some(skill.id) == named), self.on_message) {
            (Some(skill), _) => skill,
            (None, Some(handler)) => return handler(task),
            (None, None) => match (named, self.skills) {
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
        let skills: Vec<String> = self.skills.iter().map(SkillDefinition::signature).collect();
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
            extra: None,
        }
    }

    fn signature(&self) -> String {
        format!("{}({})", self.id, self.parameters.join(", "))
    }
}
