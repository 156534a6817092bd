//! A task's webhooks. They hold secrets, so even reading them takes the right to change the task.

use super::Gateway;
use crate::error::{Error, Result};
use crate::model::{Caller, TaskId, Webhook};
use crate::tasks::Watch;

fn owned_by(caller: &Caller, hook: Webhook) -> Webhook {
    Webhook { owner: Some(caller.principal()), signer: caller.signer.clone(), ..hook }
}

impl Gateway {
    /// Refuses a webhook that can be seen not to work.
    pub async fn check_webhook(&self, hook: &Webhook) -> Result<()> {
        self.delivery.webhooks().check(hook).await
    }

    /// Replaces the webhook that has the same id. For a task that has ended, it is called at once.
    pub async fn set_webhook(&self, caller: &Caller, id: TaskId, hook: Webhook) -> Result<Webhook> {
        let watch = Watch::new(&self.tasks.find_to_change(caller, id).await?);
        self.set_webhook_from(caller, &watch, hook).await
    }

    /// Sets the webhook that came with a message, unless an earlier copy of the message has.
    pub async fn ensure_webhook(&self, caller: &Caller, watch: &Watch, hook: Webhook) -> Result<()> {
        let hook = owned_by(caller, hook);
        let stored = self.delivery.webhooks().get(watch.id(), &hook.id).await?;
        if stored.as_ref() != Some(&hook) {
            self.set_webhook_from(caller, watch, hook).await?;
        }
        Ok(())
    }

    /// The webhook hears of any change since the watch began, such as a quick agent's question.
    async fn set_webhook_from(&self, caller: &Caller, watch: &Watch, hook: Webhook) -> Result<Webhook> {
        self.check_webhook(&hook).await?;
        self.ensure_stored(watch).await?;
        self.tasks.find_to_change(caller, watch.id()).await?;
        let mut hook = owned_by(caller, hook);
        if hook.id.is_empty() {
            hook.id = TaskId::generate().to_string();
        }
        self.delivery.webhooks().set(watch.opening(), hook.clone()).await?;
        Ok(hook)
    }

    pub async fn webhooks(&self, caller: &Caller, id: TaskId) -> Result<Vec<Webhook>> {
        self.tasks.find_to_change(caller, id).await?;
        self.delivery.webhooks().list(id).await
    }

    pub async fn webhook(&self, caller: &Caller, id: TaskId, hook: &str) -> Result<Webhook> {
        self.tasks.find_to_change(caller, id).await?;
        self.delivery.webhooks().get(id, hook).await?.ok_or(Error::NoSuchWebhook)
    }

    pub async fn delete_webhook(&self, caller: &Caller, id: TaskId, hook: &str) -> Result<()> {
        self.tasks.find_to_change(caller, id).await?;
        self.delivery.webhooks().delete(id, hook).await
    }
}
