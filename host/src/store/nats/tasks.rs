//! Tasks: the latest record of each on its own subject, and a local index for what NATS can't search.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dashmap::DashMap;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::watch;

use super::{Cursor, Extent, Item, NatsStore, Shelf, unavailable};
use crate::model::{Digest, Json, Record, TaskId};
use crate::store::sqlite::index::{Index, Label, Unfinished};
use crate::store::{Filter, Page, Result, Retention, Search, StoreError, TaskStore, follows};

const AT_ONCE: usize = 32;

pub struct Tasks {
    pub records: Arc<Shelf>,
    claims: Arc<Shelf>,
    pieces: Arc<Shelf>,
    index: Index,
    indexed: watch::Sender<u64>,
    retention: Retention,
    /// This node's last write of each unfinished task, which saves a read before the next.
    written: DashMap<TaskId, Version>,
}

#[derive(Default)]
struct Version {
    revision: u32,
    position: u64,
    pieces: Vec<u64>,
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
        Arc::new(Self { records, claims, pieces, index, indexed, retention, written })
    }

    pub async fn keep_index(self: Arc<Self>) {
        let mut cursor = Cursor::new(&self.records, *self.indexed.borrow(), true);
        loop {
            let items = cursor.next().await;
            let row = |item: &Item| Some((item.position, item.pieces(), item.label::<Label>().ok()?));
            let rows: Arc<[_]> = items.iter().filter_map(row).collect();
            while !items.is_empty() && self.index.add(rows.clone(), cursor.position).await.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            self.indexed.send_replace(cursor.position);
        }
    }

    pub async fn catch_up(&self) -> Result<Extent> {
        self.records.until_copied(&self.indexed).await
    }

    fn subject(&self, id: TaskId) -> String {
        self.records.link.subject(format_args!("task.{id}"))
    }

    async fn read(&self, id: TaskId) -> Result<Option<(Record, Version)>> {
        let Some(item) = self.pieces.latest_whole(&self.records, &self.subject(id)).await? else {
            return Ok(None);
        };
        let record: Record = item.json()?;
        let version = Version { revision: record.revision, position: item.position, pieces: item.pieces() };
        Ok(Some((record, version)))
    }

    async fn put(&self, record: &Record) -> Result<()> {
        let (id, revision) = (record.summary.id, record.revision);
        let known =
            if revision == 1 { Some(Version::default()) } else { self.written.remove(&id).map(|it| it.1) };
        let mut known = known.filter(|known| known.revision + 1 == revision);
        loop {
            let before = match known.take() {
                Some(known) => known,
                None => match self.read(id).await? {
                    Some((stored, _)) if stored == *record => return Ok(()),
                    Some((stored, version))
                        if follows(Some((stored.revision, stored.summary.state)), revision)? =>
                    {
                        version
                    }
                    None if revision == 1 => Version::default(),
                    _ => return Err(StoreError::Conflict),
                },
            };
            let item = Item::new(self.subject(id), Json::of(record).into_string());
            let item = self
                .pieces
                .slim(item.labelled(&Label::of(record)).after(before.position), "piece.task")
                .await?;
            let Some(position) = self.records.put(&item).await? else { continue };
            self.pieces.discard(before.pieces);
            if !record.summary.state.is_final() {
                self.written.insert(id, Version { revision, position, pieces: item.pieces() });
            }
            return Ok(());
        }
    }

    /// The stream is in order of last change, so what has expired is at its start. The unfinished
    /// tasks among that are moved to the end, and the rest goes in one purge.
    pub async fn sweep(&self, now: u64) -> Result<()> {
        let first = self.catch_up().await?.first;
        let expired =
            self.index.expired(first, self.retention.cutoff(now), self.retention.max_finished).await?;
        let keep = |position| async move {
            // One that has been written since is past the purge already.
            let Some(item) = self.records.at(position).await? else { return Ok(()) };
            self.records.put(&item.again()).await.map(drop)
        };
        self.pieces.discard(expired.pieces);
        let staying = expired.unfinished.first().copied();
        let moved = stream::iter(expired.unfinished).map(Ok).try_for_each_concurrent(AT_ONCE, keep).await;
        let end = staying.filter(|_| moved.is_err()).unwrap_or(expired.end);
        if end > first {
            self.records.delete_before(end).await?;
        }
        if moved.is_err() {
            // NATS may be full, and only this makes room.
            stream::iter(expired.finished)
                .map(Ok)
                .try_for_each_concurrent(AT_ONCE, |it| self.records.delete(it))
                .await?;
        }
        moved
    }
}

impl NatsStore {
    /// The id of the task for this idempotency key: `fresh`, unless another node has just chosen one.
    pub async fn claim_key(&self, caller: &str, key: &str, fresh: TaskId) -> Result<TaskId> {
        let digest = Digest::of(Json::of(&(caller, key)).as_str().as_bytes());
        let (claims, subject) = (&self.tasks.claims, self.link.subject(format_args!("key.{digest}")));
        match claims.put(&Item::new(subject.clone(), Json::of(&fresh).into_string()).after(0)).await? {
            Some(_) => Ok(fresh),
            None => {
                claims.latest(&subject).await?.ok_or_else(|| unavailable("a key has just expired"))?.json()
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
        Ok(self.tasks.read(id).await?.map(|(record, _)| record.into()))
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
        Ok(self.tasks.records.extent().await?.count as usize)
    }

    async fn sweep(&self, now: u64) -> Result<()> {
        if self.sweeps.load(std::sync::atomic::Ordering::Relaxed) {
            self.sweep_streams(now).await?;
        }
        let first = self.tasks.catch_up().await?.first;
        self.tasks.written.retain(|_, version| version.position >= first);
        self.tasks.index.delete_before(first).await
    }
}
