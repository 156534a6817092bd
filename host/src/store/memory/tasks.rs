//! Tasks in memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use async_trait::async_trait;

use super::MemoryStore;
use super::kept::Kept;
use crate::model::{Record, Summary, TaskId};
use crate::store::{Filter, Page, Result, Search, TaskStore, follows};

/// Tasks deleted under one hold of the lock, so that a sweep never stalls a write.
const SWEEP_BATCH: usize = 256;

#[derive(Default)]
pub struct Tasks {
    by_id: BTreeMap<TaskId, Kept>,
    by_key: HashMap<(Arc<str>, String), TaskId>,
    by_parent: BTreeSet<(Arc<str>, TaskId)>,
    /// In the order in which they ended.
    finished: VecDeque<Finished>,
    finished_size: usize,
}

struct Finished {
    id: TaskId,
    ended: u64,
    size: usize,
}

impl Tasks {
    fn remove_oldest(&mut self) {
        let Some(oldest) = self.finished.pop_front() else { return };
        self.finished_size -= oldest.size;
        let Some(kept) = self.by_id.remove(&oldest.id) else { return };
        if let Some(parent) = &kept.summary().parent_id {
            self.by_parent.remove(&(parent.clone(), oldest.id));
        }
        if let Some(key) = kept.idempotency_key() {
            self.by_key.remove(&(kept.summary().caller.clone(), key.to_owned()));
        }
    }

    /// Every task, or those with this parent.
    fn under(&self, parent: Option<&str>) -> Box<dyn Iterator<Item = &Kept> + '_> {
        let Some(parent) = parent else { return Box::new(self.by_id.values()) };
        let [first, last] = [0, u64::MAX].map(|half| (Arc::from(parent), TaskId::from_halves([half; 2])));
        Box::new(self.by_parent.range(first..=last).filter_map(|(_, id)| self.by_id.get(id)))
    }

    /// Says whether more may have expired.
    fn remove_some_expired(&mut self, cutoff: u64) -> bool {
        let expired = self.finished.iter().take(SWEEP_BATCH).take_while(|task| task.ended <= cutoff).count();
        (0..expired).for_each(|_| self.remove_oldest());
        expired == SWEEP_BATCH
    }
}

#[async_trait]
impl TaskStore for MemoryStore {
    async fn put_task(&self, record: Arc<Record>) -> Result<()> {
        // One outsize result must not push out every other, and itself too.
        let (size, kept) = (record.size().min(self.max_size / 2), Kept::new(record));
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
            tasks.finished.push_back(Finished { id: task.id, ended: task.updated_at, size });
            tasks.finished_size += size;
        }
        tasks.by_id.insert(task.id, kept);
        // Trimming here rather than at the sweep keeps memory flat under any load.
        while tasks.finished.len() > self.retention.max_finished || tasks.finished_size > self.max_size {
            tasks.remove_oldest();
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
        while self.tasks.lock().remove_some_expired(self.retention.cutoff(now)) {
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}
