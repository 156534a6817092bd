//! What has yet to reach a receiver: subscribers' offsets, webhooks, and the outbox of responses.

mod key_value;

use std::collections::BTreeMap;
use std::fmt;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub(super) use key_value::KeyValueDeliveries;

use super::Result;
use crate::model::{Published, TaskId, Webhook};

/// How far a subscriber has come in the log of events.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Offset {
    /// Just before the oldest event that isn't done. Absent for a new subscriber.
    pub position: Option<u64>,
    /// What is done beyond that.
    pub progress: Progress,
}

/// Every event up to `reached` is done, but for those of the `lagging` topics from their offsets on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub reached: u64,
    pub lagging: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WebhookKey {
    pub task: TaskId,
    pub id: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredWebhook {
    pub hook: Webhook,
    /// Names the state of the task that it was last sent. Absent once it has been sent the end.
    pub delivered: Option<u64>,
}

#[async_trait]
pub trait DeliveryStore: Send + Sync {
    async fn offset(&self, subscriber: &str) -> Result<Offset>;

    /// Stores a first position, unless another node just has.
    async fn create_position(&self, subscriber: &str, position: u64) -> Result<()>;

    async fn put_position(&self, subscriber: &str, position: u64) -> Result<()>;

    async fn put_progress(&self, subscriber: &str, progress: &Progress) -> Result<()>;

    /// In order of id.
    async fn webhooks(&self, task: TaskId) -> Result<Vec<Webhook>>;

    async fn webhook(&self, key: &WebhookKey) -> Result<Option<StoredWebhook>>;

    /// Replaces the one that has its id. It is deleted with its task.
    async fn put_webhook(&self, task: TaskId, hook: &Webhook, delivered: u64) -> Result<()>;

    async fn set_delivered(&self, key: &WebhookKey, delivered: Option<u64>) -> Result<()>;

    async fn delete_webhook(&self, key: &WebhookKey) -> Result<()>;

    /// Those that have not been sent their task's end.
    async fn pending_webhooks(&self) -> Result<Vec<WebhookKey>>;

    /// The tasks whose response has yet to be published.
    async fn outbox(&self) -> Result<Vec<TaskId>>;

    async fn is_in_outbox(&self, task: TaskId) -> Result<bool>;

    async fn remove_from_outbox(&self, task: TaskId) -> Result<()>;
}

impl Progress {
    pub fn is_done(&self, event: &Published) -> bool {
        let is_behind = self.lagging.get(&event.topic).is_some_and(|first| event.offset >= *first);
        (1..=self.reached).contains(&event.offset) && !is_behind
    }
}

impl fmt::Display for WebhookKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.task, self.id)
    }
}
