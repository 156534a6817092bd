//! Stores a running turn's new entries.

use std::sync::Arc;
use std::time::Duration;

use crate::error::{Result, StoreError};
use crate::model::{Changed, Record, StateEffect, TaskWrite};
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
            shared.journal.kept().len()
        };
        // On a task of its own, since a write that was dropped half-way might be stored or not.
        // Whether it failed shows in the task.
        let _ = tokio::spawn(self.clone().write_journal(store.clone())).await;
        self.until(|shared| {
            if shared.stored && shared.record.work.journal.len() >= wanted {
                return Some(Ok(()));
            }
            let is_refused = shared.closed || (!shared.stored && shared.last_error.is_some());
            is_refused.then(|| Err(shared.why_closed()))
        })
        .await
    }

    /// Stores the journal and makes a change to state in one commit. With `None` it has done neither.
    pub(in crate::tasks) async fn save_journal_with(
        self: &Arc<Self>,
        store: &Arc<dyn Store>,
        effect: Arc<StateEffect>,
    ) -> Option<Changed> {
        self.lock().journal.keep();
        tokio::spawn(self.clone().write_journal_with(store.clone(), effect)).await.ok()?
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
        let Some(next) = self.with_new_entries(&last_written) else { return };
        let write = TaskWrite::new(next, last_written.clone());
        match self.write_until_stored(&*store, write).await {
            Ok(written) => self.update(|shared| shared.record = last_written.insert(written).clone()),
            Err(StoreError::Conflict) => drop(self.order(Order::Yield)),
            // The task has been halted.
            Err(StoreError::Unavailable(_)) => {}
        }
    }

    async fn write_journal_with(
        self: Arc<Self>,
        store: Arc<dyn Store>,
        effect: Arc<StateEffect>,
    ) -> Option<Changed> {
        let mut last_written = self.write_lock.lock().await;
        // After a failed first write its caller has been refused, so it must not be stored after all.
        if self.lock().last_error.is_some() {
            return None;
        }
        let write = TaskWrite::with_effect(self.with_new_entries(&last_written)?, last_written.clone());
        let record = write.record.clone();
        let changed = store.put_task_with_effect(write, effect).await?;
        self.lock().record = record.clone();
        // Watchers wait for the first write. A later one shows them nothing new, so they aren't woken.
        if last_written.replace(record).is_none() {
            self.update(|shared| shared.stored = true);
        }
        Some(changed)
    }

    /// The task with the entries that are new since `last_written`, if any are.
    fn with_new_entries(&self, last_written: &Option<Arc<Record>>) -> Option<Record> {
        let shared = self.lock();
        let stored = last_written.as_ref().map(|record| record.work.journal.len());
        let has_new_entries = stored != Some(shared.journal.kept().len());
        // A turn that has stopped had its entries stored with the change that stopped it.
        let is_running = shared.record.work.running && !shared.closed;
        (has_new_entries && is_running).then(|| shared.with_journal(Record::clone(&shared.record)))
    }
}
