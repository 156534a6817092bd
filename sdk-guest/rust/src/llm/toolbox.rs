//! The tools of one conversation, as the model names them and reads their results.

use serde_json::Map;

use super::Tool;
use super::search::{self, MAX_TOOLS};
use super::tool::Started;
use crate::{Content, Part, Result, Stop, Task, Value, json};

/// The API takes names of letters, digits, `_` and `-`, up to this length.
const LONGEST_NAME: usize = 64;

/// The tools that one search names.
const MAX_FOUND: usize = 10;

#[derive(Debug, Default)]
pub(super) struct Toolbox {
    /// Those that are offered come first.
    tools: Vec<(String, Tool)>,
}

impl Toolbox {
    pub fn add(&mut self, tool: Tool) {
        let wanted = tool.name().replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let ending_in = |end: &str| format!("{wanted:.length$}{end}", length = LONGEST_NAME - end.len());
        let mut name = ending_in("");
        let mut number = 1;
        while self.find(&name).is_some() {
            number += 1;
            name = ending_in(&format!("_{number}"));
        }
        self.tools.push((name, tool));
    }

    pub fn describe(&self) -> Vec<Value> {
        let offered = self.tools.iter().take(MAX_TOOLS - usize::from(self.has_too_many()));
        let search = self.has_too_many().then(search::declaration);
        offered.map(|(name, tool)| tool.describe(name)).chain(search).collect()
    }

    fn has_too_many(&self) -> bool {
        self.tools.len() > MAX_TOOLS
    }

    /// If not all tools can be offered, puts first those that match `query`, and counts them.
    pub fn look_for(&mut self, query: &str) -> usize {
        if !self.has_too_many() {
            return 0;
        }
        let texts: Vec<_> =
            self.tools.iter().map(|(name, tool)| format!("{name} {}", tool.description())).collect();
        let mut scored: Vec<_> =
            search::scores(query, &texts).into_iter().zip(self.tools.drain(..)).collect();
        scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        let matching = scored.iter().filter(|(score, _)| *score > 0).count();
        self.tools = scored.into_iter().map(|(_, tool)| tool).collect();
        matching
    }

    fn search(&mut self, arguments: &Map<String, Value>) -> Part {
        let matching =
            self.look_for(arguments.get(search::QUERY).and_then(Value::as_str).unwrap_or_default());
        let names: Vec<_> =
            self.tools.iter().take(matching.min(MAX_FOUND)).map(|(name, _)| name.as_str()).collect();
        match matching {
            0 => Part::text("no tool matches; try other words"),
            _ => Part::text(format!("these are offered now: {}", names.join(", "))),
        }
    }

    /// One `tool` message for each call. All start before any is waited for, so peers work side by side.
    pub fn answer(&mut self, calls: &[Value], task: &Task) -> Vec<Value> {
        let started: Vec<_> = calls.iter().map(|call| self.start(&call["function"], task)).collect();
        let message = |(call, started): (&Value, Result<Started>)| {
            let content = outcome_text(started.and_then(Started::finish));
            json!({ "role": "tool", "tool_call_id": call["id"], "content": content })
        };
        calls.iter().zip(started).map(message).collect()
    }

    fn start(&mut self, function: &Value, task: &Task) -> Result<Started> {
        let name = function["name"].as_str().unwrap_or_default();
        if name == search::NAME && self.has_too_many() {
            return Ok(Started::Done(vec![self.search(&read_arguments(&function["arguments"])?)]));
        }
        let tool = self.find(name).ok_or_else(|| {
            let names: Vec<&str> = self.tools.iter().take(MAX_TOOLS).map(|(name, _)| name.as_str()).collect();
            format!("there is no tool `{name}`; the tools are: {}", names.join(", "))
        })?;
        tool.start(read_arguments(&function["arguments"])?, task)
    }

    fn find(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|(known, _)| known == name).map(|(_, tool)| tool)
    }
}

/// The API sends JSON text. Some servers send the object itself, or nothing for no arguments.
fn read_arguments(arguments: &Value) -> Result<Map<String, Value>> {
    let read = match arguments {
        Value::String(text) if text.trim().is_empty() => Ok(None),
        Value::String(text) => serde_json::from_str(text),
        other => serde_json::from_value(other.clone()),
    };
    Ok(read.map_err(|error| format!("the arguments are not a JSON object: {error}"))?.unwrap_or_default())
}

fn outcome_text(outcome: Result<Vec<Part>>) -> String {
    match outcome {
        Ok(parts) if parts.is_empty() => "done".to_owned(),
        Ok(parts) => parts_text(&parts),
        Err(Stop::Ask(question)) => format!("error: the tool needs to know: {}", parts_text(&question)),
        Err(Stop::Reject(reason) | Stop::Fail(reason)) => format!("error: {reason}"),
    }
}

/// Adjacent text parts may be pieces of one stream, so they run on. Any other part gets its own line.
fn parts_text(parts: &[Part]) -> String {
    let text = |part: &Part| match &part.content {
        Content::Text(text) | Content::Data(text) | Content::Url(text) => text.clone(),
        Content::Bytes(bytes) => {
            let label = part.name.as_deref().or(part.media_type.as_deref()).unwrap_or("a file");
            format!("[{label}, {} bytes]", bytes.len())
        }
    };
    let runs = parts.chunk_by(|a, b| a.as_text().is_some() && b.as_text().is_some());
    runs.map(|run| run.iter().map(text).collect()).collect::<Vec<String>>().join("\n")
}
