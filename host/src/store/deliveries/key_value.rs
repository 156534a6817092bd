//! Deliveries in a store that has keys and values, but no tables or transactions.

use std::collections::HashSet;

use async_trait::async_trait;

use super::{DeliveryStore, Offset, Progress, StoredWebhook, WebhookKey};
use crate::model::{TaskId, TaskWrite, Webhook};
use crate::store::{Metadata, Result, StateStore, TaskStore};

const MAX_SWEPT: usize = 200_000;
/// The sweep goes through the oldest webhooks in batches, and stops at one whose tasks all still exist.
const SWEEP_BATCH: usize = 1000;

#[async_trait]
pub trait KeyValueDeliveries: StateStore + TaskStore + Sized {
    /// Call it before the write itself, so that a crash between the two loses no response.
    async fn add_to_outbox(&self, write: &TaskWrite) -> Result<()> {
        outbox(self).put(&write.record.summary.id.to_string(), &()).await
    }

    /// Those of `tasks` that are stored.
    async fn existing_tasks(&self, tasks: HashSet<TaskId>) -> Result<HashSet<TaskId>> {
        let mut existing = HashSet::new();
        for id in tasks {
            existing.extend(self.task(id).await?.map(|_| id));
        }
        Ok(existing)
    }

    /// Deletes the webhooks of tasks that have expired. One that is pending is left to its sender.
    async fn sweep_webhooks(&self) -> Result<()> {
        let keys = webhooks(self).keys("", MAX_SWEPT).await?;
        let pending: HashSet<_> = delivered(self).keys("", usize::MAX).await?.into_iter().collect();
        let finished: Vec<_> =
            keys.iter().filter(|key| !pending.contains(*key)).filter_map(|key| parse_key(key)).collect();
        for batch in finished.chunks(SWEEP_BATCH) {
            let existing = self.existing_tasks(batch.iter().map(|key| key.task).collect()).await?;
            let expired: Vec<_> = batch.iter().filter(|key| !existing.contains(&key.task)).collect();
            if expired.is_empty() {
                break;
            }
            for key in expired {
                webhooks(self).delete(&key.to_string()).await?;
            }
        }
        Ok(())
    }
}

fn positions(store: &dyn StateStore) -> Metadata<'_, u64> {
    Metadata::new(store, "places")
}

fn progress(store: &dyn StateStore) -> Metadata<'_, Progress> {
    Metadata::new(store, "progress")
}

/// Each is stored under `TASK/ID`, so keys sort by the task's age.
fn webhooks(store: &dyn StateStore) -> Metadata<'_, Webhook> {
    Metadata::new(store, "webhooks")
}

fn delivered(store: &dyn StateStore) -> Metadata<'_, u64> {
    Metadata::new(store, "webhooks that are due")
}

fn outbox(store: &dyn StateStore) -> Metadata<'_, ()> {
    Metadata::new(store, "replies that are owed")
}

fn parse_key(key: &str) -> Option<WebhookKey> {
    let (task, id) = key.split_once('/')?;
    Some(WebhookKey { task: TaskId::parse(task)?, id: id.into() })
}

#[async_trait]
impl<S: KeyValueDeliveries> DeliveryStore for S {
    async fn offset(&self, subscriber: &str) -> Result<Offset> {
        let position = positions(self).get(subscriber).await?;
        let progress = progress(self).get(subscriber).await?.unwrap_or_default();
        Ok(Offset { position, progress })
    }

    async fn create_position(&self, subscriber: &str, position: u64) -> Result<()> {
        positions(self).swap(subscriber, None, Some(&position)).await.map(drop)
    }

    async fn put_position(&self, subscriber: &str, position: u64) -> Result<()> {
        positions(self).put(subscriber, &position).await
    }

    async fn put_progress(&self, subscriber: &str, reached: &Progress) -> Result<()> {
        progress(self).put(subscriber, reached).await
    }

    async fn webhooks(&self, task: TaskId) -> Result<Vec<Webhook>> {
        let mut hooks = Vec::new();
        for key in webhooks(self).keys(&format!("{task}/"), usize::MAX).await? {
            hooks.extend(webhooks(self).get(&key).await?);
        }
        Ok(hooks)
    }

    async fn webhook(&self, key: &WebhookKey) -> Result<Option<StoredWebhook>> {
        let key = key.to_string();
        let Some(hook) = webhooks(self).get(&key).await? else { return Ok(None) };
        Ok(Some(StoredWebhook { hook, delivered: delivered(self).get(&key).await? }))
    }

    async fn put_webhook(&self, task: TaskId, hook: &Webhook, state: u64) -> Result<()> {
        let key = WebhookKey { task, id: hook.id.clone() }.to_string();
        let hooks = webhooks(self);
        let states = delivered(self);
        tokio::try_join!(states.put(&key, &state), hooks.put(&key, hook)).map(drop)
    }

    async fn set_delivered(&self, key: &WebhookKey, state: Option<u64>) -> Result<()> {
        match state {
            Some(state) => delivered(self).put(&key.to_string(), &state).await,
            None => delivered(self).delete(&key.to_string()).await,
        }
    }

    async fn delete_webhook(&self, key: &WebhookKey) -> Result<()> {
        webhooks(self).delete(&key.to_string()).await?;
        self.set_delivered(key, None).await
    }

    async fn pending_webhooks(&self) -> Result<Vec<WebhookKey>> {
        let keys = delivered(self).keys("", usize::MAX).await?;
        Ok(keys.iter().filter_map(|key| parse_key(key)).collect())
    }

    async fn outbox(&self) -> Result<Vec<TaskId>> {
        let keys = outbox(self).keys("", usize::MAX).await?;
        Ok(keys.iter().filter_map(|key| TaskId::parse(key)).collect())
    }

    async fn is_in_outbox(&self, task: TaskId) -> Result<bool> {
        Ok(outbox(self).get(&task.to_string()).await?.is_some())
    }

    async fn remove_from_outbox(&self, task: TaskId) -> Result<()> {
        outbox(self).delete(&task.to_string()).await
    }
}
