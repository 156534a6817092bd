//! Agents' cards and heartbeats.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{given, json, json_unless_java};
use crate::api::Api;
use crate::api::error::{Refusal, Result};
use crate::api::routes::Sender;
use crate::gateway::{Description, Error, Listed};
use crate::model::{Identity, Json};
use crate::wire::{self, CardView, NAMESPACE};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    identity: &'a Identity,
    id: String,
    /// The card's name, as in EventMesh.
    name: &'a str,
    /// The name in permissions and URLs.
    agent_name: &'a str,
    version: &'a str,
    description: &'a str,
    namespace: &'static str,
    status: &'static str,
    card: AnyCard<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum AnyCard<'a> {
    Wasm(CardView<'a>),
    Remote(&'a Json),
}

fn entry(agent: &Listed) -> Entry<'_> {
    let agent_name = agent.name();
    let (name, version, description, card) = match agent.description() {
        Description::Wasm(card) => {
            (agent_name, &card.version, &card.description, AnyCard::Wasm(CardView { name: agent_name, card }))
        }
        Description::Remote(remote) => {
            (&*remote.card_name, &remote.version, &remote.description, AnyCard::Remote(&remote.card))
        }
    };
    let (identity, status) = (&agent.identity, if agent.online { "online" } else { "offline" });
    Entry {
        identity,
        id: identity.to_string(),
        name,
        agent_name,
        version,
        description,
        namespace: NAMESPACE,
        status,
        card,
    }
}

/// The `org/unit/agent` in the path.
pub struct Address(Identity);

impl<S: Send + Sync> FromRequestParts<S> for Address {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Path((org_id, unit_id, agent_id)) = Path::from_request_parts(parts, state).await?;
        let identity = Identity { org_id, unit_id, agent_id };
        identity.check().map_err(Refusal::invalid)?;
        Ok(Self(identity))
    }
}

#[derive(Deserialize)]
struct Filters {
    #[serde(alias = "orgId")]
    org_id: Option<String>,
    #[serde(alias = "unitId")]
    unit_id: Option<String>,
    #[serde(alias = "agentId")]
    agent_id: Option<String>,
}

pub async fn list(State(api): State<Arc<Api>>, Sender(caller): Sender, uri: Uri) -> Result {
    let Filters { org_id, unit_id, agent_id } = Query::try_from_uri(&uri)?.0;
    let wanted = [org_id, unit_id, agent_id].map(given);
    let agents = api.gateway.agents(&caller).await;
    let matching = agents.iter().filter(|Listed { identity, .. }| {
        let levels = [&identity.org_id, &identity.unit_id, &identity.agent_id];
        wanted.iter().zip(levels).all(|(wanted, level)| wanted.as_ref().is_none_or(|wanted| wanted == level))
    });
    Ok(json(StatusCode::OK, matching.map(entry).collect::<Vec<_>>()))
}

pub async fn get(State(api): State<Arc<Api>>, Sender(caller): Sender, Address(identity): Address) -> Result {
    Ok(json(StatusCode::OK, entry(&api.gateway.agent(&caller, &identity).await?)))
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
        Err(Error::Card(unknown)) => json!({ "ok": false, "error": unknown.to_string() }),
        Err(error) => return Err(error.into()),
    };
    Ok(json_unless_java(&headers, StatusCode::OK, reply))
}
