//! `resources/read` and `prompts/get`, which run as tasks.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use serde_json::json;

use super::catalog::Entry;
use super::fault::{Fault, Result};
use super::operation::List;
use super::reply::{Question, Reply};
use super::run::{Ran, Start};
use super::server::Call;
use super::uri::{canonical, fitted};
use crate::model::text::quoted;
use crate::model::{Content, Json, Part, Record, State};
use crate::wire::input::callers_meta;
use crate::wire::jsonrpc::{INTERNAL_ERROR, INVALID_PARAMS, RpcError};
use crate::wire::{Input, object};

impl Call<'_> {
    pub async fn read_resource(&self, uri: String) -> Result<Reply> {
        let about_uri = |mut fault: Fault| {
            fault.error.data.get_or_insert_with(|| json!({ "uri": uri }));
            fault
        };
        let claims = self.claims_to(&uri).await?;
        let entry =
            claims.first().filter(|(first, _)| claims.iter().all(|(other, _)| other.agent == first.agent));
        let (entry, own_uri) = entry.ok_or_else(|| {
            about_uri(format!("no agent, or more than one, has the resource {}", quoted(&uri)).into())
        })?;
        let params = object().put("uri", own_uri).json();
        Ok(match self.run_offer(&entry.agent, params).await.map_err(about_uri)? {
            Continue(task) => Reply::Resource { task, uri, media_type: entry.offer.mime_type.clone() },
            Break(question) => Reply::InputRequired(question),
        })
    }

    /// The entries that `uri` names, each with the URI as its agent spells it.
    async fn claims_to(&self, uri: &str) -> Result<Vec<(Entry, String)>> {
        let mut fixed = self.server.entries(List::Resources).await?;
        let wanted = canonical(uri);
        let has_exact = fixed.iter().any(|entry| entry.key == uri);
        fixed.retain(|entry| if has_exact { entry.key == uri } else { canonical(&entry.key) == wanted });
        let claim = |own_uri, entry| Some((entry, own_uri));
        if !fixed.is_empty() {
            return Ok(fixed.into_iter().filter_map(|entry| claim(entry.key.clone(), entry)).collect());
        }
        let templates = self.server.entries(List::Templates).await?;
        Ok(templates.into_iter().filter_map(|entry| claim(fitted(&entry.key, uri)?, entry)).collect())
    }

    pub async fn get_prompt(&self, name: &str, arguments: Option<Json>) -> Result<Reply> {
        let prompts = self.server.entries(List::Prompts).await?;
        let entry = prompts.iter().find(|prompt| prompt.key == name);
        let entry =
            entry.ok_or_else(|| format!("there is no prompt {}; prompts/list gives them", quoted(name)))?;
        let arguments = arguments.as_ref().map(Json::fields).unwrap_or_default();
        let mut wanted = entry.offer.arguments.iter().flatten();
        if let Some(missing) = wanted.find(|it| it.required && !arguments.contains_key(&it.name)) {
            return Err(format!("the prompt needs the argument {}", quoted(&missing.name)).into());
        }
        let params = object().put("name", &entry.offer.name).put("arguments", arguments).json();
        Ok(match self.run_offer(&entry.agent, params).await? {
            Continue(task) => Reply::Prompt(task),
            Break(question) => Reply::InputRequired(question),
        })
    }

    /// Runs the task. Returns `Continue` with the completed task, or `Break` if it asks for input.
    async fn run_offer(&self, agent: &str, params: Json) -> Result<ControlFlow<Question, Arc<Record>>> {
        let input = Input {
            method: self.request.method.clone(),
            parts: vec![Part::new(Content::Data(params))],
            metadata: self.request.params.as_ref().and_then(|all| callers_meta(&all.field("_meta")?)),
            ..Input::default()
        };
        let record = match self.run_task(Start { agent: agent.into(), input, has_fallback: false }).await? {
            Ran::Settled(record) => record,
            Ran::Asks(question) => return Ok(Break(question)),
            Ran::Refused(error) => return Err(error.into()),
        };
        let code = if record.summary.state == State::Rejected { INVALID_PARAMS } else { INTERNAL_ERROR };
        match (record.summary.state, &record.summary.failure) {
            (State::Completed, _) => Ok(Continue(record)),
            (_, failure) => {
                Err(RpcError::new(code, failure.as_ref().map_or("the task was cancelled", |it| &it.text))
                    .into())
            }
        }
    }
}
