//! Told means stored: a change is written before any caller can see it.
//!
//! A task is first written when its id is told or before its first outside effect, so a quick sync
//! task costs one write. If that first write fails, nobody knows of the task and it has done
//! nothing, so it is dropped and its caller refused.

use std::sync::Arc;
use std::time::Duration;

use super::live::{Live, Order};
use super::{Gateway, Result, Watch};
use crate::model::Record;
use crate::store::StoreError;

const RETRY: Duration = Duration::from_millis(250);

/// Whether a change to a task that has never been stored must store it.
#[derive(Clone, Copy, PartialEq)]
pub enum Storing {
    Now,
    IfStored,
}

impl Gateway {
    /// Makes sure that the task would survive a crash, so that its id may be told.
    pub async fn ensure_stored(self: &Arc<Self>, watch: &Watch) -> Result<()> {
        self.store_soon(&watch.task);
        watch.task.until_stored().await
    }

    /// Writes the task if it has never been written. The write goes on if the caller goes away.
    pub(super) fn store_soon(self: &Arc<Self>, task: &Arc<Live>) {
        if task.lock().stored {
            return;
        }
        let (gateway, task) = (self.clone(), task.clone());
        tokio::spawn(async move {
            let mut revision = task.pen.lock().await;
            if *revision == 0 {
                // Waiters learn of a failure from the task itself.
                let _ = gateway.write(&task, &mut revision, Record::clone(&task.record())).await;
            }
        });
    }

    /// Stores `next` and then shows it. For the task's driver alone.
    pub(super) async fn commit(&self, task: &Live, next: Record, storing: Storing) -> Result<(), StoreError> {
        let mut revision = task.pen.lock().await;
        let next = match (*revision, storing) {
            (0, Storing::IfStored) => Arc::new(next),
            _ => self.write_until_stored(task, &mut revision, next).await?,
        };
        task.update(|shared| shared.publish(next));
        Ok(())
    }

    /// Like [`Self::commit`], for a change that its caller can send again.
    pub(super) async fn try_commit(&self, task: &Live, next: Record) -> Result<(), StoreError> {
        let written = self.write(task, &mut *task.pen.lock().await, next).await;
        task.update(|shared| {
            shared.trouble = None;
            written.map(|next| shared.publish(next)).map_err(|(error, _)| error)
        })
    }

    /// A task that callers know of must reach its end, so its writes wait for the store to heal.
    async fn write_until_stored(
        &self,
        task: &Live,
        revision: &mut u32,
        mut next: Record,
    ) -> Result<Arc<Record>, StoreError> {
        loop {
            match self.write(task, revision, next).await {
                Ok(written) => return Ok(written),
                Err((error, _)) if *revision == 0 || error == StoreError::Conflict => return Err(error),
                Err((error, _)) if task.lock().order == Some(Order::Halt) => return Err(error),
                Err((_, unwritten)) => next = Arc::unwrap_or_clone(unwritten),
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// A failure hands the record back.
    async fn write(
        &self,
        task: &Live,
        revision: &mut u32,
        mut next: Record,
    ) -> Result<Arc<Record>, (StoreError, Arc<Record>)> {
        next.revision = *revision + 1;
        let next = Arc::new(next);
        let dropped = if *revision == 0 { task.lock().trouble.clone() } else { None };
        let written = match dropped {
            Some(error) => Err(error),
            None => self.store.put_task(next.clone()).await,
        };
        if let Err(error) = written {
            task.update(|shared| shared.trouble = Some(error.clone()));
            if *revision == 0 {
                task.order(Order::Halt);
            }
            return Err((error, next));
        }
        *revision += 1;
        let mut shared = task.lock();
        (shared.stored, shared.trouble) = (true, None);
        drop(shared);
        if !next.summary.state.is_settled() {
            task.progressed.notify_waiters();
        }
        Ok(next)
    }
}

impl Live {
    pub(super) async fn until_stored(&self) -> Result<()> {
        self.until(|shared| match shared.stored {
            true => Some(Ok(())),
            false => (shared.closed || shared.trouble.is_some()).then(|| Err(shared.why_closed())),
        })
        .await
    }
}
