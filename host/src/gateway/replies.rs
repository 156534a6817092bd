//! Publishes responses on the topics that their requests named.
//!
//! A response may be told only once its task is stored, so a note written before that says it is
//! owed. The notes that a crash or a failure leaves are paid at the next sweep or start.

use std::sync::Arc;

use super::notes::Notes;
use super::peers::Peers;
use super::{Gateway, Result};
use crate::model::{Published, Record, TaskId, now_millis};
use crate::wire::mapping;

/// Another node's task that is this old, in milliseconds, and not stored, never will be.
const FIRST_WRITE: u64 = 600_000;

pub fn reply_topic(record: &Record) -> Option<&String> {
    record.work.requester.as_ref()?.reply_to.as_ref()
}

impl Gateway {
    fn owed(&self) -> Notes<()> {
        Notes::new(&self.store, "replies that are owed")
    }

    pub(super) async fn owe_reply(&self, id: TaskId) {
        // If the store can't take this, the task's own write waits for it to heal.
        let _ = self.owed().put(&id.to_string(), &()).await;
    }

    pub(super) async fn pay_reply(&self, record: &Record) -> Result<()> {
        if let Some(topic) = reply_topic(record) {
            let response = mapping::response_event(record).with("subject", topic);
            self.append(Published::new(response, record.work.depth).by(Some(record.principal()))).await?;
        }
        self.owed().delete(&record.summary.id.to_string()).await
    }

    pub(super) async fn pay_owed_replies(&self) -> Result<()> {
        for key in self.owed().keys("", usize::MAX).await? {
            let Some(id) = TaskId::parse(&key).filter(|id| !self.live.contains_key(id)) else { continue };
            // A task that was live a moment ago has paid by now.
            let (note, record) = (self.owed().get(&key).await?, self.store.task(id).await?);
            let is_ours = |peers: &Arc<Peers>| match &record {
                Some(record) if !record.summary.state.is_settled() => false,
                Some(record) => {
                    record.work.owner == Some(peers.cluster.me)
                        || (peers.is_leader() && peers.is_gone(record.work.owner))
                }
                None => id.time() + FIRST_WRITE < now_millis(),
            };
            match (note, &record) {
                _ if !self.peers.as_ref().is_none_or(is_ours) => {}
                (Some(()), Some(record)) => self.pay_reply(record).await?,
                _ => self.owed().delete(&key).await?,
            }
        }
        Ok(())
    }
}
