//! Follows one task for one webhook. Changes that come while a delivery is under way are merged, so
//! nothing queues, and the last one is always sent.

use std::sync::Arc;

use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::gateway::{Error, Gateway, Result, retry};
use crate::model::text::printable;
use crate::model::{A2aVersion, Caller, Json, Principal, Record, TaskId, Webhook};
use crate::outbound;
use crate::wire::{RecordView, a2a};

/// At the default pauses, about an hour and a half.
const MAX_TRIES: usize = 25;

/// Differs for each state that a task passes through, also when it asks twice. Never 0.
pub fn mark(record: &Record) -> u64 {
    (record.work.messages.len() as u64) << 3 | record.summary.state as u64
}

pub fn headers(hook: &Webhook) -> outbound::Result<HeaderMap> {
    let media_type = if hook.a2a == Some(A2aVersion::Current) { a2a::MEDIA_TYPE } else { "application/json" };
    let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(media_type))]);
    if let Some((scheme, Some(credentials))) = &hook.authentication {
        headers.insert(AUTHORIZATION, outbound::secret_header(&format!("{scheme} {credentials}"))?);
    }
    if let Some(token) = &hook.token {
        headers.insert("x-a2a-notification-token", outbound::secret_header(token)?);
    }
    Ok(headers)
}

/// Whose share it is in. One that was stored without an owner is in a share of its own kind.
pub fn owner_of(hook: &Webhook) -> Arc<str> {
    hook.owner.as_ref().map(|owner| owner.id.clone()).unwrap_or_default()
}

/// Counts a sender against its owner's share, while it lives.
struct Counted(Arc<Gateway>, Arc<str>);

impl Counted {
    fn new(gateway: &Arc<Gateway>, owner: Arc<str>) -> Self {
        gateway.webhooks.senders_by_caller.lock().add(&owner, 1);
        Self(gateway.clone(), owner)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.webhooks.senders_by_caller.lock().remove(&self.1, 1);
    }
}

/// One try at a delivery.
struct Sent {
    /// Of the state that it told of.
    mark: u64,
    is_last: bool,
    failure: Option<retry::Refusal>,
}

impl Gateway {
    pub(super) fn start_sender(self: &Arc<Self>, key: String, id: TaskId, hook: Webhook, told: u64) {
        // Held across the spawn, so that a sender which ends at once still finds itself.
        let entry = self.webhooks.senders.entry(key.clone());
        let (gateway, counted) = (self.clone(), Counted::new(self, owner_of(&hook)));
        entry.insert(AbortOnDropHandle::new(tokio::spawn(async move {
            let _counted = counted;
            let is_done = gateway.follow_for(&key, id, &hook, told).await;
            let _alone = gateway.webhooks.lock(id).await;
            if is_done && gateway.webhooks.due.delete(&key).await.is_ok() {
                // If either fails, the end is sent once more after a restart.
                let _ = gateway.end_job(&key).await;
            }
            gateway.webhooks.senders.remove(&key);
        })));
    }

    /// Says whether the webhook is done with, rather than cut short by a stop or by another node.
    async fn follow_for(&self, key: &str, id: TaskId, hook: &Webhook, mut told: u64) -> bool {
        let (mut failures, mut failing) = (0, told);
        loop {
            let sent = match self.send_next(key, id, hook, told).await {
                Ok(sent) => sent,
                Err(error @ Error::Store(_)) => {
                    Sent { mark: told, is_last: false, failure: Some(retry::Refusal::failed(error)) }
                }
                Err(error) => return !matches!(error, Error::Stopping),
            };
            if let Some(retry::Refusal { why, retry_after, .. }) = sent.failure {
                // Each change has its own tries.
                failures =
                    if std::mem::replace(&mut failing, sent.mark) == sent.mark { failures + 1 } else { 1 };
                if failures < MAX_TRIES {
                    let pause = self.rules.load().retry.pause_after(failures);
                    sleep(pause.max(retry_after.unwrap_or_default())).await;
                    continue;
                }
                tracing::warn!(task = %id, "a webhook failed {MAX_TRIES} times, and misses this change: {}", printable(&why));
            }
            if sent.is_last {
                return true;
            }
            told = sent.mark;
            failures = 0;
            let _ = self.webhooks.due.put(key, &told).await;
        }
    }

    /// Waits for a change, and POSTs it.
    async fn send_next(&self, key: &str, id: TaskId, hook: &Webhook, told: u64) -> Result<Sent> {
        let task = self.lookup(id).await?.ok_or(Error::NoSuchTask)?;
        let summary = task.record().summary.clone();
        let changed = task.until(|shared| match mark(&shared.record) == told {
            true => shared.closed.then_some(Err(Error::Stopping)),
            false => Some(Ok(())),
        });
        changed.await?;
        // No result is held in memory while it waits for a place.
        drop(task);
        let owner = hook.owner.clone().unwrap_or_else(|| Principal::named(summary.caller.clone()));
        let guard = self.permissions.guard_of(owner, hook.signer.clone());
        let may_hear = |caller: &Caller| caller.may_change(&summary).then_some(()).ok_or(Error::Revoked);
        loop {
            match guard.allowing(may_hear, self.post_current(key, id, hook)).await {
                Ok(sent) => return sent,
                // It is kept, since a key that was taken out by mistake can be put back.
                Err(_) => {
                    tracing::warn!(task = %id, "a webhook is held back, since its owner may not see the task");
                    guard.until_allowed(may_hear).await;
                }
            }
        }
    }

    async fn post_current(&self, key: &str, id: TaskId, hook: &Webhook) -> Result<Sent> {
        let _place = self.webhooks.posts.take(&owner_of(hook)).await;
        if !self.still_holds(key).await? {
            return Err(Error::Stopping);
        }
        let record = self.record(id).await?.ok_or(Error::NoSuchTask)?;
        let (url, reach) = self.webhook_target(hook)?;
        let body = match hook.a2a {
            Some(version) => a2a::whole_task(version, &record, None),
            None => Json::of(&RecordView::of(&record)),
        };
        let body = body.into_string().into_bytes();
        let posted = async {
            let mut headers = headers(hook)?;
            outbound::carry(record.trace(), &mut headers);
            outbound::keep_from_own_gateway(&url, &mut headers).await?;
            retry::post(url, reach, headers, body).await
        };
        let failure = posted.await.err();
        Ok(Sent { mark: mark(&record), is_last: record.summary.state.is_final(), failure })
    }
}
