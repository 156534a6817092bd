//! Follows one task for one webhook. Changes that come while a delivery is under way are merged, so
//! nothing queues, and the last one is always sent.

use std::sync::Arc;
use std::time::Duration;

use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Webhooks;
use super::permits::Permit;
use crate::delivery::Shared;
use crate::delivery::retry::{self, Refusal};
use crate::error::{Error, Result};
use crate::large::lane;
use crate::model::text::printable;
use crate::model::{A2aVersion, Caller, Json, Principal, Record, Webhook};
use crate::outbound;
use crate::store::{MIN_SHARED, WebhookKey};
use crate::wire::{RecordView, a2a};

/// At the default pauses, about an hour and a half.
const MAX_TRIES: usize = 25;
/// How often a webhook that is held back checks that its task has not expired.
const EXPIRY_CHECK: Duration = Duration::from_secs(600);

/// No state has this id.
pub const NOTHING_DELIVERED: u64 = 0;

/// Differs for each state that a task passes through, also when it asks twice. It is stored.
pub fn state_id(record: &Record) -> u64 {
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

/// The caller whose quota the webhook counts against. Those with no stored owner share one quota.
pub fn owner_of(hook: &Webhook) -> Arc<str> {
    hook.owner.as_ref().map(|owner| owner.id.clone()).unwrap_or_default()
}

/// Counts against its owner's share while it lives.
pub struct Sender {
    webhooks: Arc<Webhooks>,
    key: WebhookKey,
    hook: Webhook,
    /// The id of the state that the receiver was last sent.
    delivered: u64,
}

/// One try at a delivery.
struct Sent {
    state_id: u64,
    is_last: bool,
    refusal: Option<Refusal>,
}

impl Drop for Sender {
    fn drop(&mut self) {
        self.webhooks.senders_by_caller.lock().remove(&owner_of(&self.hook), 1);
    }
}

impl Sender {
    pub fn start(webhooks: &Arc<Webhooks>, key: WebhookKey, hook: Webhook, delivered: u64) {
        webhooks.senders_by_caller.lock().add(&owner_of(&hook), 1);
        // Held across the spawn, so that a sender which ends at once still finds itself.
        let entry = webhooks.senders.entry(key.clone());
        let sender = Self { webhooks: webhooks.clone(), key, hook, delivered };
        entry.insert(AbortOnDropHandle::new(lane::spawn(sender.run())));
    }

    fn shared(&self) -> &Shared {
        &self.webhooks.shared
    }

    async fn run(mut self) {
        let is_done = self.follow().await;
        let _lock = self.webhooks.lock(self.key.task).await;
        if is_done {
            // If this fails, the end is sent once more after a restart.
            let _ = self.webhooks.finish(&self.key).await;
        }
        self.webhooks.senders.remove(&self.key);
    }

    /// Says whether the webhook is done with, rather than cut short by a stop or by another node.
    async fn follow(&mut self) -> bool {
        let mut failures = 0;
        let mut failing_state = self.delivered;
        loop {
            let sent = match self.send_next().await {
                Ok(sent) => sent,
                Err(error @ Error::Store(_)) => {
                    Sent { state_id: self.delivered, is_last: false, refusal: Some(Refusal::failed(error)) }
                }
                Err(error) => return !matches!(error, Error::Stopping),
            };
            if let Some(Refusal { why, retry_after, .. }) = sent.refusal {
                // Each change has its own tries.
                failures = if failing_state == sent.state_id { failures + 1 } else { 1 };
                failing_state = sent.state_id;
                if failures < MAX_TRIES {
                    let pause = self.shared().retry_policy().pause_after(failures);
                    sleep(pause.max(retry_after.unwrap_or_default())).await;
                    continue;
                }
                let why = printable(&why);
                tracing::warn!(task = %self.key.task, "a webhook failed {MAX_TRIES} times, and misses this change: {why}");
            }
            if sent.is_last {
                return true;
            }
            self.delivered = sent.state_id;
            failures = 0;
            // If this fails, the change is sent once more after a restart.
            let _ = self.shared().services.store.set_delivered(&self.key, Some(self.delivered)).await;
        }
    }

    /// Waits for a change, and POSTs it.
    async fn send_next(&self) -> Result<Sent> {
        let Shared { tasks, services, .. } = self.shared();
        let id = self.key.task;
        // Only the summary is kept, so that no result is held in memory while it waits for a permit.
        let changed = tasks.until(id, |record| state_id(record) != self.delivered).await?;
        let size = changed.size();
        let summary = changed.summary.clone();
        drop(changed);
        let owner = self.hook.owner.clone().unwrap_or_else(|| Principal::named(summary.caller.clone()));
        let guard = services.permissions.guard_of(owner, self.hook.signer.clone());
        let is_allowed = |caller: &Caller| caller.may_change(&summary).then_some(()).ok_or(Error::Revoked);
        loop {
            if let Ok(sent) = guard.allowing(is_allowed, self.post_current(size)).await {
                return sent;
            }
            // It is kept, since a key that was taken out by mistake can be put back.
            tracing::warn!(task = %id, "a webhook is held back, since its owner may not see the task");
            while timeout(EXPIRY_CHECK, guard.until_allowed(is_allowed)).await.is_err() {
                tasks.record(id).await?.ok_or(Error::NoSuchTask)?;
            }
        }
    }

    /// The task as it is once there is room to post it. `size` is what it last had.
    async fn wait_for_room(&self, mut size: usize) -> Result<(Arc<Record>, [Option<Permit<'_>>; 2])> {
        let Shared { tasks, services, .. } = self.shared();
        let owner = owner_of(&self.hook);
        loop {
            // Small posts are bounded by their number, and don't queue behind large ones.
            let memory = match size >= MIN_SHARED {
                true => Some(self.webhooks.large_posts.take(&owner, size).await),
                false => None,
            };
            let post = self.webhooks.posts.take(&owner, 1).await;
            if !services.coordinator.holds_lease(&self.key.to_string()).await? {
                return Err(Error::Stopping);
            }
            let record = tasks.record(self.key.task).await?.ok_or(Error::NoSuchTask)?;
            // It may have grown meanwhile.
            let allowed = if memory.is_some() { 2 * size } else { MIN_SHARED };
            if record.size() < allowed {
                return Ok((record, [memory, Some(post)]));
            }
            size = record.size();
        }
    }

    async fn post_current(&self, size: usize) -> Result<Sent> {
        let services = &self.shared().services;
        let (record, _permits) = self.wait_for_room(size).await?;
        let (url, reach) = self.webhooks.target(&self.hook)?;
        lane::enter_for(record.size()).await;
        let body = match self.hook.a2a {
            Some(version) => a2a::task_event(version, &record, Some(&record.work.output), None),
            None => Json::of(&RecordView::of(&record)),
        };
        let body = retry::shared_body(body.into_string(), &services.outgoing);
        let sent =
            Sent { state_id: state_id(&record), is_last: record.summary.state.is_final(), refusal: None };
        let trace = record.trace().cloned();
        // A receiver that stalls must not keep it in memory.
        drop(record);
        let posted = async {
            let mut headers = headers(&self.hook)?;
            outbound::inject_trace(trace.as_ref(), &mut headers);
            outbound::keep_from_own_gateway(&url, &mut headers).await?;
            retry::post(url, reach, headers, body).await
        };
        Ok(Sent { refusal: posted.await.err(), ..sent })
    }
}
