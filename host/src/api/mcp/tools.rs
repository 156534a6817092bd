//! `tools/call`.

use std::sync::Arc;

use super::fault::Result;
use super::run::{Ran, Start};
use super::server::{Call, Server};
use super::{declare, headers, structured};
use crate::gateway::{Error, unwrap_message};
use crate::model::text::quoted;
use crate::model::{Card, Content, Json, Part, Record, Skill, State, Summary, joined_text};
use crate::wire::content::Blocks;
use crate::wire::input::{ANSWER, TASK_ID};
use crate::wire::jsonrpc::Request;
use crate::wire::{Input, object, schema};

impl Server {
    /// The agent and the input that a `tools/call` stands for, for a caller that runs the task itself.
    pub async fn tool_task(&self, request: &Request) -> Result<(String, Input)> {
        let call = self.read(request)?;
        let (agent, card, place) = call.find_tool().await?;
        Ok((agent, call.tool_input(card.skills.get(place))??))
    }
}

impl Call<'_> {
    pub async fn call_tool(&self) -> Result<Json> {
        let (agent, card, place) = self.find_tool().await?;
        let skill = card.skills.get(place);
        let input = match self.tool_input(skill)? {
            Ok(input) => input,
            Err(why) => return Ok(self.text_result(&why, true, None)),
        };
        let record = match self.run(Start { agent, input, has_fallback: true }).await {
            Ok(Ran::Settled(record)) => record,
            Ok(Ran::Asks(result)) => return Ok(result),
            Ok(Ran::Refused(Error::BadArguments(why))) => return Ok(self.text_result(&why, true, None)),
            Ok(Ran::Refused(error)) => return Err(error.into()),
            Err(fault) => return Err(fault),
        };
        Ok(self.tool_result(&record, skill.and_then(|skill| skill.output_schema.as_ref())))
    }

    /// The inner error is one for a model to read and mend.
    fn tool_input(&self, skill: Option<&Skill>) -> Result<std::result::Result<Input, String>> {
        let mut input = match Input::of_tool_call(&self.request.params.clone().unwrap_or_default()) {
            Ok(input) => input,
            Err(why) => return Ok(Err(why)),
        };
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
                message().into_iter().for_each(|answer| *part = Part::text(answer))
            }
            Some((skill, _)) if declare::takes_value(skill) => {
                part.content = Content::Data(arguments.field("value").unwrap_or_default())
            }
            _ if skill.is_none() => unwrap_message(part),
            _ => {}
        }
        Ok(Ok(input))
    }

    /// The agent to ask, its card, and the skill's place there.
    async fn find_tool(&self) -> Result<(String, Arc<Card>, usize)> {
        let name = self.params.name.as_deref().ok_or_else(|| "the tool's `name` is missing".to_owned())?;
        let server = self.server;
        let place_in = |agent: &str, card: &Card| {
            let is_named = |skill: &Skill| {
                server.public_name(agent, &skill.id) == name || server.tool_name(agent, &skill.id) == name
            };
            card.tools().iter().position(is_named)
        };
        let likely = server.agent.as_deref().or(name.split_once("__").map(|(agent, _)| agent));
        if let Some(agent) = likely
            && let Ok(found) = server.gateway.describe(&server.caller, agent).await
            && let Some(place) =
                place_in(if server.agent.is_some() { found.name() } else { agent }, found.card())
        {
            return Ok((agent.into(), found.card().clone(), place));
        }
        let agents = Box::pin(server.agents()).await?;
        let found = agents
            .iter()
            .find_map(|it| Some((it.name().into(), it.card().clone(), place_in(it.name(), it.card())?)));
        Ok(found.ok_or_else(|| format!("there is no tool {}; tools/list gives them", quoted(name)))?)
    }

    fn text_result(&self, text: &str, is_error: bool, task: Option<&Summary>) -> Json {
        self.result(
            object()
                .put("content", [object().put("type", "text").put("text", text)])
                .put("isError", is_error),
            task,
        )
    }

    fn tool_result(&self, record: &Record, schema: Option<&Json>) -> Json {
        let task = &record.summary;
        let (text, is_error) = match (task.state, &task.failure) {
            (State::Completed, _) => {
                let structured = structured::of(record, schema, self.is_modern);
                let result = object().put("content", Blocks(record)).put("isError", structured.is_err());
                return self.result(result.maybe("structuredContent", structured.ok().flatten()), Some(task));
            }
            (_, Some(failure)) => (failure.text.clone(), true),
            (State::InputRequired, _) => {
                let (question, [name, _], id) = (joined_text(record.reply()), TASK_ID, task.id);
                let how = format!("with the argument `{name}` set to \"{id}\", and the answer as `{ANSWER}`");
                // With an output schema, a client takes any other result for a broken one.
                (format!("{question}\n\nTo answer, call this tool again {how}."), schema.is_some())
            }
            _ => ("the task was cancelled".into(), true),
        };
        self.text_result(&text, is_error, Some(task))
    }
}
