//! `GET /a2a/health`, and the two probes under it.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde_json::json;

use super::json;
use crate::api::Api;
use crate::api::error::Result;
use crate::api::routes::Sender;
use crate::model::now_millis;
use crate::wire::{GATEWAY_ID, NAMESPACE};

/// The liveness probe. It succeeds whenever the process can answer.
pub async fn live() -> Response {
    json(StatusCode::OK, json!({ "status": "UP" }))
}

/// The readiness probe. Unlike [`health`], it doesn't wait for the gateway to finish starting.
pub async fn ready(State(api): State<Arc<Api>>) -> Response {
    let gateway = &api.gateway;
    let (code, status) = if gateway.is_stopping() {
        (StatusCode::SERVICE_UNAVAILABLE, "STOPPING")
    } else if !gateway.is_ready() {
        (StatusCode::SERVICE_UNAVAILABLE, "STARTING")
    } else if gateway.check_writable().is_err() {
        (StatusCode::SERVICE_UNAVAILABLE, "DOWN")
    } else {
        (StatusCode::OK, "UP")
    };
    json(code, json!({ "status": status }))
}

pub async fn health(State(api): State<Arc<Api>>, sender: Result<Sender>) -> Result {
    let gateway = &api.gateway;
    gateway.ready().await;
    if let Err(error) = gateway.check_writable() {
        let why = sender.is_ok().then(|| error.to_string());
        return Ok(json(
            StatusCode::SERVICE_UNAVAILABLE,
            json!({ "status": "DOWN", "error": why.as_deref().unwrap_or("the store is unavailable") }),
        ));
    }
    let (code, status) = if gateway.is_stopping() {
        (StatusCode::SERVICE_UNAVAILABLE, "STOPPING")
    } else {
        (StatusCode::OK, "UP")
    };
    let Ok(Sender(caller)) = sender else { return Ok(json(code, json!({ "status": status }))) };
    let agents = gateway.agents(&caller).await;
    let mut report = json!({
        "status": status,
        "gatewayId": GATEWAY_ID,
        "namespace": NAMESPACE,
        "taskCount": gateway.count_tasks(&caller).await?,
        "agentCount": agents.len(),
        "timestamp": now_millis(),
    });
    let offline = agents.iter().filter_map(|agent| Some((agent.name(), agent.offline_reason()?)));
    let offline = Vec::from_iter(offline.map(|(agent, reason)| json!({ "agent": agent, "reason": reason })));
    if !offline.is_empty() {
        report["offline"] = offline.into();
    }
    let brokers = gateway.broker_links(&caller);
    if !brokers.is_empty() {
        report["brokers"] = json!(brokers);
    }
    let unapplied = api.unapplied_files(&caller).await;
    if !unapplied.is_empty() {
        report["unapplied"] = json!(unapplied);
    }
    Ok(json(code, report))
}
