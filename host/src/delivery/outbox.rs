//! Responses that are due on a topic. A task's response is put in the outbox when the task is stored,
//! and its driver publishes it just after. This publishes those that a crash or a failure left.

use std::sync::Arc;

use super::Shared;
use crate::error::Result;
use crate::model::TaskId;

pub struct Outbox {
    shared: Arc<Shared>,
}

impl Outbox {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared }
    }

    pub async fn flush(&self) -> Result<()> {
        for id in self.shared.services.store.outbox().await? {
            if !self.shared.tasks.runs(id) {
                self.publish(id).await?;
            }
        }
        Ok(())
    }

    async fn publish(&self, id: TaskId) -> Result<()> {
        let Shared { tasks, services, .. } = &*self.shared;
        // A task that just ended has already published its response.
        if !services.store.is_in_outbox(id).await? {
            return Ok(());
        }
        let record = services.store.task(id).await?;
        if !services.coordinator.handles_outbox_entry(id, record.as_deref()) {
            return Ok(());
        }
        match record {
            Some(record) if record.summary.state.is_settled() => tasks.publish_response(&record).await,
            Some(_) => Ok(()),
            None => Ok(services.store.remove_from_outbox(id).await?),
        }
    }
}
