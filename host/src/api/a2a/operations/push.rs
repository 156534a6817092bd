//! Push notification configs, which are a task's webhooks.

use super::{Reply, Service};
use crate::api::a2a::error::{A2aError, Result};
use crate::error::Error;
use crate::model::{A2aVersion, Webhook};

const NO_ID: &str = "the config's id is missing";

impl Service<'_> {
    pub(super) async fn set_webhook(&self, task: &str, hook: Webhook) -> Result<Reply> {
        let task = self.watch(task).await?.id();
        let hook = self.gateway.set_webhook(self.caller, task, hook).await?;
        Ok(Reply::Webhook(task, hook.into()))
    }

    pub(super) async fn get_webhook(&self, task: &str, id: Option<String>) -> Result<Reply> {
        let task = self.watch(task).await?.id();
        let hook = match (id, self.version) {
            (Some(id), _) => self.gateway.webhook(self.caller, task, &id).await?,
            (None, A2aVersion::Legacy) => {
                let hooks = self.gateway.webhooks(self.caller, task).await?;
                hooks.into_iter().next().ok_or(Error::NoSuchWebhook)?
            }
            (None, A2aVersion::Current) => return Err(A2aError::invalid(NO_ID)),
        };
        Ok(Reply::Webhook(task, hook.into()))
    }

    pub(super) async fn list_webhooks(&self, task: &str) -> Result<Reply> {
        let task = self.watch(task).await?.id();
        Ok(Reply::Webhooks(task, self.gateway.webhooks(self.caller, task).await?))
    }

    pub(super) async fn delete_webhook(&self, task: &str, id: Option<String>) -> Result<Reply> {
        let task = self.watch(task).await?.id();
        let id = id.ok_or_else(|| A2aError::invalid(NO_ID))?;
        self.gateway.delete_webhook(self.caller, task, &id).await?;
        Ok(Reply::WebhookDeleted)
    }
}
