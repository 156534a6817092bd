//! `resources/read` and `prompts/get`, which run as tasks.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use serde_json::json;

use super::catalog::Entry;
use super::fault::{Fault, Result};
use super::run::{Ran, Start};
use super::server::Call;
use super::uri::{canonical, fitted};
use crate::model::text::quoted;
use crate::model::{Content, Json, Part, Record, State};
use crate::wire::content::{block, contents, uri_of};
use crate::wire::input::callers_meta;
use crate::wire::jsonrpc::{INTERNAL_ERROR, INVALID_PARAMS, RpcError};
use crate::wire::{Input, object};

impl Call<'_> {
    pub async fn read_resource(&self) -> Result<Json> {
        let uri = self.params.uri.as_deref().filter(|uri| uri.len() <= 8192);
        let uri = uri.ok_or_else(|| "the resource's `uri` is missing, or longer than 8KiB".to_owned())?;
        let about_uri = |mut fault: Fault| {
            fault.error.data.get_or_insert_with(|| json!({ "uri": uri }));
            fault
        };
        let claims = self.claims_to(uri).await?;
        let entry =
            claims.first().filter(|(first, _)| claims.iter().all(|(other, _)| other.agent == first.agent));
        let (entry, own_uri) = entry.ok_or_else(|| {
            about_uri(format!("no agent, or more than one, has the resource {}", quoted(uri)).into())
        })?;
        let record = match self
            .run_offer(&entry.agent, object().put("uri", own_uri).json())
            .await
            .map_err(about_uri)?
        {
            Continue(record) => record,
            Break(question) => return Ok(question),
        };
        let item = |part: &Part| {
            contents(part, uri_of(part).unwrap_or_else(|| uri.into()), entry.offer.mime_type.as_deref())
        };
        let empty = record.reply().is_empty().then(|| Part::text(""));
        let items: Vec<_> = record.reply().iter().chain(&empty).map(item).collect();
        Ok(self.cacheable(object().put("contents", items), Some(&record.summary)))
    }

    /// The entries that `uri` names, each with the URI as its agent spells it.
    async fn claims_to(&self, uri: &str) -> Result<Vec<(Entry, String)>> {
        let (mut fixed, wanted) = (self.server.entries("resources").await?, canonical(uri));
        let has_exact = fixed.iter().any(|entry| entry.key == uri);
        fixed.retain(|entry| if has_exact { entry.key == uri } else { canonical(&entry.key) == wanted });
        let claim = |own_uri, entry| Some((entry, own_uri));
        if !fixed.is_empty() {
            return Ok(fixed.into_iter().filter_map(|entry| claim(entry.key.clone(), entry)).collect());
        }
        let templates = self.server.entries("resourceTemplates").await?;
        Ok(templates.into_iter().filter_map(|entry| claim(fitted(&entry.key, uri)?, entry)).collect())
    }

    pub async fn get_prompt(&self) -> Result<Json> {
        let (name, prompts) =
            (self.params.name.as_deref().unwrap_or_default(), self.server.entries("prompts").await?);
        let entry = prompts.iter().find(|prompt| prompt.key == name);
        let entry =
            entry.ok_or_else(|| format!("there is no prompt {}; prompts/list gives them", quoted(name)))?;
        let arguments = self.params.arguments.as_ref().map(Json::fields).unwrap_or_default();
        let mut wanted = entry.offer.arguments.iter().flatten();
        if let Some(missing) = wanted.find(|it| it.required && !arguments.contains_key(&it.name)) {
            return Err(format!("the prompt needs the argument {}", quoted(&missing.name)).into());
        }
        let params = object().put("name", &entry.offer.name).put("arguments", arguments).json();
        let record = match self.run_offer(&entry.agent, params).await? {
            Continue(record) => record,
            Break(question) => return Ok(question),
        };
        let message = |part| {
            let is_assistant =
                |part: &Part| part.extra.as_ref()?.field::<String>("role").filter(|role| role == "assistant");
            object()
                .put("role", is_assistant(part).unwrap_or_else(|| "user".into()))
                .put("content", block(part))
        };
        Ok(self.result(
            object().put("messages", record.reply().iter().map(message).collect::<Vec<_>>()),
            Some(&record.summary),
        ))
    }

    /// Goes on with the completed task, or breaks off with the result that asks for input.
    async fn run_offer(&self, agent: &str, params: Json) -> Result<ControlFlow<Json, Arc<Record>>> {
        let input = Input {
            method: self.request.method.clone(),
            parts: vec![Part::new(Content::Data(params))],
            metadata: self.request.params.as_ref().and_then(|all| callers_meta(&all.field("_meta")?)),
            ..Input::default()
        };
        let record = match self.run(Start { agent: agent.into(), input, has_fallback: false }).await? {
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
