//! A real store whose task writes can be seen and slowed.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::model::topic::Filters;
use crate::model::{
    Change, Changed, Page, Published, Record, Registration, Scan, State, TaskId, TaskQuery, TaskWrite,
    Webhook,
};
use crate::store::{
    CardStore, DeliveryStore, EventStore, LocalStore, Offset, Progress, Result, StateStore, Store,
    StoredWebhook, TaskStore, WebhookKey,
};

pub struct TappedStore {
    inner: Arc<dyn LocalStore>,
    written: Mutex<Vec<(TaskId, State)>>,
    pub delay: Mutex<Duration>,
    /// Has the gateway treat it as a store on disk.
    pub is_durable: Mutex<bool>,
}

impl TappedStore {
    pub fn new(inner: Arc<dyn LocalStore>) -> Self {
        Self { inner, written: Mutex::default(), delay: Mutex::default(), is_durable: Mutex::default() }
    }

    /// The states in which the task was stored, in order.
    pub fn writes_of(&self, id: TaskId) -> Vec<State> {
        self.written.lock().iter().filter(|(written, _)| *written == id).map(|(_, state)| *state).collect()
    }
}

impl Store for TappedStore {
    fn is_durable(&self) -> bool {
        *self.is_durable.lock()
    }
}

#[async_trait]
impl TaskStore for TappedStore {
    async fn put_task(&self, write: TaskWrite) -> Result<()> {
        let delay = *self.delay.lock();
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        let record = write.record.clone();
        self.inner.put_task(write).await?;
        self.written.lock().push((record.summary.id, record.summary.state));
        Ok(())
    }

    async fn task(&self, id: TaskId) -> Result<Option<Arc<Record>>> {
        self.inner.task(id).await
    }

    async fn task_by_key(&self, caller: &Arc<str>, key: &str) -> Result<Option<Arc<Record>>> {
        self.inner.task_by_key(caller, key).await
    }

    async fn list_tasks(&self, query: TaskQuery) -> Result<Page> {
        self.inner.list_tasks(query).await
    }

    async fn unfinished_tasks(&self) -> Result<Vec<Arc<Record>>> {
        self.inner.unfinished_tasks().await
    }

    async fn count_tasks(&self) -> Result<usize> {
        self.inner.count_tasks().await
    }

    async fn sweep(&self, now: u64) -> Result<()> {
        self.inner.sweep(now).await
    }
}

#[async_trait]
impl CardStore for TappedStore {
    async fn put_card(&self, card: Arc<Registration>) -> Result<()> {
        self.inner.put_card(card).await
    }

    async fn delete_card(&self, name: &str) -> Result<()> {
        self.inner.delete_card(name).await
    }

    async fn cards(&self) -> Result<Vec<Arc<Registration>>> {
        self.inner.cards().await
    }
}

#[async_trait]
impl StateStore for TappedStore {
    async fn value(&self, agent: &Arc<str>, key: String) -> Result<Option<Vec<u8>>> {
        self.inner.value(agent, key).await
    }

    async fn keys(&self, agent: &Arc<str>, prefix: String, limit: usize) -> Result<Vec<String>> {
        self.inner.keys(agent, prefix, limit).await
    }

    async fn change_value(&self, agent: &Arc<str>, change: Change, quota: usize) -> Result<Changed> {
        self.inner.change_value(agent, change, quota).await
    }
}

#[async_trait]
impl EventStore for TappedStore {
    async fn origin(&self) -> Result<u64> {
        self.inner.origin().await
    }

    async fn event(&self, offset: u64) -> Result<Option<Arc<Published>>> {
        self.inner.event(offset).await
    }
    async fn append_events(&self, events: Vec<Arc<Published>>, max_size: usize) -> Result<Range<u64>> {
        self.inner.append_events(events, max_size).await
    }

    async fn expire_events(&self, time: u64) -> Result<Range<u64>> {
        self.inner.expire_events(time).await
    }

    async fn scan_events(&self, after: u64, filters: Filters) -> Result<Scan> {
        self.inner.scan_events(after, filters).await
    }
}

#[async_trait]
impl DeliveryStore for TappedStore {
    async fn offset(&self, subscriber: &str) -> Result<Offset> {
        self.inner.offset(subscriber).await
    }

    async fn create_position(&self, subscriber: &str, position: u64) -> Result<()> {
        self.inner.create_position(subscriber, position).await
    }

    async fn put_position(&self, subscriber: &str, position: u64) -> Result<()> {
        self.inner.put_position(subscriber, position).await
    }

    async fn put_progress(&self, subscriber: &str, progress: &Progress) -> Result<()> {
        self.inner.put_progress(subscriber, progress).await
    }

    async fn webhooks(&self, task: TaskId) -> Result<Vec<Webhook>> {
        self.inner.webhooks(task).await
    }

    async fn webhook(&self, key: &WebhookKey) -> Result<Option<StoredWebhook>> {
        self.inner.webhook(key).await
    }

    async fn put_webhook(&self, task: TaskId, hook: &Webhook, delivered: u64) -> Result<()> {
        self.inner.put_webhook(task, hook, delivered).await
    }

    async fn set_delivered(&self, key: &WebhookKey, delivered: Option<u64>) -> Result<()> {
        self.inner.set_delivered(key, delivered).await
    }

    async fn delete_webhook(&self, key: &WebhookKey) -> Result<()> {
        self.inner.delete_webhook(key).await
    }

    async fn pending_webhooks(&self) -> Result<Vec<WebhookKey>> {
        self.inner.pending_webhooks().await
    }

    async fn outbox(&self) -> Result<Vec<TaskId>> {
        self.inner.outbox().await
    }

    async fn is_in_outbox(&self, task: TaskId) -> Result<bool> {
        self.inner.is_in_outbox(task).await
    }

    async fn remove_from_outbox(&self, task: TaskId) -> Result<()> {
        self.inner.remove_from_outbox(task).await
    }
}
