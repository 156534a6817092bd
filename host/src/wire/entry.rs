//! An agent as EventMesh's lists show it.

use serde::{Deserialize, Serialize};

use super::{CardView, NAMESPACE};
use crate::model::{Card, Identity, Json, Registration};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry<'a> {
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
    /// Why it is offline.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    card: AnyCard<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum AnyCard<'a> {
    Wasm(CardView<'a>),
    Remote(&'a Json),
}

impl<'a> Entry<'a> {
    pub fn new(
        agent_name: &'a str,
        identity: &'a Identity,
        card: &'a Card,
        remote: Option<&'a Registration>,
        online: bool,
    ) -> Self {
        Self {
            identity,
            id: identity.to_string(),
            name: remote.map_or(agent_name, |remote| &remote.card_name),
            agent_name,
            version: &card.version,
            description: &card.description,
            namespace: NAMESPACE,
            status: if online { "online" } else { "offline" },
            reason: None,
            card: remote.map_or(AnyCard::Wasm(CardView { name: agent_name, card }), |remote| {
                AnyCard::Remote(&remote.card)
            }),
        }
    }

    pub fn offline_because(self, reason: Option<&'a str>) -> Self {
        Self { reason, ..self }
    }
}

/// Any of the levels of an identity, as a query or as params.
#[derive(Deserialize)]
pub struct Levels {
    #[serde(alias = "orgId")]
    org_id: Option<String>,
    #[serde(alias = "unitId")]
    unit_id: Option<String>,
    #[serde(alias = "agentId")]
    agent_id: Option<String>,
}

impl Levels {
    /// An empty level matches any.
    pub fn include(&self, identity: &Identity) -> bool {
        let pairs = [
            (&self.org_id, &identity.org_id),
            (&self.unit_id, &identity.unit_id),
            (&self.agent_id, &identity.agent_id),
        ];
        pairs
            .iter()
            .all(|(wanted, level)| wanted.as_ref().is_none_or(|wanted| wanted.is_empty() || wanted == *level))
    }

    pub fn identity(self) -> Result<Identity, String> {
        let (Some(org_id), Some(unit_id), Some(agent_id)) = (self.org_id, self.unit_id, self.agent_id) else {
            return Err("`org_id`, `unit_id` and `agent_id` are all required".into());
        };
        let identity = Identity { org_id, unit_id, agent_id };
        identity.check().map(|()| identity)
    }
}
