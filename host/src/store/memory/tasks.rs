//! Tasks in memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;

use super::MemoryStore;

use super::kept::Kept;
use crate::model::{Holdings, Record, Summary, TaskId};
use crate::store::{Filter, Page, Result, Retention, Search, TaskStore, follows};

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
}

impl Tasks {
    /// Removes the caller's oldest task if that `ended_by` then, and says whether it did.
    fn remove_oldest(&mut self, caller: &Arc<str>, ended_by: u64) -> bool {
        let Some(oldest) = self.finished.pop_if(caller, |task| task.ended <= ended_by) else { return false };
        let Some(kept) = self.by_id.remove(&oldest.id) else { return true };
        if let Some(parent) = &kept.summary().parent_id {
            self.by_parent.remove(&(parent.clone(), oldest.id));
        }
        if let Some(key) = kept.idempotency_key() {
            self.by_key.remove(&(caller.clone(), key.to_owned()));
        }
        true
    }

    /// The caller that must lose a task, if they are past a cap.
    fn caller_to_trim(&self, retention: Retention) -> Option<Arc<str>> {
        let (counts, sizes) = (self.finished.counts(), self.finished.sizes());
        if counts.total() > retention.max_finished {
            return counts.largest_first().next().cloned();
        }
        if sizes.total() <= retention.max_size {
            return None;
        }
        let with_several = sizes.largest_first().take(MAX_SPARED).find(|caller| counts.of(caller) > 1);
        with_several.or_else(|| sizes.largest_first().next()).cloned()
    }

    /// Every task, or those with this parent.
    fn under(&self, parent: Option<&str>) -> Box<dyn Iterator<Item = &Kept> + '_> {
        let Some(parent) = parent else { return Box::new(self.by_id.values()) };
        let [first, last] = [0, u64::MAX].map(|half| (Arc::from(parent), TaskId::from_halves([half; 2])));
        Box::new(self.by_parent.range(first..=last).filter_map(|(_, id)| self.by_id.get(id)))
    }

    /// Says whether more may have expired.
    fn remove_some_expired(&mut self, caller: &Arc<str>, cutoff: u64) -> bool {
        (0..SWEEP_BATCH).all(|_| self.remove_oldest(caller, cutoff))
    }
}

#[async_trait]
impl TaskStore for MemoryStore {
    async fn put_task(&self, record: Arc<Record>) -> Result<()> {
        // One outsize result must not push out every other, and itself too.
        let (size, kept) = (record.size().min(self.retention.max_size / 2), Kept::new(record));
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
            tasks.finished.push(&task.caller, Finished { id: task.id, ended: task.updated_at }, size);
        }
        tasks.by_id.insert(task.id, kept);
        // Trimming here rather than at the sweep keeps memory flat under any load.
        while let Some(caller) = tasks.caller_to_trim(self.retention) {
            tasks.remove_oldest(&caller, u64::MAX);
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

    async fn list_tasks(&self, filter: Filter) -> Result<Page> {
        let tasks = self.tasks.lock();
        let matching = tasks.by_id.values().rev().map(Kept::summary).filter(|task| {
            (filter.states.is_empty() || filter.states.contains(&task.state))
                && filter.agent.as_deref().is_none_or(|agent| agent == &*task.agent)
                && filter.reader.may_read(task)
        });
        let mut page = Page::default();
        for task in matching.take(filter.count_limit()) {
            if page.total >= filter.offset && page.tasks.len() < filter.limit {
                page.tasks.push(task.clone());
            }
            page.total += 1;
        }
        Ok(page)
    }

    async fn search_tasks(&self, search: Search) -> Result<Page> {
        let tasks = self.tasks.lock();
        let matching = tasks.under(search.parent.as_deref()).map(Kept::summary).filter(|task| {
            search.reader.as_ref().is_none_or(|reader| reader.may_read(task))
                && search
                    .agent
                    .as_deref()
                    .is_none_or(|name| name == &*task.agent || name == task.addressed_to())
                && search.state.is_none_or(|state| state == task.state)
                && task.updated_at >= search.changed_since
                && search.context.as_deref().is_none_or(|context| task.context() == context)
        });
        let mut found: Vec<_> = matching.collect();
        let (total, key) = (found.len(), |task: &&Summary| Reverse((task.updated_at, task.id)));
        found.retain(|task| search.after.is_none_or(|after| (task.updated_at, task.id) < after));
        if found.len() > search.limit {
            found.select_nth_unstable_by_key(search.limit, key);
            found.truncate(search.limit);
        }
        found.sort_by_key(key);
        Ok(Page { tasks: found.into_iter().cloned().collect(), total })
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
        Ok(())
    }
}
