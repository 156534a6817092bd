//! Deploying, rolling back and removing agents, and reading their settings.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Name, texts};
use crate::api::Api;
use crate::api::body::announced_size;
use crate::api::error::{HttpError, Result};
use crate::api::routes::Sender;
use crate::gateway::Upload;
use crate::model::{Caller, Version};
use crate::wire::read_object;

/// Deploying needs auth unless the gateway is local. `--no-auth` lets other machines call agents, but
/// never deploy them.
pub fn check_deploys_allowed(api: &Api) -> Result<()> {
    if api.auth.is_on() || api.origins.is_local() {
        return Ok(());
    }
    let text =
        "other machines can reach this gateway, so deploying needs a key; `skep key create NAME` makes one";
    Err(HttpError::new(StatusCode::FORBIDDEN, text))
}

pub async fn deploy(
    State(api): State<Arc<Api>>,
    Sender(caller): Sender,
    name: Name,
    headers: HeaderMap,
    body: Body,
) -> Result {
    let upload = receive(&api, &caller, name, &headers, body).await?;
    api.gateway.deploy(&caller, upload).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

async fn receive(
    api: &Api,
    caller: &Caller,
    name: Name,
    headers: &HeaderMap,
    mut body: Body,
) -> Result<Upload> {
    check_deploys_allowed(api)?;
    let mut upload = api.gateway.begin_upload(caller, &name?).await?;
    if headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/")) {
        return Err(HttpError::invalid(
            "the body must be the file itself, not a form; with curl, use `-T FILE.wasm`",
        ));
    }
    upload.expect(announced_size(&body))?;
    let began = Instant::now();
    let mut size = 0;
    while let Some(chunk) = api.bodies.next_chunk(&mut body, began, size).await? {
        size += chunk.len();
        upload.write(&chunk).await?;
    }
    Ok(upload)
}

#[derive(Deserialize)]
struct RemoveOptions {
    #[serde(default)]
    purge: bool,
}

pub async fn remove(State(api): State<Arc<Api>>, Sender(caller): Sender, name: Name, uri: Uri) -> Result {
    check_deploys_allowed(&api)?;
    if Query::<RemoveOptions>::try_from_uri(&uri)?.purge {
        api.gateway.purge(&caller, &name?).await?;
    } else {
        api.gateway.undeploy(&caller, &name?).await?;
    }
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub async fn inheritance(State(api): State<Arc<Api>>, Sender(caller): Sender, name: Name) -> Result {
    Ok(Json(api.gateway.inheritance(&caller, &name?).await?).into_response())
}

fn version_view(version: &Version, is_live: bool) -> Value {
    json!({
        "version": version.number,
        "sha256": version.digest,
        "size": version.size,
        "deployedBy": version.deployed.by,
        "deployedAt": version.deployed.at,
        "restoredBy": version.restored.as_ref().map(|act| &act.by),
        "restoredAt": version.restored.as_ref().map(|act| act.at),
        "current": is_live,
    })
}

pub async fn versions(State(api): State<Arc<Api>>, Sender(caller): Sender, name: Name) -> Result {
    let versions = api.gateway.versions(&caller, &name?).await?;
    let views = versions.kept.iter().rev().map(|it| version_view(it, Some(it.digest) == versions.live));
    Ok(Json(json!({ "versions": Value::from_iter(views) })).into_response())
}

/// Unknown fields are refused, or a misspelt `version` would roll back to the previous version.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rollback {
    version: Option<u64>,
}

pub async fn rollback(State(api): State<Arc<Api>>, Sender(caller): Sender, name: Name, body: Body) -> Result {
    check_deploys_allowed(&api)?;
    let read = |text: &str| if text.trim().is_empty() { Ok(Rollback::default()) } else { read_object(text) };
    let Rollback { version } = api.bodies.parse(body, read).await?;
    let live = api.gateway.roll_back(&caller, &name?, version).await?;
    Ok(Json(version_view(&live, true)).into_response())
}

/// Leaves out the values under `[config]`, which may be secrets.
pub async fn settings(State(api): State<Arc<Api>>, Sender(caller): Sender, name: Name) -> Result {
    let agent = api.gateway.owned(&caller, &name?).await.map_err(HttpError::of_path)?;
    let settings = agent.settings();
    let allow = &settings.allow;
    let dirs = allow
        .dirs
        .iter()
        .map(|dir| json!({ "host": dir.host.to_string_lossy(), "guest": dir.guest, "write": dir.write }));
    let secrets = settings
        .secrets
        .iter()
        .map(|it| json!({ "origin": it.origin.to_string(), "header": it.header.as_str() }));
    let view = json!({
        "name": agent.name(),
        "kind": agent.kind(),
        "sha256": agent.digest().map(|digest| digest.to_string()),
        "imports": agent.imports(),
        "args": settings.args,
        "subscribe": settings.subscribe,
        "idempotent": settings.idempotent,
        "reuse": settings.reuse,
        "public_card": settings.public_card,
        "limits": settings.limits,
        "allow": {
            "http": texts(&allow.http),
            "agents": texts(&allow.agents),
            "publish": allow.publish,
            "llm": texts(&allow.llm),
            "dirs": Value::from_iter(dirs),
        },
        "approvals": Value::from_iter(settings.approvals.iter().map(|it| json!({ "skills": texts(&it.skills), "by": texts(&it.by) }))),
        "secrets": Value::from_iter(secrets),
        "config": Vec::from_iter(settings.config.keys()),
    });
    Ok(Json(view).into_response())
}
