//! `NAME.toml`, beside an agent's `.wasm`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, de::Error};

use super::approvals::ApprovalRule;
use super::file::{self, SettingsError};
use super::grants::{Allow, Dir, Secret};
use super::schedules::Schedule;
use super::units::{Size, Span, at_least_one, count};

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    /// Replaces the description that the file gives.
    pub description: Option<String>,
    /// A command's arguments, after its own name.
    #[serde(deserialize_with = "arguments")]
    pub args: Vec<String>,
    /// The sandbox's environment variables.
    #[serde(deserialize_with = "variables")]
    pub env: BTreeMap<String, String>,
    /// Topics whose events come to the agent as tasks.
    pub subscribe: Vec<crate::model::topic::Filter>,
    /// Says that its effects are safe to repeat, so that no crash has to fail its tasks.
    pub idempotent: bool,
    /// Keeps instances between tasks. Faster, but one caller's task can leave data for another's.
    pub reuse: bool,
    /// Shows the whole A2A card to clients that have not signed in.
    pub public_card: bool,
    pub limits: AgentLimits,
    pub allow: Allow,
    pub secrets: Vec<Secret>,
    pub approvals: Vec<ApprovalRule>,
    pub schedules: Vec<Schedule>,
    /// Read by the agent. A value that is not a string reaches it as JSON.
    #[serde(deserialize_with = "as_strings")]
    pub config: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct AgentLimits {
    /// One instance's memories and tables.
    pub memory: Size,
    /// Time spent computing in one turn. Waiting is free.
    pub cpu: Span,
    /// One turn, from when it starts running.
    pub deadline: Span,
    /// How long a turn may wait to start.
    pub queue_wait: Span,
    /// All that a task sends, over all its turns. Each turn's log has the same allowance again.
    pub output: Size,
    /// Turns running at once. More wait in the queue.
    #[serde(deserialize_with = "at_least_one")]
    pub concurrency: usize,
    /// Tasks waiting to run or waiting for input. Half the gateway's default, so that one agent
    /// can't fill it.
    #[serde(deserialize_with = "count")]
    pub queued: usize,
    /// The bytes that those tasks hold.
    pub queued_size: Size,
    /// The keys and values in the agent's `state`.
    pub state: Size,
    /// All that the agent's writable folders hold.
    pub files: Size,
    /// Child tasks that one turn has started and not yet waited for.
    #[serde(deserialize_with = "count")]
    pub children: usize,
    /// The body of one HTTP request or response, or of a model's reply.
    pub http_size: Size,
    /// One HTTP call, to the end of its response.
    pub http_timeout: Span,
    /// One `task.sleep`.
    pub sleep: Span,
    /// What is recorded of one task's calls. Past it the task goes on, but can't be resumed.
    pub journal: Size,
    /// One task's tokens, with its children's.
    #[serde(deserialize_with = "count")]
    pub tokens: usize,
    /// The tokens of all the agent's tasks in one day of UTC.
    pub tokens_per_day: Option<u64>,
}

impl Default for AgentLimits {
    fn default() -> Self {
        Self {
            memory: Size::mib(128),
            cpu: Span::secs(10),
            deadline: Span::secs(600),
            queue_wait: Span::secs(3600),
            output: Size::mib(16),
            concurrency: 1024,
            queued: 50_000,
            queued_size: Size::mib(256),
            state: Size::mib(64),
            files: Size::mib(1024),
            children: 256,
            http_size: Size::mib(16),
            http_timeout: Span::secs(30),
            sleep: Span::secs(30 * 86_400),
            journal: Size::mib(64),
            tokens: 5_000_000,
            tokens_per_day: None,
        }
    }
}

impl AgentSettings {
    /// The settings in the file at `path`, or the defaults if there is none.
    pub fn load(path: &Path) -> Result<Self, SettingsError> {
        // A dangling link is an error, not an absent file: its limits were meant to apply.
        if path.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound) {
            return Ok(Self::default());
        }
        let settings = Self::parse(path, &file::read_text(path)?)?;
        settings.subscribe.iter().for_each(super::bus::warn_of_foreign_wildcard);
        Ok(settings)
    }

    /// A hint that gives the settings line that would let `agent` use `value`.
    pub fn grant_advice(agent: &str, key: &str, value: &str) -> String {
        format!(
            "to allow it, put `{key} = [{}]` under [allow] in {agent}.toml",
            crate::model::text::quoted(value)
        )
    }

    /// All that these settings give a file, one line each. Values that may be secret are left out.
    pub fn grants(&self) -> Vec<String> {
        fn line<T: ToString>(key: &str, values: impl IntoIterator<Item = T>) -> Option<String> {
            let values = Vec::from_iter(values.into_iter().map(|value| value.to_string()));
            (!values.is_empty()).then(|| format!("{key}: {}", values.join(", ")))
        }
        let access = |dir: &Dir| if dir.write { "to read and write" } else { "to read" };
        let lines = [
            line("allow.http", &self.allow.http),
            line("allow.agents", &self.allow.agents),
            line("allow.publish", &self.allow.publish),
            line("allow.llm", &self.allow.llm),
            line(
                "allow.dirs",
                self.allow.dirs.iter().map(|dir| format!("{} {}", dir.host.display(), access(dir))),
            ),
            line("secrets", self.secrets.iter().map(|it| format!("{} for {}", it.header, it.origin))),
            line("subscribe", &self.subscribe),
            line("schedules", self.schedules.iter().map(|schedule| &schedule.name)),
            line("config", self.config.keys()),
            line("env", self.env.keys()),
        ];
        lines.into_iter().flatten().collect()
    }

    /// Whether the agent has a writable folder, and so can have side effects without asking the host.
    pub fn writes_files(&self) -> bool {
        self.allow.dirs.iter().any(|dir| dir.write)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self, SettingsError> {
        let mut settings: Self = file::parse(path, text)?;
        for dir in &mut settings.allow.dirs {
            dir.resolve(file::folder_of(path)).map_err(|problem| SettingsError::new(path, problem))?;
        }
        for secret in &mut settings.secrets {
            secret.resolve(file::folder_of(path)).map_err(|problem| SettingsError::new(path, problem))?;
        }
        let mut names = std::collections::HashSet::new();
        if let Some(second) = settings.schedules.iter().find(|schedule| !names.insert(&schedule.name)) {
            return Err(SettingsError::new(path, format!("two schedules have the name {}", second.name)));
        }
        Ok(settings)
    }
}

fn as_strings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    let as_string = |value| match value {
        toml::Value::String(text) => Ok(text),
        toml::Value::Datetime(time) => Ok(time.to_string()),
        other => serde_json::to_string(&other).map_err(D::Error::custom),
    };
    toml::Table::deserialize(deserializer)?
        .into_iter()
        .map(|(key, value)| Ok((key, as_string(value)?)))
        .collect()
}

pub(super) fn arguments<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let arguments = Vec::<String>::deserialize(deserializer)?;
    if arguments.iter().any(|argument| argument.contains('\0')) {
        return Err(D::Error::custom("an argument can't hold a NUL character"));
    }
    Ok(arguments)
}

pub(super) fn variables<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let variables = as_strings(deserializer)?;
    for (name, value) in &variables {
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            let name = crate::model::text::quoted(name);
            return Err(D::Error::custom(format!(
                "the variable {name} needs a name without `=`, and no NUL character"
            )));
        }
    }
    Ok(variables)
}
