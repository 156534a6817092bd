//! Agents' cards. The name, the URLs and the security fields are always the gateway's own.

use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::operation::stated_version;
use crate::api::Api;
use crate::api::error::{Refusal, Result, json_text};
use crate::gateway::{Error, Listed};
use crate::model::{A2aVersion, Caller, Card, Digest, Json, Skill, name};
use crate::wire::object;

const MODES: [&str; 2] = ["text/plain", "application/json"];

pub async fn of_registry(api: State<Arc<Api>>, headers: HeaderMap, uri: Uri) -> Result {
    of_agent(api, Ok(Path(name::RESERVED.into())), headers, uri).await
}

pub async fn of_agent(
    State(api): State<Arc<Api>>,
    name: Result<Path<String>, PathRejection>,
    headers: HeaderMap,
    uri: Uri,
) -> Result {
    let name = name?.0;
    let agent = api.gateway.describe(&Caller::anonymous(), &name).await.map_err(|error| match error {
        // The usual advice would name other agents to a stranger.
        Error::UnknownAgent(_) if api.auth.is_on() => {
            Refusal::new(StatusCode::NOT_FOUND, "there is no such agent")
        }
        other => Refusal::of_path(other),
    })?;
    let only =
        stated_version(&headers, &uri).ok().flatten().filter(|version| *version == A2aVersion::Current);
    let card = card(&api, &name, &agent, &api.own_url(&headers, &uri), only).into_string();
    let tag = format!("\"{:.32}\"", Digest::of(card.as_bytes()).to_string());
    let is_known = headers
        .get(header::IF_NONE_MATCH)
        .and_then(|known| known.to_str().ok())
        .is_some_and(|known| known.contains(&tag));
    let response =
        if is_known { StatusCode::NOT_MODIFIED.into_response() } else { json_text(StatusCode::OK, card) };
    let caching = [
        (header::CACHE_CONTROL, "max-age=60"),
        (header::VARY, "A2A-Version, X-Forwarded-Proto"),
        (header::ETAG, &tag),
    ];
    Ok((caching, response).into_response())
}

#[derive(Deserialize, Serialize)]
pub struct Extension {
    pub uri: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    pub required: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    params: Option<Json>,
}

pub fn extensions(card: &Card) -> Vec<Extension> {
    card.further::<Json>("capabilities").and_then(|it| it.field("extensions")).unwrap_or_default()
}

/// With both versions' fields, unless it is for `only` 1.0.
pub fn card(api: &Api, name: &str, agent: &Listed, base: &str, only: Option<A2aVersion>) -> Json {
    let (own, has_legacy, has_auth): (&Card, _, _) = (agent.card(), only.is_none(), api.auth.is_on());
    let segment = if name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
        name
    } else {
        agent.name()
    };
    let url = format!("{base}/agents/{segment}/");
    let interface =
        |binding, version| json!({ "url": url, "protocolBinding": binding, "protocolVersion": version });
    let interfaces =
        [interface("JSONRPC", "1.0"), interface("HTTP+JSON", "1.0"), interface("JSONRPC", "0.3")];
    let modes = |field| {
        own.further::<Vec<String>>(field)
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| MODES.map(Into::into).into())
    };
    let provider = own.further::<Json>("provider").and_then(|it| {
        Some(
            object()
                .put("organization", it.field::<String>("organization")?)
                .put("url", it.field::<String>("url")?),
        )
    });
    let capabilities = object().put("streaming", true).put("pushNotifications", true);
    let capabilities = capabilities
        .put("extendedAgentCard", true)
        .maybe("extensions", Some(extensions(own)).filter(|all| !all.is_empty()));
    let requirements = ["bearer", "apiKey"].map(|scheme| json!({ "schemes": { scheme: { "list": [] } } }));
    let or = |text: &str, other: &str| if text.is_empty() { other.to_owned() } else { text.to_owned() };
    object()
        .put("name", segment)
        .put("description", or(&own.description, segment))
        .put("version", or(&own.version, "0.0.0"))
        .put("supportedInterfaces", interfaces)
        .put("capabilities", capabilities)
        .put("defaultInputModes", modes("defaultInputModes"))
        .put("defaultOutputModes", modes("defaultOutputModes"))
        .put("skills", own.tools().iter().map(|it| skill(it, has_legacy)).collect::<Vec<_>>())
        .maybe("provider", provider)
        .maybe("documentationUrl", own.further::<String>("documentationUrl"))
        .maybe("iconUrl", own.further::<String>("iconUrl"))
        .maybe("securitySchemes", has_auth.then(|| security_schemes(has_legacy)))
        .maybe("securityRequirements", has_auth.then_some(requirements))
        .maybe("security", (has_auth && has_legacy).then(|| json!([{ "bearer": [] }, { "apiKey": [] }])))
        .maybe("url", has_legacy.then_some(&url))
        .maybe("protocolVersion", has_legacy.then_some("0.3.0"))
        .maybe("preferredTransport", has_legacy.then_some("JSONRPC"))
        .maybe("supportsAuthenticatedExtendedCard", has_legacy.then_some(true))
        .json()
}

fn security_schemes(has_legacy: bool) -> Value {
    let mut schemes = json!({
        "bearer": { "httpAuthSecurityScheme": { "scheme": "Bearer" } },
        "apiKey": { "apiKeySecurityScheme": { "location": "header", "name": "X-API-Key" } },
    });
    let legacy = [
        ("bearer", "type", "http"),
        ("bearer", "scheme", "bearer"),
        ("apiKey", "type", "apiKey"),
        ("apiKey", "in", "header"),
        ("apiKey", "name", "X-API-Key"),
    ];
    for (scheme, field, value) in legacy.into_iter().filter(|_| has_legacy) {
        schemes[scheme][field] = value.into();
    }
    schemes
}

/// Schemas are no part of A2A, so the card that is only 1.0 leaves them out.
fn skill(skill: &Skill, with_schemas: bool) -> impl Serialize {
    let modes = |field| skill.extra.as_ref().and_then(|extra| extra.field::<Vec<String>>(field));
    let named = |text: &'_ String| if text.is_empty() { skill.id.clone() } else { text.clone() };
    // A2A wants a tag.
    let tags = if skill.tags.is_empty() { std::slice::from_ref(&skill.id) } else { &skill.tags };
    (object()
        .put("id", &skill.id)
        .put("name", named(&skill.name))
        .put("description", named(&skill.description)))
    .put("tags", tags)
    .put("examples", &skill.examples)
    .maybe("inputModes", modes("inputModes"))
    .maybe("outputModes", modes("outputModes"))
    .maybe("inputSchema", skill.input_schema.as_ref().filter(|_| with_schemas))
    .maybe("outputSchema", skill.output_schema.as_ref().filter(|_| with_schemas))
}
