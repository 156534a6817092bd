//! Notices that the lists have changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::fault::Result;
use super::server::{Call, Server};
use crate::model::{Card, Json};
use crate::wire::object;

pub const KINDS: [&str; 3] = ["tools", "prompts", "resources"];

impl Server {
    async fn cards(&self) -> Vec<Arc<Card>> {
        self.agents().await.unwrap_or_default().iter().map(|agent| agent.card().clone()).collect()
    }

    /// Sends `opening` once no later change can be missed, and then notices until the gateway stops.
    pub async fn tell_changes(&self, kinds: &[&str], meta: Option<&Json>, opening: impl Future<Output = ()>) {
        let mut changes = self.gateway.changes();
        let mut seen = self.cards().await;
        opening.await;
        while let Some(Ok(())) = self.gateway.unless_halted(changes.changed()).await {
            let before = std::mem::replace(&mut seen, self.cards().await);
            if !before.iter().map(Arc::as_ptr).eq(seen.iter().map(Arc::as_ptr)) {
                for kind in kinds {
                    self.notify(&format!("notifications/{kind}/list_changed"), object().maybe("_meta", meta))
                        .await;
                }
            }
        }
    }
}

impl Call<'_> {
    pub async fn listen(&self) -> Result<Json> {
        let asked = self.params.notifications.as_ref().filter(|_| self.server.updates.is_some());
        let asked = asked
            .ok_or_else(|| "listening takes `notifications`, and Accept: text/event-stream".to_owned())?;
        let kinds: Vec<_> =
            KINDS.into_iter().filter(|kind| asked[format!("{kind}ListChanged")] == true).collect();
        let granted: BTreeMap<_, Value> =
            kinds.iter().map(|kind| (format!("{kind}ListChanged"), json!(true))).collect();
        let meta = object().put("io.modelcontextprotocol/subscriptionId", &self.request.id).json();
        let acknowledgement = object().put("_meta", &meta).put("notifications", granted);
        let opening = self.server.notify("notifications/subscriptions/acknowledged", acknowledgement);
        self.server.tell_changes(&kinds, Some(&meta), opening).await;
        Ok(object().put("resultType", "complete").put("_meta", meta).json())
    }
}
