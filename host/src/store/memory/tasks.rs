//! Tasks in memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;

use super::MemoryStore;
use super::kept::Kept;
use crate::model::{Holdings, Page, Record, Summary, TaskId, TaskOrder, TaskQuery, TaskWrite};
use crate::store::deliveries::KeyValueDeliveries;
use crate::store::{Result, Retention, TaskStore, follows};

/// Tasks deleted under one hold of the lock, so that a sweep never stalls a write.
const SWEEP_BATCH: usize = 256;
/// How many callers are passed over, when room is needed, because they have only one result.
const MAX_SPARED: usize = 8;

#[derive(Default)]
pub struct Tasks {
    by_id: BTreeMap<TaskId, Kept>,
    by_key: HashMap<(Arc<str>, String), TaskId>,
    by_parent: BTreeSet<(Arc<str>, TaskId)>,
    /// In the order in which they ended.
    finished: Holdings<Finished>,
}

struct Finished {
    id: TaskId,
    ended: u64,
    size: usize,
}

impl Tasks {
    fn remove_oldest(&mut self, caller: &Arc<str>) {
        if let Some(oldest) = self.finished.pop_if(caller, |_| true) {
            self.remove(caller, oldest.id);
        }
    }

    /// Removes the caller's oldest task if that has expired, and says whether it had.
    fn expire_oldest(&mut self, caller: &Arc<str>, cutoff: u64) -> bool {
        let Some(oldest) = self.finished.pop_if(caller, |task| task.ended <= cutoff) else { return false };
        if self.has_unfinished_parent(oldest.id) {
            // That may have yet to ask for its result.
            self.finished.push(caller, Finished { ended: cutoff + 1, ..oldest }, oldest.size);
        } else {
            self.remove(caller, oldest.id);
        }
        true
    }

    fn has_unfinished_parent(&self, id: TaskId) -> bool {
        let parent = self.by_id.get(&id).and_then(|task| TaskId::parse(task.summary().parent_id.as_ref()?));
        parent.and_then(|id| self.by_id.get(&id)).is_some_and(|parent| !parent.summary().state.is_final())
    }

    fn remove(&mut self, caller: &Arc<str>, id: TaskId) {
        let Some(kept) = self.by_id.remove(&id) else { return };
        if let Some(parent) = &kept.summary().parent_id {
            self.by_parent.remove(&(parent.clone(), id));
        }
        if let Some(key) = kept.idempotency_key() {
            self.by_key.remove(&(caller.clone(), key.to_owned()));
        }
    }

    /// The caller that must lose a task, if they are past a cap.
    fn caller_to_trim(&self, retention: Retention) -> Option<Arc<str>> {
        let counts = self.finished.counts();
        let sizes = self.finished.sizes();
        if counts.total() > retention.max_finished {
            return counts.largest_first().next().cloned();
        }
        if sizes.total() <= retention.max_size {
            return None;
        }
        let with_several = sizes.largest_first().take(MAX_SPARED).find(|caller| counts.of(caller) > 1);
        with_several.or_else(|| sizes.largest_first().next()).cloned()
    }

    /// Every task, or those with this parent, oldest first.
    fn under(&self, parent: Option<&str>) -> Box<dyn DoubleEndedIterator<Item = &Kept> + '_> {
        let Some(parent) = parent else { return Box::new(self.by_id.values()) };
        let [first, last] = [0, u64::MAX].map(|half| (Arc::from(parent), TaskId::from_halves([half; 2])));
        Box::new(self.by_parent.range(first..=last).filter_map(|(_, id)| self.by_id.get(id)))
    }

    /// Says whether more may have expired.
    fn remove_some_expired(&mut self, caller: &Arc<str>, cutoff: u64) -> bool {
        (0..SWEEP_BATCH).all(|_| self.expire_oldest(caller, cutoff))
    }
}

fn latest_to_change(mut tasks: Vec<&Summary>, count: usize) -> Vec<&Summary> {
    let key = |task: &&Summary| Reverse((task.updated_at, task.id));
    if tasks.len() > count {
        tasks.select_nth_unstable_by_key(count, key);
        tasks.truncate(count);
    }
    tasks.sort_by_key(key);
    tasks
}

#[async_trait]
impl TaskStore for MemoryStore {
    async fn put_task(&self, write: TaskWrite) -> Result<()> {
        if write.adds_to_outbox() {
            self.add_to_outbox(&write).await?;
        }
        let record = write.record;
        // One outsize result must not push out every other, and itself too.
        let size = record.size().min(self.retention.max_size / 2);
        let kept = Kept::new(record);
        let task = kept.summary();
        let mut tasks = self.tasks.lock();
        let current = tasks.by_id.get(&task.id).map(|stored| (stored.revision(), stored.summary().state));
        if !follows(current, kept.revision())? {
            return Ok(());
        }
        if let Some(key) = kept.idempotency_key() {
            tasks.by_key.insert((task.caller.clone(), key.to_owned()), task.id);
        }
        tasks.by_parent.extend(task.parent_id.clone().map(|parent| (parent, task.id)));
        if task.state.is_final() {
            tasks.finished.push(&task.caller, Finished { id: task.id, ended: task.updated_at, size }, size);
        }
        tasks.by_id.insert(task.id, kept);
        // Trimming here rather than at the sweep keeps memory flat under any load.
        while let Some(caller) = tasks.caller_to_trim(self.retention) {
            tasks.remove_oldest(&caller);
        }
        Ok(())
    }

    async fn task(&self, id: TaskId) -> Result<Option<Arc<Record>>> {
        self.tasks.lock().by_id.get(&id).map(Kept::record).transpose()
    }

    async fn task_by_key(&self, caller: &Arc<str>, key: &str) -> Result<Option<Arc<Record>>> {
        let tasks = self.tasks.lock();
        let id = tasks.by_key.get(&(caller.clone(), key.to_owned()));
        id.and_then(|id| tasks.by_id.get(id)).map(Kept::record).transpose()
    }

    async fn list_tasks(&self, query: TaskQuery) -> Result<Page> {
        let tasks = self.tasks.lock();
        let matching = || {
            let newest_first = tasks.under(query.parent.as_deref()).rev().map(Kept::summary);
            newest_first.filter(|task| query.matches(task))
        };
        let total = matching().take(query.count_limit()).count();
        let later = matching().filter(|task| query.after.is_none_or(|after| query.cursor_of(task) < after));
        let found = match query.order {
            TaskOrder::Started => later.take(query.needed()).collect(),
            TaskOrder::Changed => latest_to_change(later.collect(), query.needed()),
        };
        Ok(query.page(found.into_iter().skip(query.offset).cloned().collect(), total))
    }

    async fn unfinished_tasks(&self) -> Result<Vec<Arc<Record>>> {
        self.tasks
            .lock()
            .by_id
            .values()
            .filter(|task| !task.summary().state.is_final())
            .map(Kept::record)
            .collect()
    }

    async fn count_tasks(&self) -> Result<usize> {
        Ok(self.tasks.lock().by_id.len())
    }

    async fn sweep(&self, now: u64) -> Result<()> {
        let callers: Vec<_> = self.tasks.lock().finished.counts().largest_first().cloned().collect();
        for caller in callers {
            while self.tasks.lock().remove_some_expired(&caller, self.retention.cutoff(now)) {
                tokio::task::yield_now().await;
            }
        }
        for values in self.state.lock().values_mut() {
            values.remove_expired(now);
        }
        self.sweep_webhooks().await
    }
}
