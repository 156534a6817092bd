//! What the two bindings over HTTP share: the parts of a request, and running it.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri};
use futures_util::StreamExt;
use futures_util::stream::BoxStream;

use super::card;
use super::error::{A2aError, Kind, Result};
use super::json::{self, Method};
use super::operations::{Reply, Service};
use crate::api::Api;
use crate::api::error::HttpError;
use crate::api::query::{media_type, path_names};
use crate::api::routes::Sender;
use crate::model::text::{given, quoted};
use crate::model::{A2aVersion, Caller, Json};

/// A request without its body.
pub struct Incoming {
    pub api: Arc<Api>,
    caller: Arc<Caller>,
    /// The agent's name, then any other names in the path.
    pub path: Vec<String>,
    pub headers: HeaderMap,
    pub uri: Uri,
}

pub enum JsonReply {
    One(Json),
    Events(BoxStream<'static, Json>),
}

impl FromRequestParts<Arc<Api>> for Incoming {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> std::result::Result<Self, HttpError> {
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

impl Incoming {
    /// Checks the content type. A form's type is accepted too, because `curl -d` sends it by default.
    pub fn check_json(&self) -> Result<()> {
        let declared = media_type(&self.headers);
        match declared.filter(|it| !it.ends_with("json") && it != "application/x-www-form-urlencoded") {
            Some(other) => {
                Err(A2aError::new(Kind::NotJson, format!("send application/json, not {}", quoted(&other))))
            }
            None => Ok(()),
        }
    }

    pub async fn run(&self, version: A2aVersion, method: Method, params: &str) -> Result<JsonReply> {
        stated_version(&self.headers, &self.uri)?;
        let target = &self.path[0];
        let service = Service::open(&self.api.gateway, &self.caller, target, version).await?;
        let request = json::read_request(version, method, params, &self.headers)?;
        let result = match service.run(request).await? {
            Reply::Events(events) => {
                return Ok(JsonReply::Events(events.map(move |event| json::event(version, &event)).boxed()));
            }
            Reply::Sent(event) => json::event(version, &event),
            Reply::Task(task) => json::task(version, &task),
            Reply::Tasks(page) => json::page(version, &page),
            Reply::Webhook(task, hook) => json::push_config(version, task, &hook),
            Reply::Webhooks(task, hooks) => json::push_configs(version, task, &hooks),
            Reply::WebhookDeleted => json::nothing(version),
            Reply::Card(agent) => {
                let only = (version == A2aVersion::Current).then_some(version);
                let base = self.api.own_url(&self.headers, &self.uri);
                card::card(&self.api, card::name_in_url(target, &agent), agent.card(), &base, only)
            }
        };
        Ok(JsonReply::One(result))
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

/// The URIs of the extensions that a request's headers name.
pub fn extensions_turned_on(headers: &HeaderMap) -> Vec<String> {
    ["a2a-extensions", "x-a2a-extensions"]
        .into_iter()
        .flat_map(|name| headers.get_all(name))
        .filter_map(|list| list.to_str().ok())
        .flat_map(|list| list.split(','))
        .map(|uri| uri.trim().to_owned())
        .collect()
}
