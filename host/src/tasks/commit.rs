//! A change is durable before it is acknowledged: it is written before any caller can see it.
//!
//! A task is first written when its id is given out or before its first outside effect, so a quick
//! sync task costs one write. If that first write fails, nobody knows of the task and it has done
//! nothing, so it is dropped and its caller refused.

use std::sync::Arc;
use std::time::Duration;

use super::{Live, Order};
use crate::error::{Result, StoreError};
use crate::large::lane;
use crate::model::{Record, TaskWrite};
use crate::store::Store;

const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Whether a change to a task that has never been stored must store it.
#[derive(Clone, Copy, PartialEq)]
pub enum Storing {
    Now,
    IfStored,
}

impl Live {
    /// Writes the task if it has never been written. The write goes on if the caller goes away.
    pub(super) fn store_soon(self: &Arc<Self>, store: &Arc<dyn Store>) {
        if self.lock().stored {
            return;
        }
        let task = self.clone();
        let store = store.clone();
        lane::spawn(async move {
            let mut last_written = task.write_lock.lock().await;
            if last_written.is_none() {
                let write = TaskWrite::new(Record::clone(&task.record()), None);
                // Waiters learn of a failure from the task itself.
                *last_written = task.write(&*store, write).await.ok();
            }
        });
    }

    pub async fn until_stored(&self) -> Result<()> {
        self.until(|shared| match shared.stored {
            true => Some(Ok(())),
            false => (shared.closed || shared.last_error.is_some()).then(|| Err(shared.why_closed())),
        })
        .await
    }

    /// The revision that this node last stored. `None` while a write is under way.
    pub fn written_revision(&self) -> Option<u32> {
        let last_written = self.write_lock.try_lock().ok()?;
        Some(last_written.as_ref().map_or(0, |record| record.revision))
    }

    /// Stores `next` and then shows it. For the task's driver alone.
    pub(super) async fn commit(
        &self,
        store: &dyn Store,
        next: Record,
        storing: Storing,
    ) -> Result<(), StoreError> {
        let mut last_written = self.write_lock.lock().await;
        let next = self.lock().with_journal(next);
        let shown = if last_written.is_none() && storing == Storing::IfStored {
            Arc::new(next)
        } else {
            let written = self.write_until_stored(store, TaskWrite::new(next, last_written.clone())).await?;
            last_written.insert(written).clone()
        };
        self.update(|shared| shared.publish(shown));
        Ok(())
    }

    /// Like [`Self::commit`], but it tries once. For a change that its caller can send again.
    pub(super) async fn try_commit(&self, store: &dyn Store, next: Record) -> Result<(), StoreError> {
        let mut last_written = self.write_lock.lock().await;
        let written = self.write(store, TaskWrite::new(next, last_written.clone())).await;
        self.update(|shared| {
            shared.last_error = None;
            shared.publish(last_written.insert(written?).clone());
            Ok(())
        })
    }

    /// A task that callers know of must reach its end, so its writes wait for the store to heal.
    pub(super) async fn write_until_stored(
        &self,
        store: &dyn Store,
        write: TaskWrite,
    ) -> Result<Arc<Record>, StoreError> {
        loop {
            match self.write(store, write.clone()).await {
                Err(StoreError::Unavailable(_)) if write.previous.is_some() && !self.is_halted() => {}
                written => return written,
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    fn is_halted(&self) -> bool {
        self.lock().order == Some(Order::Halt)
    }

    async fn write(&self, store: &dyn Store, write: TaskWrite) -> Result<Arc<Record>, StoreError> {
        let record = write.record.clone();
        lane::enter_for(write.added_size()).await;
        let is_first = write.previous.is_none();
        // Its caller has been refused already, so the task must not be stored after all.
        let refused = if is_first { self.lock().last_error.clone() } else { None };
        let written = match refused {
            Some(error) => Err(error),
            None => store.put_task(write).await,
        };
        if let Err(error) = written {
            self.update(|shared| shared.last_error = Some(error.clone()));
            if is_first {
                self.order(Order::Halt);
            }
            return Err(error);
        }
        let mut shared = self.lock();
        shared.stored = true;
        shared.last_error = None;
        drop(shared);
        // Those who wait for a settled task are woken when it is shown.
        if !record.summary.state.is_settled() {
            self.progressed.notify_waiters();
        }
        Ok(record)
    }
}
