//! Stores a running turn's new entries.

use std::sync::Arc;
use std::time::Duration;

use crate::error::{Result, StoreError};
use crate::model::{Record, TaskWrite};
use crate::store::Store;
use crate::tasks::{Live, Order};

/// How long a call's result waits for the next effect, whose commit it can then share.
const SHARING_TIME: Duration = Duration::from_millis(2);

impl Live {
    /// Returns once the task is stored with all of its journal so far.
    pub(in crate::tasks) async fn save_journal(self: &Arc<Self>, store: &Arc<dyn Store>) -> Result<()> {
        let wanted = {
            let mut shared = self.lock();
            shared.journal.keep();
            shared.journal.kept().entries().len()
        };
        // On a task of its own, since a write that was dropped half-way might be stored or not.
        tokio::spawn(self.clone().write_journal(store.clone()));
        self.until(|shared| {
            if shared.stored && shared.record.work.journal.entries().len() >= wanted {
                return Some(Ok(()));
            }
            let is_refused = shared.closed || (!shared.stored && shared.last_error.is_some());
            is_refused.then(|| Err(shared.why_closed()))
        })
        .await
    }

    /// Has the journal stored in a moment, unless something else stores it first.
    pub(in crate::tasks) fn save_journal_soon(self: &Arc<Self>, store: &Arc<dyn Store>) {
        let task = self.clone();
        let store = store.clone();
        tokio::spawn(async move {
            tokio::time::sleep(SHARING_TIME).await;
            task.write_journal(store).await;
        });
    }

    async fn write_journal(self: Arc<Self>, store: Arc<dyn Store>) {
        let mut last_written = self.write_lock.lock().await;
        let next = {
            let shared = self.lock();
            let stored = last_written.as_ref().map(|record| record.work.journal.entries().len());
            // A turn that has stopped had its entries stored with the change that stopped it.
            if !shared.record.work.running
                || shared.closed
                || stored == Some(shared.journal.kept().entries().len())
            {
                return;
            }
            shared.with_journal(Record::clone(&shared.record))
        };
        match self.write_until_stored(&*store, TaskWrite::new(next, last_written.clone())).await {
            Ok(written) => self.update(|shared| shared.record = last_written.insert(written).clone()),
            Err(StoreError::Conflict) => drop(self.order(Order::Yield)),
            // The task has been halted.
            Err(StoreError::Unavailable(_)) => {}
        }
    }
}
