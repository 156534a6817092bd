//! Callers' webhooks: setting, reading and deleting them. The caller's right to the task has been checked.

mod permits;
mod sender;

use std::sync::Arc;

use dashmap::DashMap;
use reqwest::dns::Resolve;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use self::permits::Permits;
use self::sender::{NOTHING_DELIVERED, Sender, state_id};
use super::Shared;
use crate::config::Span;
use crate::error::{Error, Result};
use crate::model::{Json, Record, Shares, TaskId, Webhook};
use crate::outbound::{self, OutboundError, Reach};
use crate::store::{StoredWebhook, WebhookKey};

const MAX_PER_TASK: usize = 16;
const MAX_PENDING: usize = 100_000;
const MAX_SIZE: usize = 8 << 10;
const MAX_POSTS_AT_ONCE: usize = 512;
/// The bytes of the large tasks that are being posted.
const MAX_LARGE_AT_ONCE: usize = 128 << 20;
const LOOKUP_TIME: Span = Span::secs(2);

pub struct Webhooks {
    shared: Arc<Shared>,
    senders: DashMap<WebhookKey, AbortOnDropHandle<()>>,
    /// How many of the senders are each caller's.
    senders_by_caller: parking_lot::Mutex<Shares>,
    posts: Permits,
    large_posts: Permits,
    /// Spread by task, so that two changes to one task's webhooks don't interleave.
    locks: [Mutex<()>; 64],
}

impl Webhooks {
    pub(super) fn new(shared: Arc<Shared>) -> Arc<Self> {
        Arc::new(Self {
            shared,
            senders: DashMap::new(),
            senders_by_caller: Default::default(),
            posts: Permits::new(MAX_POSTS_AT_ONCE),
            large_posts: Permits::new(MAX_LARGE_AT_ONCE),
            locks: [const { Mutex::const_new(()) }; 64],
        })
    }

    async fn lock(&self, task: TaskId) -> impl Send {
        self.locks[task.halves()[1] as usize % self.locks.len()].lock().await
    }

    fn target(&self, hook: &Webhook) -> Result<(Url, Reach)> {
        let url = Url::parse(&hook.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Error::Invalid("a webhook's `url` must be a full http or https URL".into()))?;
        let reach =
            Reach::granted(&self.shared.settings.load().webhooks.allow, &url).unwrap_or(Reach::Public);
        Ok((url, reach))
    }

    /// Refuses what can be seen not to work. Each delivery checks the address again.
    pub async fn check(&self, hook: &Webhook) -> Result<()> {
        if hook.id.len() > 256 || Json::of(hook).as_str().len() > MAX_SIZE {
            return Err(Error::Invalid("a webhook may be 8KiB at most, and its id 256 bytes".into()));
        }
        sender::headers(hook)
            .map_err(|_| Error::Invalid("a webhook's token must be one line of text".into()))?;
        let (url, reach) = self.target(hook)?;
        let look_up = async {
            outbound::check_reach(&url, reach).await?;
            outbound::check_not_own(&url).await?;
            let Some(name) = url.domain().and_then(|name| name.parse().ok()) else { return Ok(()) };
            reach
                .resolve(name)
                .await
                .map(drop)
                .or_else(|error| error.downcast().map_or(Ok(()), |ours| Err(*ours)))
        };
        match outbound::within(LOOKUP_TIME, look_up).await {
            Err(error @ (OutboundError::OutOfReach(_) | OutboundError::Unchecked(_))) => {
                Err(Error::Invalid(format!(
                    "the webhook can't be used: {error}; `allow` under [webhooks] in skep.toml lists the private origins that can"
                )))
            }
            Err(error @ OutboundError::OwnGateway) => {
                Err(Error::Invalid(format!("the webhook can't be used: {error}")))
            }
            _ => Ok(()),
        }
    }

    /// Replaces the webhook that has the same id. It is sent every change since `task` was as given or,
    /// if that had ended, the end at once.
    pub async fn set(self: &Arc<Self>, task: &Record, hook: Webhook) -> Result<()> {
        let delivered = if task.summary.state.is_final() { NOTHING_DELIVERED } else { state_id(task) };
        let key = WebhookKey { task: task.summary.id, id: hook.id.clone() };
        // It goes on if the caller hangs up, so that what is stored is also being sent.
        let setting = tokio::spawn(self.clone().store_and_start(key, hook, delivered));
        setting.await.map_err(|_| Error::Stopping)?
    }

    async fn store_and_start(self: Arc<Self>, key: WebhookKey, hook: Webhook, delivered: u64) -> Result<()> {
        let services = &self.shared.services;
        let _lock = self.lock(key.task).await;
        let others = self.list(key.task).await?.into_iter().filter(|other| other.id != hook.id);
        if others.count() >= MAX_PER_TASK {
            return Err(Error::Invalid(format!("a task may have {MAX_PER_TASK} webhooks; delete one first")));
        }
        if !self.senders_by_caller.lock().has_room_for_one(&sender::owner_of(&hook), MAX_PENDING) {
            return Err(Error::Busy(format!("{MAX_PENDING} webhooks are waiting")));
        }
        services.coordinator.seize_lease(&key.to_string()).await?;
        services.store.put_webhook(key.task, &hook, delivered).await?;
        Sender::start(&self, key, hook, delivered);
        Ok(())
    }

    pub async fn list(&self, task: TaskId) -> Result<Vec<Webhook>> {
        Ok(self.shared.services.store.webhooks(task).await?)
    }

    pub async fn get(&self, task: TaskId, id: &str) -> Result<Option<Webhook>> {
        let stored = self.shared.services.store.webhook(&WebhookKey { task, id: id.into() }).await?;
        Ok(stored.map(|stored| stored.hook))
    }

    pub async fn delete(&self, task: TaskId, id: &str) -> Result<()> {
        let _lock = self.lock(task).await;
        self.remove(&WebhookKey { task, id: id.into() }).await
    }

    async fn remove(&self, key: &WebhookKey) -> Result<()> {
        self.shared.services.store.delete_webhook(key).await?;
        self.senders.remove(key);
        self.shared.services.coordinator.revoke_lease(&key.to_string()).await
    }

    /// Starts the senders that nobody runs.
    pub(super) async fn recover(self: &Arc<Self>) -> Result<()> {
        let services = &self.shared.services;
        for key in services.store.pending_webhooks().await? {
            let _lock = self.lock(key.task).await;
            if !services.coordinator.acquire_lease(&key.to_string()).await? || self.senders.contains_key(&key)
            {
                continue;
            }
            match services.store.webhook(&key).await? {
                Some(StoredWebhook { hook, delivered: Some(delivered) }) => {
                    Sender::start(self, key, hook, delivered)
                }
                // It was finished or deleted just now, or a crash cut one of those short.
                _ => self.finish(&key).await?,
            }
        }
        Ok(())
    }

    /// Notes that the webhook has no more to send.
    async fn finish(&self, key: &WebhookKey) -> Result<()> {
        self.shared.services.store.set_delivered(key, None).await?;
        self.shared.services.coordinator.revoke_lease(&key.to_string()).await
    }
}
