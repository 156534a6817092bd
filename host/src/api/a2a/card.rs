//! Agents' cards. The name, the URLs and the security fields are always the gateway's own.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::IntoResponse;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use super::incoming::stated_version;
use crate::api::Api;
use crate::api::error::{HttpError, Result, json_text};
use crate::api::routes::Sender;
use crate::error::Error;
use crate::gateway::Listed;
use crate::model::{A2aVersion, Caller, Card, Digest, Json, Skill, name};
use crate::wire::object;

const MODES: [&str; 2] = ["text/plain", "application/json"];

pub async fn of_default_agent(
    api: State<Arc<Api>>,
    sender: Result<Sender>,
    headers: HeaderMap,
    uri: Uri,
) -> Result {
    let name = api.default_agent.clone().unwrap_or_else(|| name::RESERVED.into());
    of_agent(api, sender, Ok(Path(name)), headers, uri).await
}

/// The agent, if this sender may see its full card. Other senders can't tell whether it exists.
async fn shown_to(api: &Api, sender: Result<Sender>, name: &str) -> Result<Option<Listed>> {
    match sender {
        Ok(Sender(caller)) => match api.gateway.describe(&caller, name).await {
            Err(Error::Forbidden(_)) if api.auth.is_on() => {}
            described => return described.map(Some).map_err(HttpError::of_path),
        },
        Err(refusal) if refusal.status == StatusCode::UNAUTHORIZED => {}
        Err(refusal) => return Err(refusal),
    }
    Ok(api.gateway.describe(&Caller::anonymous_admin(), name).await.ok().filter(Listed::has_public_card))
}

/// The placeholder card for a client that has not signed in. It has a skill because A2A requires one.
fn sign_in_card() -> Card {
    let advice = "Send a key or a token to get this agent's whole card.";
    let skill = Skill {
        id: "sign-in".into(),
        name: "Sign in".into(),
        description: advice.into(),
        ..Skill::default()
    };
    Card { description: advice.into(), skills: vec![skill], ..Card::default() }
}

fn is_plain(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// The name for the card's URL. The requested name is kept unless it needs escaping, so that a client
/// that came through a route keeps using the route.
pub fn name_in_url<'a>(asked: &'a str, agent: &'a Listed) -> &'a str {
    if is_plain(asked) { asked } else { agent.name() }
}

pub async fn of_agent(
    State(api): State<Arc<Api>>,
    sender: Result<Sender>,
    name: Result<Path<String>, PathRejection>,
    headers: HeaderMap,
    uri: Uri,
) -> Result {
    let name = name?.0;
    let is_private = api.auth.is_on() && sender.is_ok();
    // Read before the card, so that a change in between makes it seem older and not newer.
    let changed = next_whole_second(api.gateway.agents_changed_at());
    let last_modified = httpdate::fmt_http_date(changed.min(SystemTime::now()));
    let agent = shown_to(&api, sender, &name).await?;
    let only =
        stated_version(&headers, &uri).ok().flatten().filter(|version| *version == A2aVersion::Current);
    let base = api.own_url(&headers, &uri);
    let card = match &agent {
        Some(agent) => card(&api, name_in_url(&name, agent), agent.card(), &base, only),
        None => card(&api, &name, &sign_in_card(), &base, only),
    };
    let card = card.into_string();
    let tag = format!("\"{:.32}\"", Digest::of(card.as_bytes()).to_string());
    let condition = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let is_cached = match (condition(header::IF_NONE_MATCH), condition(header::IF_MODIFIED_SINCE)) {
        (Some(known), _) => known.contains(&tag),
        (None, Some(since)) => httpdate::parse_http_date(since).is_ok_and(|since| changed <= since),
        (None, None) => false,
    };
    let response =
        if is_cached { StatusCode::NOT_MODIFIED.into_response() } else { json_text(StatusCode::OK, card) };
    let caching = [
        (header::CACHE_CONTROL, if is_private { "private, max-age=60" } else { "max-age=60" }),
        (header::VARY, "A2A-Version, X-Forwarded-Proto, Authorization, X-API-Key"),
        (header::ETAG, &tag),
        (header::LAST_MODIFIED, &last_modified),
    ];
    Ok((caching, response).into_response())
}

/// HTTP's dates have no fractions. Rounding down would hide a second change within the same second.
fn next_whole_second(millis: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(millis / 1000 + 1)
}

/// gRPC's clients take `HOST:PORT`, with no scheme.
fn grpc_address(base: &str) -> Option<String> {
    let base = url::Url::parse(base).ok()?;
    Some(format!("{}:{}", base.host()?, base.port_or_known_default()?))
}

#[derive(Serialize)]
pub struct Extension {
    pub uri: String,
    description: String,
    pub required: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    params: Option<Json>,
}

/// Each extension is parsed separately, so that a malformed one can't hide another that is required.
pub fn extensions(card: &Card) -> Vec<Extension> {
    let listed: Option<Vec<Json>> =
        card.extra_field::<Json>("capabilities").and_then(|it| it.field("extensions"));
    let read = |json: Json| {
        Some(Extension {
            uri: json.field("uri")?,
            description: json.field("description").unwrap_or_default(),
            required: json
                .field::<Json>("required")
                .is_some_and(|it| !matches!(it.as_str(), "false" | "null")),
            params: json.field::<Json>("params").filter(Json::is_object),
        })
    };
    listed.into_iter().flatten().filter_map(read).collect()
}

/// Builds the card. It has the fields of both A2A 1.0 and 0.3, unless `only` or a setting limits it to 1.0.
pub fn card(api: &Api, name: &str, own: &Card, base: &str, only: Option<A2aVersion>) -> Json {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    let has_legacy = only.is_none() && api.cards.legacy_fields;
    let has_auth = api.auth.is_on();
    let url = format!("{base}/agents/{}/", utf8_percent_encode(name, ESCAPED));
    let interface =
        |binding, version| json!({ "url": url, "protocolBinding": binding, "protocolVersion": version });
    let mut interfaces =
        vec![interface("JSONRPC", "1.0"), interface("HTTP+JSON", "1.0"), interface("JSONRPC", "0.3")];
    interfaces.extend(grpc_address(base).map(|address| {
        json!({ "url": address, "protocolBinding": "GRPC", "protocolVersion": "1.0", "tenant": name })
    }));
    let modes = |field| {
        own.extra_field::<Vec<String>>(field)
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| MODES.map(Into::into).into())
    };
    let provider = own.extra_field::<Json>("provider").and_then(|it| {
        Some(
            object()
                .put("organization", it.field::<String>("organization")?)
                .put("url", it.field::<String>("url")?),
        )
    });
    let capabilities = object()
        .put("streaming", true)
        .put("pushNotifications", true)
        .put("extendedAgentCard", true)
        .maybe("extensions", Some(extensions(own)).filter(|all| !all.is_empty()));
    let requirements = ["bearer", "apiKey"].map(|scheme| json!({ "schemes": { scheme: { "list": [] } } }));
    let or = |text: &str, other: &str| if text.is_empty() { other.to_owned() } else { text.to_owned() };
    object()
        .put("name", name)
        .put("description", or(&own.description, name))
        .put("version", or(&own.version, "0.0.0"))
        .put("supportedInterfaces", interfaces)
        .put("capabilities", capabilities)
        .put("defaultInputModes", modes("defaultInputModes"))
        .put("defaultOutputModes", modes("defaultOutputModes"))
        .put("skills", own.tools().iter().map(|it| skill(it, has_legacy)).collect::<Vec<_>>())
        .maybe("provider", provider)
        .maybe("documentationUrl", own.extra_field::<String>("documentationUrl"))
        .maybe("iconUrl", own.extra_field::<String>("iconUrl"))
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
    if has_legacy {
        for (scheme, field, value) in legacy {
            schemes[scheme][field] = value.into();
        }
    }
    schemes
}

/// Schemas are no part of A2A, so the card that is only 1.0 leaves them out.
fn skill(skill: &Skill, with_schemas: bool) -> impl Serialize {
    let modes = |field| skill.extra.as_ref().and_then(|extra| extra.field::<Vec<String>>(field));
    let named = |text: &'_ String| if text.is_empty() { skill.id.clone() } else { text.clone() };
    // A2A requires at least one tag.
    let tags = if skill.tags.is_empty() { std::slice::from_ref(&skill.id) } else { &skill.tags };
    object()
        .put("id", &skill.id)
        .put("name", named(&skill.name))
        .put("description", named(&skill.description))
        .put("tags", tags)
        .put("examples", &skill.examples)
        .maybe("inputModes", modes("inputModes"))
        .maybe("outputModes", modes("outputModes"))
        .maybe("inputSchema", skill.input_schema.as_ref().filter(|_| with_schemas))
        .maybe("outputSchema", skill.output_schema.as_ref().filter(|_| with_schemas))
}
