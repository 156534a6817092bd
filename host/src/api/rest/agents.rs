//! Agents' cards and heartbeats.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use serde_json::json;

use super::{is_java_client, json, json_unless_java};
use crate::api::Api;
use crate::api::error::{HttpError, Result};
use crate::api::routes::Sender;
use crate::error::Error;
use crate::gateway::Listed;
use crate::model::Identity;
use crate::wire::{self, Levels};

/// The `org/unit/agent` in the path.
pub struct Address(Identity);

impl<S: Send + Sync> FromRequestParts<S> for Address {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Path((org_id, unit_id, agent_id)) = Path::from_request_parts(parts, state).await?;
        let identity = Identity { org_id, unit_id, agent_id };
        identity.check().map_err(HttpError::invalid)?;
        Ok(Self(identity))
    }
}

pub async fn list(State(api): State<Arc<Api>>, Sender(caller): Sender, uri: Uri) -> Result {
    let wanted: Levels = Query::try_from_uri(&uri)?.0;
    let agents = api.gateway.agents(&caller).await;
    let matching = agents.iter().filter(|agent| wanted.include(&agent.identity));
    Ok(json(StatusCode::OK, matching.map(Listed::entry).collect::<Vec<_>>()))
}

pub async fn load_errors(State(api): State<Arc<Api>>, Sender(caller): Sender) -> Result {
    let errors = api.gateway.load_errors(&caller).await.into_iter();
    Ok(json(
        StatusCode::OK,
        errors.map(|(name, failure)| json!({ "name": name, "error": failure.error })).collect::<Vec<_>>(),
    ))
}

pub async fn get(State(api): State<Arc<Api>>, Sender(caller): Sender, Address(identity): Address) -> Result {
    Ok(json(StatusCode::OK, api.gateway.agent(&caller, &identity).await?.entry()))
}

pub async fn register(
    State(api): State<Arc<Api>>,
    Sender(caller): Sender,
    Address(identity): Address,
    body: Body,
) -> Result {
    let card = api.bodies.parse(body, |text| wire::read_registration(identity, text)).await?;
    api.gateway.register(&caller, card).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub async fn deregister(
    State(api): State<Arc<Api>>,
    Sender(caller): Sender,
    Address(identity): Address,
) -> Result {
    api.gateway.deregister(&caller, identity).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub async fn heartbeat(
    State(api): State<Arc<Api>>,
    Sender(caller): Sender,
    headers: HeaderMap,
    body: Body,
) -> Result {
    let identity: Identity = api.bodies.parse(body, wire::read_object).await?;
    let reply = match api.gateway.heartbeat(&caller, &identity) {
        Ok(()) => json!({ "ok": true }),
        // The Java client is sent no body, so the status has to say that the agent is unknown.
        Err(Error::Card(_)) if is_java_client(&headers) => return Ok(StatusCode::NOT_FOUND.into_response()),
        Err(Error::Card(unknown)) => json!({ "ok": false, "error": unknown.to_string() }),
        Err(error) => return Err(error.into()),
    };
    Ok(json_unless_java(&headers, StatusCode::OK, reply))
}
