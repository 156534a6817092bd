//! `tools/call`.

use std::sync::Arc;

use super::fault::Result;
use super::operation::ToolCall;
use super::reply::Reply;
use super::run::{Ran, Start};
use super::server::{Call, Server};
use super::{declare, headers, structured};
use crate::error::Error;
use crate::model::text::quoted;
use crate::model::{Card, Content, Json, Part, Record, Skill, State, joined_text};
use crate::tasks::unwrap_message;
use crate::wire::input::{ANSWER, TASK_ID};
use crate::wire::jsonrpc::Request;
use crate::wire::{Input, schema};

/// The agent and the skill that a tool's name resolves to.
struct Tool {
    agent: String,
    card: Arc<Card>,
    index: usize,
}

impl Tool {
    /// Absent for an agent that declares no skill.
    fn skill(&self) -> Option<&Skill> {
        self.card.skills.get(self.index)
    }
}

impl Server {
    /// The agent and the input that a `tools/call` stands for, for a caller that runs the task itself.
    pub async fn tool_task(&self, request: &Request) -> Result<(String, Input)> {
        let mut call = self.read(request)?;
        let ToolCall { name, input } = ToolCall::read(request, &mut call.params)?;
        let tool = call.find_tool(&name).await?;
        let input = call.fit_input(input?, tool.skill())??;
        Ok((tool.agent, input))
    }
}

impl Call<'_> {
    pub async fn call_tool(&self, call: ToolCall) -> Result<Reply> {
        let refusal = |text| Reply::ToolText { text, is_error: true, task: None };
        let tool = self.find_tool(&call.name).await?;
        let fitted = match call.input {
            Ok(input) => self.fit_input(input, tool.skill())?,
            Err(why) => Err(why),
        };
        let input = match fitted {
            Ok(input) => input,
            Err(why) => return Ok(refusal(why)),
        };
        match self.run_task(Start { agent: tool.agent.clone(), input, has_fallback: true }).await? {
            Ran::Settled(record) => {
                Ok(self.tool_result(record, tool.skill().and_then(|skill| skill.output_schema.as_ref())))
            }
            Ran::Asks(question) => Ok(Reply::InputRequired(question)),
            Ran::Refused(Error::BadArguments(why)) => Ok(refusal(why)),
            Ran::Refused(error) => Err(error.into()),
        }
    }

    /// Turns a tool's arguments into the skill's. The inner error goes back as the tool's result, so
    /// that the model can correct its call.
    fn fit_input(
        &self,
        mut input: Input,
        skill: Option<&Skill>,
    ) -> Result<std::result::Result<Input, String>> {
        input.skill = skill.map(|skill| skill.id.clone());
        let Some(part @ Part { content: Content::Data(_), .. }) = input.parts.first_mut() else {
            return Ok(Ok(input));
        };
        let typed = skill.and_then(|skill| Some((skill, skill.input_schema.as_ref()?)));
        if let (Content::Data(arguments), Some((skill, written))) = (&mut part.content, typed) {
            if let Some(restored) = schema::names::restore(arguments, || declare::arguments(skill).1) {
                *arguments = restored;
            }
            if let Some(all) = self.server.headers.as_ref().filter(|_| self.is_modern) {
                headers::check_arguments(all, written, arguments)?;
            }
        }
        let Content::Data(arguments) = &part.content else { return Ok(Ok(input)) };
        let message = || arguments.field::<String>("message");
        match typed {
            None if message().is_none() => {
                return Ok(Err("this tool needs the argument `message`, a string".into()));
            }
            _ if input.task_id.is_some() => {
                if let Some(answer) = message() {
                    *part = Part::text(answer);
                }
            }
            Some((skill, _)) if declare::takes_value(skill) => {
                part.content = Content::Data(arguments.field("value").unwrap_or_default())
            }
            _ if skill.is_none() => unwrap_message(part),
            _ => {}
        }
        Ok(Ok(input))
    }

    async fn find_tool(&self, name: &str) -> Result<Tool> {
        let server = self.server;
        let index_in = |agent: &str, card: &Card| {
            let is_named = |skill: &Skill| {
                server.public_name(agent, &skill.id) == name || server.tool_name(agent, &skill.id) == name
            };
            card.tools().iter().position(is_named)
        };
        let likely = server.agent.as_deref().or(name.split_once("__").map(|(agent, _)| agent));
        if let Some(agent) = likely
            && let Ok(found) = server.gateway.describe(&server.caller, agent).await
            && let Some(index) =
                index_in(if server.agent.is_some() { found.name() } else { agent }, found.card())
        {
            return Ok(Tool { agent: agent.into(), card: found.card().clone(), index });
        }
        for agent in Box::pin(server.agents()).await? {
            if let Some(index) = index_in(agent.name(), agent.card()) {
                return Ok(Tool { agent: agent.name().into(), card: agent.card().clone(), index });
            }
        }
        Err(format!("there is no tool {}; tools/list gives them", quoted(name)).into())
    }

    fn tool_result(&self, task: Arc<Record>, schema: Option<&Json>) -> Reply {
        let (text, is_error) = match (task.summary.state, &task.summary.failure) {
            (State::Completed, _) => {
                let structured = structured::of(&task, schema, self.is_modern);
                return Reply::Tool {
                    is_error: structured.is_err(),
                    structured: structured.ok().flatten(),
                    task,
                };
            }
            (_, Some(failure)) => (failure.text.clone(), true),
            (State::InputRequired, _) => {
                let text = format!(
                    "{}\n\nTo answer, call this tool again with the argument `{}` set to \"{}\", \
                     and the answer as `{ANSWER}`.",
                    joined_text(task.reply()),
                    TASK_ID[0],
                    task.summary.id,
                );
                // If the tool has an output schema, clients reject a successful result that doesn't
                // match it. So the question is marked as an error.
                (text, schema.is_some())
            }
            _ => ("the task was cancelled".into(), true),
        };
        Reply::ToolText { text, is_error, task: Some(task) }
    }
}
