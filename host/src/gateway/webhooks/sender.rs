//! Follows one task for one webhook. Changes that come while a delivery is under way are merged, so
//! nothing queues, and the last one is always sent.

use std::sync::Arc;

use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::gateway::{Error, Gateway, Result, retry};
use crate::model::text::printable;
use crate::model::{A2aVersion, Json, Record, TaskId, Webhook};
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

impl Gateway {
    pub(super) fn start_sender(self: &Arc<Self>, key: String, id: TaskId, hook: Webhook, told: u64) {
        // Held across the spawn, so that a sender which ends at once still finds itself.
        let entry = self.webhooks.senders.entry(key.clone());
        let gateway = self.clone();
        entry.insert(AbortOnDropHandle::new(tokio::spawn(async move {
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
            let (sent, outcome) = match self.send_next(key, id, hook, told).await {
                Ok(sent) => sent,
                Err(Error::Store(_)) => ((told, false), Err("the store is unavailable".into())),
                Err(error) => return !matches!(error, Error::Stopping),
            };
            if let Err(why) = outcome {
                // Each change has its own tries.
                failures = if std::mem::replace(&mut failing, sent.0) == sent.0 { failures + 1 } else { 1 };
                if failures < MAX_TRIES {
                    let pause = self.rules.load().retry.pause_after(failures);
                    sleep(pause).await;
                    continue;
                }
                tracing::warn!(task = %id, "a webhook failed {MAX_TRIES} times, and misses this change: {}", printable(&why));
            }
            let (mark, is_last) = sent;
            if is_last {
                return true;
            }
            (told, failures) = (mark, 0);
            let _ = self.webhooks.due.put(key, &told).await;
        }
    }

    /// Waits for a change and POSTs it. Gives its mark, whether it is the last, and how that went.
    async fn send_next(
        &self,
        key: &str,
        id: TaskId,
        hook: &Webhook,
        told: u64,
    ) -> Result<((u64, bool), Result<(), String>)> {
        let task = self.lookup(id).await?.ok_or(Error::NoSuchTask)?;
        let changed = task.until(|shared| match mark(&shared.record) == told {
            true => shared.closed.then_some(Err(Error::Stopping)),
            false => Some(Ok(())),
        });
        changed.await?;
        // No result is held in memory while it waits for a place.
        drop(task);
        let _place = self.webhooks.posts.acquire().await;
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
            retry::post(url, reach, headers, body).await
        };
        Ok((
            (mark(&record), record.summary.state.is_final()),
            posted.await.map_err(|error| error.to_string()),
        ))
    }
}
