//! Callers' webhooks: setting, reading and forgetting them.

mod places;
mod sender;

use std::sync::Arc;

use dashmap::DashMap;
use reqwest::dns::Resolve;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use self::places::Places;
use self::sender::mark;
use super::notes::Notes;
use super::{Error, Gateway, Result, Watch};
use crate::config::Span;
use crate::model::{Caller, Json, Shares, TaskId, Webhook};
use crate::outbound::{self, OutboundError, Reach};
use crate::store::Store;

const MAX_PER_TASK: usize = 16;
const MAX_DUE: usize = 100_000;
const MAX_SIZE: usize = 8 << 10;
const MAX_POSTS_AT_ONCE: usize = 512;
const LOOKUP_TIME: Span = Span::secs(2);
/// The sweep goes through the oldest, and stops once this many in a row still have their task.
const SWEEP_PATIENCE: usize = 1000;

/// Each is stored under `TASK/ID`, so keys sort by the task's age.
pub struct Webhooks {
    all: Notes<Webhook>,
    /// Those whose task's end has not been delivered, each with the mark of what last was.
    due: Notes<u64>,
    senders: DashMap<String, AbortOnDropHandle<()>>,
    /// How many of the senders are each caller's.
    senders_by_caller: parking_lot::Mutex<Shares>,
    posts: Places,
    /// Spread by task, so that two changes to one task's webhooks don't interleave.
    changing: [Mutex<()>; 64],
}

impl Webhooks {
    pub fn new(store: &Arc<dyn Store>) -> Self {
        Self {
            all: Notes::new(store, "webhooks"),
            due: Notes::new(store, "webhooks that are due"),
            senders: DashMap::new(),
            senders_by_caller: Default::default(),
            posts: Places::new(MAX_POSTS_AT_ONCE),
            changing: [const { Mutex::const_new(()) }; 64],
        }
    }

    async fn lock(&self, task: TaskId) -> impl Send {
        self.changing[task.halves()[1] as usize % self.changing.len()].lock().await
    }
}

fn task_of(key: &str) -> Option<TaskId> {
    TaskId::parse(key.split_once('/')?.0)
}

impl Gateway {
    fn webhook_target(&self, hook: &Webhook) -> Result<(Url, Reach)> {
        let url = Url::parse(&hook.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Error::Invalid("a webhook's `url` must be a full http or https URL".into()))?;
        let reach = Reach::granted(&self.rules.load().webhook_origins, &url).unwrap_or(Reach::Public);
        Ok((url, reach))
    }

    /// Refuses what can be seen not to work. Each delivery checks the address again.
    pub async fn check_webhook(&self, hook: &Webhook) -> Result<()> {
        if hook.id.len() > 256 || Json::of(hook).as_str().len() > MAX_SIZE {
            return Err(Error::Invalid("a webhook may be 8KiB at most, and its id 256 bytes".into()));
        }
        sender::headers(hook)
            .map_err(|_| Error::Invalid("a webhook's token must be one line of text".into()))?;
        let (url, reach) = self.webhook_target(hook)?;
        let look_up = async {
            outbound::check_literal(&url, reach)?;
            outbound::check_not_own(&url).await?;
            let Some(name) = url.domain().and_then(|name| name.parse().ok()) else { return Ok(()) };
            reach
                .resolve(name)
                .await
                .map(drop)
                .or_else(|error| error.downcast().map_or(Ok(()), |ours| Err(*ours)))
        };
        match outbound::within(LOOKUP_TIME, look_up).await {
            Err(error @ OutboundError::OutOfReach(_)) => Err(Error::Invalid(format!(
                "the webhook can't be used: {error}; `allow` under [webhooks] in skep.toml lists the private origins that can"
            ))),
            Err(error @ OutboundError::OwnGateway) => {
                Err(Error::Invalid(format!("the webhook can't be used: {error}")))
            }
            _ => Ok(()),
        }
    }

    /// Replaces the webhook that has the same id. For a task that has ended, it is called at once.
    pub async fn set_webhook(
        self: &Arc<Self>,
        caller: &Caller,
        id: TaskId,
        hook: Webhook,
    ) -> Result<Webhook> {
        let watch = Watch::new(&self.find_to_change(caller, id).await?);
        self.set_webhook_from(caller, &watch, hook).await
    }

    /// Sets the webhook that came with a message, unless an earlier copy of the message has.
    pub async fn ensure_webhook(
        self: &Arc<Self>,
        caller: &Caller,
        watch: &Watch,
        hook: Webhook,
    ) -> Result<()> {
        let hook = Webhook { owner: Some(caller.principal()), signer: caller.signer.clone(), ..hook };
        let stored = self.webhooks.all.get(&format!("{}/{}", watch.id(), hook.id)).await?;
        if stored.as_ref() != Some(&hook) {
            self.set_webhook_from(caller, watch, hook).await?;
        }
        Ok(())
    }

    /// The webhook hears of any change since the watch began, such as a quick agent's question.
    async fn set_webhook_from(
        self: &Arc<Self>,
        caller: &Caller,
        watch: &Watch,
        mut hook: Webhook,
    ) -> Result<Webhook> {
        let (id, record) = (watch.id(), watch.opening());
        self.check_webhook(&hook).await?;
        self.ensure_stored(watch).await?;
        self.find_to_change(caller, id).await?;
        (hook.owner, hook.signer) = (Some(caller.principal()), caller.signer.clone());
        if hook.id.is_empty() {
            hook.id = TaskId::generate().to_string();
        }
        let (key, told) =
            (format!("{id}/{}", hook.id), if record.summary.state.is_final() { 0 } else { mark(record) });
        let gateway = self.clone();
        // Finished even if the caller hangs up, so that what is stored is also being sent.
        let setting = tokio::spawn(async move {
            let (hooks, _alone) = (&gateway.webhooks, gateway.webhooks.lock(id).await);
            if hooks.all.keys(&format!("{id}/"), usize::MAX).await?.iter().filter(|it| **it != key).count()
                >= MAX_PER_TASK
            {
                return Err(Error::Invalid(format!(
                    "a task may have {MAX_PER_TASK} webhooks; delete one first"
                )));
            }
            if !hooks.senders_by_caller.lock().has_room_for_one(&sender::owner_of(&hook), MAX_DUE) {
                return Err(Error::Busy(format!("{MAX_DUE} webhooks are waiting")));
            }
            gateway.seize(&key).await?;
            tokio::try_join!(hooks.due.put(&key, &told), hooks.all.put(&key, &hook))?;
            gateway.start_sender(key, id, hook.clone(), told);
            Ok(hook)
        });
        setting.await.map_err(|_| Error::Stopping)?
    }

    /// They hold secrets, so reading them takes the right to change the task.
    pub async fn webhooks(&self, caller: &Caller, id: TaskId) -> Result<Vec<Webhook>> {
        self.find_to_change(caller, id).await?;
        let mut hooks = Vec::new();
        for key in self.webhooks.all.keys(&format!("{id}/"), usize::MAX).await? {
            hooks.extend(self.webhooks.all.get(&key).await?);
        }
        Ok(hooks)
    }

    pub async fn webhook(&self, caller: &Caller, id: TaskId, hook: &str) -> Result<Webhook> {
        self.find_to_change(caller, id).await?;
        self.webhooks.all.get(&format!("{id}/{hook}")).await?.ok_or(Error::NoSuchWebhook)
    }

    pub async fn delete_webhook(&self, caller: &Caller, id: TaskId, hook: &str) -> Result<()> {
        self.find_to_change(caller, id).await?;
        let _alone = self.webhooks.lock(id).await;
        self.forget_webhook(&format!("{id}/{hook}")).await
    }

    async fn forget_webhook(&self, key: &str) -> Result<()> {
        self.webhooks.all.delete(key).await?;
        self.webhooks.senders.remove(key);
        self.webhooks.due.delete(key).await?;
        self.end_job(key).await
    }

    /// Starts the senders that nobody runs. Call it once the unfinished tasks are live again.
    pub(super) async fn recover_webhooks(self: &Arc<Self>) -> Result<()> {
        let Webhooks { all, due, .. } = &self.webhooks;
        for key in due.keys("", usize::MAX).await? {
            let _alone = self.webhooks.lock(task_of(&key).unwrap_or_else(TaskId::generate)).await;
            if !self.holds(&key).await? || self.webhooks.senders.contains_key(&key) {
                continue;
            }
            match (task_of(&key), all.get(&key).await?, due.get(&key).await?) {
                (Some(task), Some(hook), Some(told)) => self.start_sender(key, task, hook, told),
                _ => drop(tokio::join!(due.delete(&key), self.end_job(&key))),
            }
        }
        Ok(())
    }

    /// Forgets the webhooks of tasks that are no longer kept.
    pub(super) async fn sweep_webhooks(&self) -> Result<()> {
        let mut kept = 0;
        for key in self.webhooks.all.keys("", MAX_DUE * 2).await? {
            match task_of(&key) {
                _ if kept == SWEEP_PATIENCE => break,
                Some(id) if self.live.contains_key(&id) => {}
                Some(id) if self.store.task(id).await?.is_some() => kept += 1,
                _ => (kept, ()) = (0, self.forget_webhook(&key).await?),
            }
        }
        Ok(())
    }
}
