//! The routes for running a gateway. `docs/operations.md` describes them.

mod agents;

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::json;

use super::Api;
use super::error::{HttpError, Result, json_text};
use super::routes::{Route, Sender};
use crate::metrics;
use crate::model::now_millis;
use crate::model::text::given;

type Name = Result<Path<String>, PathRejection>;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/metrics", prometheus),
        Route::new(Method::GET, "/openapi.json", async || {
            json_text(StatusCode::OK, include_str!("openapi.json").into())
        }),
        Route::new(Method::GET, "/a2a/whoami", whoami),
        Route::new(Method::GET, "/a2a/nodes", nodes),
        Route::new(Method::GET, "/a2a/schedules", schedules),
        Route::new(Method::GET, "/a2a/stats", stats),
        Route::new(Method::GET, "/a2a/agents/{name}/settings", agents::settings),
        Route::new(Method::PUT, "/a2a/agents/{name}/wasm", agents::deploy),
        Route::new(Method::DELETE, "/a2a/agents/{name}/wasm", agents::remove),
        Route::new(Method::GET, "/a2a/agents/{name}/inheritance", agents::inheritance),
        Route::new(Method::GET, "/a2a/agents/{name}/versions", agents::versions),
        Route::new(Method::POST, "/a2a/agents/{name}/rollback", agents::rollback),
        Route::new(Method::GET, "/a2a/dead-letters", dead_letters),
        Route::new(Method::POST, "/a2a/dead-letters/{name}/redeliver", redeliver),
    ]
}

async fn prometheus(State(api): State<Arc<Api>>, Sender(caller): Sender) -> Result {
    let off =
        || HttpError::new(StatusCode::NOT_FOUND, "metrics are off; remove `metrics = false` from skep.toml");
    let text = api.gateway.metrics_text(&caller)?.ok_or_else(off)?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}

async fn nodes(State(api): State<Arc<Api>>, Sender(caller): Sender) -> Result {
    Ok(Json(api.gateway.nodes(&caller)).into_response())
}

async fn schedules(State(api): State<Arc<Api>>, Sender(caller): Sender) -> Result {
    Ok(Json(json!({ "schedules": api.gateway.schedules(&caller).await? })).into_response())
}

async fn dead_letters(State(api): State<Arc<Api>>, Sender(caller): Sender) -> Result {
    Ok(Json(json!({ "deadLetters": api.gateway.dead_letters(&caller).await? })).into_response())
}

async fn redeliver(State(api): State<Arc<Api>>, Sender(caller): Sender, name: Name) -> Result {
    let count = api.gateway.redeliver(&caller, &name?).await.map_err(HttpError::of_path)?;
    Ok(Json(json!({ "redelivered": count })).into_response())
}

fn texts<T: ToString>(items: &[T]) -> Vec<String> {
    items.iter().map(T::to_string).collect()
}

async fn whoami(State(api): State<Arc<Api>>, Sender(caller): Sender, headers: HeaderMap, uri: Uri) -> Result {
    let or_all = |own, all: &str| if caller.is_admin() { vec![all.to_owned()] } else { own };
    let who = json!({
        "id": caller.id,
        "role": caller.role,
        "auth": api.auth.is_on(),
        "agents": or_all(texts(&caller.agents), "*"),
        "deploy": (caller.is_admin() || caller.deploy) && agents::check_deploys_allowed(&api).is_ok(),
        "publish": or_all(texts(&caller.publish), ">"),
        "subscribe": or_all(texts(&caller.subscribe), ">"),
        "rate": api.auth.rate_of(&caller).map(|it| json!({ "count": it.count, "periodMillis": it.period.as_millis() })),
        "version": env!("CARGO_PKG_VERSION"),
        "url": api.own_url(&headers, &uri),
    });
    Ok(Json(who).into_response())
}

#[derive(Deserialize)]
struct StatsOptions {
    agent: Option<String>,
}

async fn stats(State(api): State<Arc<Api>>, Sender(caller): Sender, uri: Uri) -> Result {
    let only = given(Query::<StatsOptions>::try_from_uri(&uri)?.0.agent);
    let agents = api.gateway.stats(&caller, only.as_deref());
    let stats = crate::wire::object()
        .put("now", now_millis())
        .put("since", api.gateway.stats_since())
        .put("step", metrics::STEP.as_millis())
        .put("window", metrics::WINDOW.as_millis())
        .put("enabled", agents.is_some())
        .put("agents", agents.unwrap_or_default());
    Ok(Json(stats).into_response())
}
