//! Notifications that the lists have changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::fault::Result;
use super::operation::cannot_listen;
use super::reply::Reply;
use super::server::{Call, Server};
use crate::model::{Card, Json};
use crate::wire::object;

impl Server {
    async fn cards(&self) -> Vec<Arc<Card>> {
        self.agents().await.unwrap_or_default().iter().map(|agent| agent.card().clone()).collect()
    }

    /// Runs `opening` once no later change can be missed, then sends `list_changed` notifications until
    /// the gateway stops.
    pub async fn notify_list_changes(
        &self,
        kinds: &[&str],
        meta: Option<&Json>,
        opening: impl Future<Output = ()>,
    ) {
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
    pub async fn listen(&self, kinds: &[&str]) -> Result<Reply> {
        if self.server.updates.is_none() {
            return Err(cannot_listen());
        }
        let granted: BTreeMap<_, Value> =
            kinds.iter().map(|kind| (format!("{kind}ListChanged"), json!(true))).collect();
        let meta = object().put("io.modelcontextprotocol/subscriptionId", &self.request.id).json();
        let acknowledgement = object().put("_meta", &meta).put("notifications", granted);
        let opening = self.server.notify("notifications/subscriptions/acknowledged", acknowledgement);
        self.server.notify_list_changes(kinds, Some(&meta), opening).await;
        Ok(Reply::ListenEnded(meta))
    }
}
