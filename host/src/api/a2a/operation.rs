//! A2A's operations, whichever binding asks for them.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;

use super::error::{A2aError, Kind, Result};
use super::params::Lookup;
use super::stream::Until;
use super::{card, stream};
use crate::api::Api;
use crate::api::error::Refusal;
use crate::api::query::{media_type, path_names};
use crate::api::routes::Sender;
use crate::gateway::{Error, Listed, Watch};
use crate::model::text::{given, quoted};
use crate::model::{A2aVersion, Caller, Json, State, TaskId};
use crate::wire::{a2a, read_object};

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Send,
    Stream,
    Get,
    List,
    Cancel,
    Subscribe,
    SetPush,
    GetPush,
    ListPush,
    DeletePush,
    ExtendedCard,
}

pub enum Answer {
    One(Json),
    Many(BoxStream<'static, Json>),
}

/// A request, less its body.
pub struct Asked {
    pub api: Arc<Api>,
    pub caller: Arc<Caller>,
    /// The agent's name, then any other names in the path.
    pub path: Vec<String>,
    pub headers: HeaderMap,
    pub uri: Uri,
}

impl FromRequestParts<Arc<Api>> for Asked {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> std::result::Result<Self, Refusal> {
        let Sender(caller) = Sender::from_request_parts(parts, api).await?;
        Ok(Self {
            api: api.clone(),
            caller,
            path: path_names(parts).await?,
            headers: std::mem::take(&mut parts.headers),
            uri: parts.uri.clone(),
        })
    }
}

/// The `A2A-Version` that a request states, in a header or in its query.
pub fn stated_version(headers: &HeaderMap, uri: &Uri) -> Result<Option<A2aVersion>> {
    let in_header =
        headers.get("a2a-version").map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    let in_query = || {
        let Query::<Vec<(String, String)>>(pairs) =
            uri.query().and_then(|_| Query::try_from_uri(uri).ok())?;
        pairs.into_iter().find(|(name, _)| name.eq_ignore_ascii_case("a2a-version")).map(|(_, value)| value)
    };
    let Some(stated) = given(in_header.or_else(in_query)) else { return Ok(None) };
    match stated.split('.').take(2).collect::<Vec<_>>()[..] {
        ["1", "0"] | ["1"] => Ok(Some(A2aVersion::Current)),
        ["0", "3"] => Ok(Some(A2aVersion::Legacy)),
        _ => Err(A2aError::new(
            Kind::VersionNotSupported,
            format!("A2A {} is not served; use 1.0 or 0.3", quoted(&stated)),
        )),
    }
}

pub struct Call<'a> {
    pub asked: &'a Asked,
    pub version: A2aVersion,
    pub agent: Listed,
}

impl Asked {
    /// `curl -d` says that its body is a form, so that passes too.
    pub fn check_json(&self) -> Result<()> {
        let declared = media_type(&self.headers);
        match declared.filter(|it| !it.ends_with("json") && it != "application/x-www-form-urlencoded") {
            Some(other) => {
                Err(A2aError::new(Kind::NotJson, format!("send application/json, not {}", quoted(&other))))
            }
            None => Ok(()),
        }
    }

    pub async fn run(&self, version: A2aVersion, operation: Operation, params: &str) -> Result<Answer> {
        stated_version(&self.headers, &self.uri)?;
        let agent = self.api.gateway.describe(&self.caller, &self.path[0]).await?;
        let call = Call { asked: self, version, agent };
        match operation {
            Operation::Send | Operation::Stream => {
                call.send(read_object(params)?, operation == Operation::Stream).await
            }
            _ => Box::pin(call.look_up(operation, params)).await,
        }
    }
}

impl Call<'_> {
    /// The task, if it is one of this agent's.
    pub async fn watch(&self, id: Option<&str>) -> Result<Watch> {
        let Asked { api, caller, .. } = self.asked;
        let id = id.filter(|id| !id.is_empty()).ok_or_else(|| "the task's id is missing".to_owned())?;
        let watch = api.gateway.watch(caller, TaskId::parse(id).ok_or(Error::NoSuchTask)?).await?;
        if !api.gateway.belongs_to(&watch.opening().summary, &self.asked.path[0]) {
            return Err(Error::NoSuchTask.into());
        }
        Ok(watch)
    }

    async fn look_up(&self, operation: Operation, params: &str) -> Result<Answer> {
        let (Asked { api, caller, headers, uri, .. }, lookup) = (self.asked, read_object::<Lookup>(params)?);
        let watch = match operation {
            Operation::List => return self.list(lookup).await.map(Answer::One),
            Operation::ExtendedCard => {
                let only = Some(self.version).filter(|version| *version == A2aVersion::Current);
                let name = card::name_in_url(&self.asked.path[0], &self.agent);
                return Ok(Answer::One(card::card(
                    api,
                    name,
                    self.agent.card(),
                    &api.own_url(headers, uri),
                    only,
                )));
            }
            Operation::Get | Operation::Cancel | Operation::Subscribe => {
                self.watch(lookup.id.as_deref()).await?
            }
            _ => return self.push(operation, lookup, params).await.map(Answer::One),
        };
        let state = watch.opening().summary.state;
        let record = match operation {
            Operation::Subscribe if state.is_final() => {
                return Err(A2aError::new(Kind::UnsupportedOperation, "the task has ended; get it instead"));
            }
            Operation::Subscribe => {
                // In 0.3 a question is marked `final`, so nothing may follow it.
                let until = if self.version == A2aVersion::Current { Until::Ended } else { Until::Settled };
                return Ok(Answer::Many(stream::events(self.version, watch, None, until).boxed()));
            }
            Operation::Cancel => api.gateway.cancel(caller, watch.id()).await?,
            _ => watch.opening().clone(),
        };
        let so_far = (record.summary.state == State::Working).then(|| watch.opening_output());
        let output = so_far.as_ref().unwrap_or(&record.work.output);
        Ok(Answer::One(Json::of(&a2a::task(self.version, &record, Some(output), lookup.history_length))))
    }
}
