//! Tasks: the records of each on its own subject, and a local index for what NATS can't search.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dashmap::DashMap;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::{Semaphore, watch};

use super::cursor::advance;
use super::{Cursor, Extent, Item, NatsStore, Shelf, Version};
use crate::model::{Digest, Json, Record, State, TaskId};
use crate::store::retention::Growth;
use crate::store::sqlite::index::{Index, Label, Row, Unfinished};
use crate::store::{Filter, Page, Result, Retention, Search, StoreError, TaskStore, follows};

const AT_ONCE: usize = 32;

pub struct Tasks {
    pub records: Arc<Shelf>,
    claims: Arc<Shelf>,
    pieces: Arc<Shelf>,
    index: Index,
    indexed: watch::Sender<u64>,
    /// Keeps few writes between the look for rivals and the write, so that the search stays short.
    replacing: Semaphore,
    retention: Retention,
    growth: Growth,
    /// The revision and version of this node's last write of each unfinished task, which saves a read before the next.
    written: DashMap<TaskId, (u32, Version)>,
}

impl Tasks {
    pub fn new(
        records: Arc<Shelf>,
        claims: Arc<Shelf>,
        pieces: Arc<Shelf>,
        index: Index,
        position: u64,
        retention: Retention,
    ) -> Arc<Self> {
        let (indexed, written) = (watch::Sender::new(position), DashMap::new());
        Arc::new(Self {
            records,
            claims,
            pieces,
            index,
            indexed,
            replacing: Semaphore::new(4 * AT_ONCE),
            retention,
            growth: Growth::new(retention),
            written,
        })
    }

    pub async fn keep_index(self: Arc<Self>) {
        let mut cursor = Cursor::new(&self.records, *self.indexed.borrow(), true);
        loop {
            let items = cursor.next().await;
            let row = |item: &Item| {
                Some(Row {
                    position: item.position,
                    version: item.version(),
                    pieces: item.pieces(),
                    label: item.label().ok()?,
                })
            };
            let rows: Arc<[_]> = items.iter().filter_map(row).collect();
            while !items.is_empty() && self.index.add(rows.clone(), cursor.position).await.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            advance(&self.indexed, cursor.position);
            self.growth.add(rows.iter().map(|row| row.label.size()).sum());
        }
    }

    pub async fn catch_up(&self) -> Result<Extent> {
        self.records.until_copied(&self.indexed).await
    }

    fn subject(&self, id: TaskId) -> String {
        self.records.link.subject(format_args!("task.{id}"))
    }

    async fn read(&self, id: TaskId) -> Result<(Option<Record>, Version)> {
        let (item, version) = self.pieces.current_whole(&self.records, &self.subject(id)).await?;
        Ok((item.map(|item| item.json()).transpose()?, version))
    }

    async fn put(&self, record: &Record) -> Result<()> {
        let (id, revision) = (record.summary.id, record.revision);
        let item = || {
            let item = Item::new(self.subject(id), Json::of(record).into_string());
            self.pieces.slim(item.labelled(&Label::of(record)), "piece.task")
        };
        if revision == 1 {
            self.records.check_room().await?;
            self.pieces.check_room().await?;
        }
        // A task that two nodes might run is stored before it runs, so this is not one.
        if revision == 1 && record.summary.state == State::Completed {
            return self.records.create(&item().await?).await;
        }
        let _place = self.replacing.acquire().await;
        let mut known = self
            .written
            .remove(&id)
            .filter(|(_, (written, _))| written + 1 == revision)
            .map(|(_, (_, version))| version);
        loop {
            let before = match known.take() {
                Some(known) => known,
                None => match self.read(id).await? {
                    (Some(stored), _) if stored == *record => return Ok(()),
                    (stored, version)
                        if follows(stored.as_ref().map(|it| (it.revision, it.summary.state)), revision)? =>
                    {
                        version
                    }
                    _ => return Err(StoreError::Conflict),
                },
            };
            let Some(version) = self.records.replace(&before, &item().await?).await? else { continue };
            self.pieces.discard(before.pieces);
            if !record.summary.state.is_final() {
                self.written.insert(id, (revision, version));
            }
            return Ok(());
        }
    }

    /// The stream is in order of change, so what has expired is at its start. The tasks among that
    /// which stay are moved to the end, which lets every index tell by the start what is left.
    pub async fn sweep(&self, now: u64) -> Result<()> {
        let mut first = self.catch_up().await?.first;
        loop {
            let expired = self.index.expired(first, self.retention, now).await?;
            let kept: HashSet<_> = expired.kept.iter().map(|(_, position)| *position).collect();
            // A task's last record goes last, or an earlier one would count again.
            let earlier = (first..expired.end)
                .filter(|it| !kept.contains(it) && expired.finished.binary_search(it).is_err());
            let unwanted: Vec<_> = expired.losers.iter().copied().chain(earlier).collect();
            self.records.delete_all(unwanted).await?;
            self.records.delete_all(expired.finished).await?;
            self.pieces.discard(expired.pieces);
            // The moves come after the deletes, which make room for them if NATS is full.
            let moves = stream::iter(expired.kept).map(|(id, position)| async move {
                self.move_past(id, expired.end).await.is_ok().then_some(position)
            });
            let moved: Vec<_> =
                moves.buffer_unordered(AT_ONCE).filter_map(std::future::ready).collect().await;
            self.records.delete_all(moved).await?;
            if !expired.is_cut {
                return Ok(());
            }
            first = expired.end;
        }
    }

    async fn move_past(&self, id: TaskId, position: u64) -> Result<()> {
        while let (Some(item), version) = self.records.current(&self.subject(id)).await?
            && item.position < position
        {
            self.records.replace(&version, &item).await?;
        }
        Ok(())
    }
}

impl NatsStore {
    /// The id of the task for this idempotency key: `fresh`, unless another node has just chosen one.
    pub async fn claim_key(&self, caller: &str, key: &str, fresh: TaskId) -> Result<TaskId> {
        let digest = Digest::of(Json::of(&(caller, key)).as_str().as_bytes());
        let (claims, subject) = (&self.tasks.claims, self.link.subject(format_args!("key.{digest}")));
        let claim = Item::new(subject, Json::of(&fresh).into_string());
        loop {
            match claims.current(&claim.subject).await? {
                (Some(earlier), _) => return earlier.json(),
                (None, none) if claims.replace(&none, &claim).await?.is_some() => return Ok(fresh),
                _ => {}
            }
        }
    }

    /// Oldest first.
    pub async fn unfinished(&self) -> Result<Vec<Unfinished>> {
        let first = self.tasks.catch_up().await?.first;
        self.tasks.index.unfinished(first).await
    }
}

#[async_trait]
impl TaskStore for NatsStore {
    async fn put_task(&self, record: Arc<Record>) -> Result<()> {
        self.tasks.put(&record).await
    }

    async fn task(&self, id: TaskId) -> Result<Option<Arc<Record>>> {
        Ok(self.tasks.read(id).await?.0.map(Arc::new))
    }

    async fn task_by_key(&self, caller: &Arc<str>, key: &str) -> Result<Option<Arc<Record>>> {
        self.tasks.catch_up().await?;
        let Some(id) = self.tasks.index.by_key(caller.clone(), key.into()).await? else { return Ok(None) };
        self.task(id).await
    }

    async fn list_tasks(&self, filter: Filter) -> Result<Page> {
        self.tasks.index.list(self.tasks.catch_up().await?.first, filter).await
    }

    async fn search_tasks(&self, search: Search) -> Result<Page> {
        self.tasks.index.search(self.tasks.catch_up().await?.first, search).await
    }

    async fn unfinished_tasks(&self) -> Result<Vec<Arc<Record>>> {
        let ids: Vec<_> = self.unfinished().await?.iter().map(|task| task.id).collect();
        let records: Vec<_> =
            stream::iter(ids).map(|id| self.task(id)).buffered(AT_ONCE).try_collect().await?;
        Ok(records.into_iter().flatten().filter(|record| !record.summary.state.is_final()).collect())
    }

    async fn count_tasks(&self) -> Result<usize> {
        self.tasks.index.count(self.tasks.catch_up().await?.first).await
    }

    async fn sweep(&self, now: u64) -> Result<()> {
        if self.sweeps.load(std::sync::atomic::Ordering::Relaxed) {
            self.sweep_streams(now).await?;
        }
        let first = self.tasks.catch_up().await?.first;
        self.tasks.written.retain(|_, (_, version)| version.position() >= first);
        self.tasks.index.delete_before(first).await
    }

    async fn until_grown(&self) {
        self.tasks.growth.wait().await;
    }
}
