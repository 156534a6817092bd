//! Tasks: the head of each on its own subject, and a local index for what NATS can't search.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use dashmap::DashMap;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::follower::advance;
use super::{Extent, Follower, Item, NatsStore, NatsStream, Version, unavailable};
use crate::error::StoreError;
use crate::model::{Digest, Entry, Json, Page, Record, State, Summary, TaskId, TaskQuery, TaskWrite, Work};
use crate::store::deliveries::KeyValueDeliveries;
use crate::store::retention::Growth;
use crate::store::sqlite::index::{Index, Label, Row, Unfinished};
use crate::store::{Result, Retention, TaskStore, follows};

const AT_ONCE: usize = 32;

pub struct Tasks {
    pub records: Arc<NatsStream>,
    claims: Arc<NatsStream>,
    pieces: Arc<NatsStream>,
    index: Index,
    indexed: watch::Sender<u64>,
    retention: Retention,
    growth: Growth,
    /// The revision and version of this node's last write of each unfinished task. It saves a read
    /// before the next write.
    written: DashMap<TaskId, (u32, Version)>,
    /// The entries whose heads are not stored yet, so that a write's next try doesn't append them again.
    appended: DashMap<TaskId, Appended>,
}

struct Appended {
    record: Weak<Record>,
    /// What the head must list.
    pieces: Vec<u64>,
}

/// The body of a task's message.
#[derive(Serialize, Deserialize)]
struct Head<'a> {
    summary: Cow<'a, Summary>,
    revision: u32,
    /// Format 1 calls it `work`. A node of that format that wakes after a migration must fail to read
    /// a head, and not take it for a whole task.
    #[serde(alias = "work")]
    head: Cow<'a, Work>,
}

impl Tasks {
    pub fn new(
        records: Arc<NatsStream>,
        claims: Arc<NatsStream>,
        pieces: Arc<NatsStream>,
        index: Index,
        position: u64,
        retention: Retention,
    ) -> Arc<Self> {
        Arc::new(Self {
            records,
            claims,
            pieces,
            index,
            indexed: watch::Sender::new(position),
            retention,
            growth: Growth::new(retention),
            written: DashMap::new(),
            appended: DashMap::new(),
        })
    }

    pub async fn keep_index(self: Arc<Self>) {
        let mut follower = Follower::new(&self.records, *self.indexed.borrow(), true);
        loop {
            let items = follower.next().await;
            let row = |item: &Item| {
                Some(Row { position: item.position, pieces: item.pieces(), label: item.label().ok()? })
            };
            let rows: Arc<[_]> = items.iter().filter_map(row).collect();
            while !items.is_empty() && self.index.add(rows.clone(), follower.position).await.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            advance(&self.indexed, follower.position);
            self.growth.add(rows.iter().map(|row| row.label.size()).sum());
        }
    }

    pub async fn catch_up(&self) -> Result<Extent> {
        self.records.until_copied(&self.indexed).await
    }

    fn subject(&self, id: TaskId) -> String {
        self.records.link.subject(format_args!("task.{id}"))
    }

    pub async fn existing(&self, tasks: HashSet<TaskId>) -> Result<HashSet<TaskId>> {
        self.index.existing(self.catch_up().await?.first, tasks).await
    }

    /// The record lacks what is in its entries.
    async fn read_head(&self, id: TaskId) -> Result<(Option<Record>, Version)> {
        let (item, version) = self.pieces.current_reassembled(&self.records, &self.subject(id)).await?;
        let Some(item) = item else { return Ok((None, version)) };
        let Head { summary, revision, head } = item.json()?;
        Ok((Some(Record { summary: summary.into_owned(), revision, work: head.into_owned() }), version))
    }

    async fn read(&self, id: TaskId) -> Result<Option<Record>> {
        let (Some(mut record), version) = self.read_head(id).await? else { return Ok(None) };
        if self.pieces.read_entries(version.entries, &mut record.work).await? {
            return Ok(Some(record));
        }
        // The entries go just after the head, when the task expires.
        match self.records.current(&self.subject(id)).await? {
            (None, _) => Ok(None),
            (Some(_), _) => Err(unavailable(format_args!("entries of the task {id} are missing"))),
        }
    }

    async fn put(&self, write: &TaskWrite) -> Result<()> {
        let Record { summary, revision, .. } = &*write.record;
        if *revision == 1 {
            self.records.check_room().await?;
            self.pieces.check_room().await?;
        }
        // A task that two nodes might run is stored before it runs, so this is not one.
        if *revision == 1 && summary.state == State::Completed {
            return self.records.create(&self.prepare(write, &Version::default()).await?).await;
        }
        let mut before = match self.written.remove(&summary.id) {
            Some((_, (written, version))) if written + 1 == *revision => Some(version),
            _ if *revision == 1 => Some(Version::default()),
            _ => self.version_before(&write.record).await?,
        };
        while let Some(expected) = before {
            let head = self.prepare(write, &expected).await?;
            if let Some(version) = self.records.replace(&expected, &head).await? {
                self.pieces.discard(expected.pieces);
                if !summary.state.is_final() {
                    self.written.insert(summary.id, (*revision, version));
                }
                break;
            }
            before = self.version_before(&write.record).await?;
        }
        self.appended.remove(&summary.id);
        Ok(())
    }

    /// The stored version that `record` follows, or `None` if that record is stored already.
    async fn version_before(&self, record: &Record) -> Result<Option<Version>> {
        let (stored, version) = self.read_head(record.summary.id).await?;
        if follows(stored.map(|it| (it.revision, it.summary.state)), record.revision)? {
            return Ok(Some(version));
        }
        // Another node may have written the same revision.
        let is_ours = self.read(record.summary.id).await?.is_some_and(|stored| stored == *record);
        if is_ours { Ok(None) } else { Err(StoreError::Conflict) }
    }

    /// Stores the write's entry and pieces, and gives the head that leads to them.
    async fn prepare(&self, write: &TaskWrite, before: &Version) -> Result<Item> {
        let Record { summary, revision, .. } = &*write.record;
        let head = Head { summary: Cow::Borrowed(summary), revision: *revision, head: write.head() };
        let mut item = Item::new(self.subject(summary.id), Json::of(&head).into_string())
            .labelled(&Label::of(&write.record));
        if let Some(entry) = write.entry() {
            item.set_latest_entries(&self.append_once(&write.record, before, &entry).await?);
        }
        self.pieces.chunk(item, "piece.task").await
    }

    async fn append_once(
        &self,
        record: &Arc<Record>,
        before: &Version,
        entry: &Entry<'_>,
    ) -> Result<Vec<u64>> {
        let id = record.summary.id;
        let record = Arc::downgrade(record);
        let earlier =
            self.appended.get(&id).filter(|it| it.record.ptr_eq(&record)).map(|it| it.pieces.clone());
        if let Some(pieces) = earlier {
            return Ok(pieces);
        }
        let pieces = self.pieces.append_entry(id, &before.entries, entry).await?;
        self.appended.insert(id, Appended { record, pieces: pieces.clone() });
        Ok(pieces)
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
            self.records.delete_all(earlier.collect::<Vec<_>>()).await?;
            self.records.delete_all(expired.finished).await?;
            self.pieces.discard(expired.pieces);
            let with_entries = stream::iter(expired.with_entries).map(Ok);
            with_entries.try_for_each_concurrent(AT_ONCE, |id| self.pieces.delete_entries(id)).await?;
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
        let claims = &self.tasks.claims;
        let subject = self.link.subject(format_args!("key.{digest}"));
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
    async fn put_task(&self, write: TaskWrite) -> Result<()> {
        if write.adds_to_outbox() {
            self.add_to_outbox(&write).await?;
        }
        self.tasks.put(&write).await
    }

    async fn task(&self, id: TaskId) -> Result<Option<Arc<Record>>> {
        Ok(self.tasks.read(id).await?.map(Arc::new))
    }

    async fn task_by_key(&self, caller: &Arc<str>, key: &str) -> Result<Option<Arc<Record>>> {
        self.tasks.catch_up().await?;
        let Some(id) = self.tasks.index.by_key(caller.clone(), key.into()).await? else { return Ok(None) };
        self.task(id).await
    }

    async fn list_tasks(&self, query: TaskQuery) -> Result<Page> {
        self.tasks.index.list(self.tasks.catch_up().await?.first, query).await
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
        self.tasks.appended.retain(|_, appended| appended.record.strong_count() > 0);
        self.tasks.written.retain(|_, (_, version)| version.position >= first);
        self.tasks.index.delete_before(first).await
    }

    async fn until_grown(&self) {
        self.tasks.growth.wait().await;
    }
}
