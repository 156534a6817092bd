//! The store of a cluster, on NATS JetStream. `docs/cluster.md` lists its streams and subjects.

mod catalog;
mod conditional;
mod entries;
mod follower;
mod item;
mod link;
mod migrate;
mod orphans;
mod pieces;
mod room;
mod setup;
mod sizes;
mod state;
mod stream;
mod tasks;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use async_nats::jetstream::stream::Config;
use async_trait::async_trait;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

pub use super::sqlite::index::Unfinished;
pub use follower::Follower;
pub use item::Item;
pub use link::{Link, once, unavailable};
pub use migrate::migrate;
pub use sizes::Sizes;
pub use state::{CARDS, FILES};
pub use stream::{Extent, NatsStream, Stored};

use self::conditional::{KEPT_FOR_WRITERS, Version};
use self::link::OPERATION_TIMEOUT;
use super::deliveries::KeyValueDeliveries;
use super::sqlite::index::Index;
use super::{CardStore, Result, StateStore, Store};
use crate::error::StoreError;
use crate::model::{Change, Changed, Json, Registration, TaskId};

const PROBE: Duration = Duration::from_millis(500);

pub struct NatsStore {
    pub link: Arc<Link>,
    /// The entries of large tasks, and the pieces of large heads, values and messages between nodes.
    pub pieces: Arc<NatsStream>,
    tasks: Arc<tasks::Tasks>,
    state: Arc<state::State>,
    /// Whether this node sweeps the streams, which one does for all.
    pub sweeps: AtomicBool,
    room_for_versions: usize,
    orphan_scan: orphans::OrphanScan,
    _background: JoinSet<()>,
}

impl NatsStore {
    /// Returns once its index in `data` has caught up with the cluster.
    pub async fn open(link: Arc<Link>, data: &Path, sizes: &Sizes) -> anyhow::Result<Arc<Self>> {
        let retention = sizes.retention;
        let claim_life = retention.ttl.clamp(KEPT_FOR_WRITERS, Duration::from_secs(600));
        let (records, claims, values, pieces) = tokio::try_join!(
            NatsStream::open(&link, "TASKS", &["task"], sizes.records()),
            NatsStream::open(&link, "KEYS", &["key"], Config { max_age: claim_life, ..sizes.keys() }),
            NatsStream::open(&link, "STATE", &["state"], sizes.state()),
            NatsStream::open(&link, "PIECES", &["piece"], sizes.records()),
        )?;
        let last = records.extent().await?.last;
        let (index, position) = Index::open(data, &records.identity, last)?;
        let tasks = tasks::Tasks::new(records.clone(), claims, pieces.clone(), index, position, retention);
        let state = state::State::new(values, pieces.clone());
        let mut background = JoinSet::new();
        background.spawn(tasks.clone().keep_index());
        background.spawn(state.clone().keep_copy());
        background.spawn(watch_health(records));
        while let Err(error) = tokio::try_join!(tasks.catch_up(), state.catch_up()) {
            tracing::info!("{error}");
            sleep(PROBE).await;
        }
        Ok(Arc::new(Self {
            link,
            pieces,
            tasks,
            state,
            sweeps: true.into(),
            room_for_versions: sizes.versions(),
            orphan_scan: Default::default(),
            _background: background,
        }))
    }

    async fn sweep_streams(&self, now: u64) -> Result<()> {
        let unfinished = self.unfinished().await?.iter().map(|task| task.id).collect();
        let (tasks, state, pieces) = tokio::join!(
            self.tasks.sweep(now),
            self.state.sweep(now, &unfinished),
            self.delete_orphan_pieces()
        );
        let webhooks = self.sweep_webhooks().await;
        let keys = self.state.delete_expired(now).await;
        // So that health knows what the sweep has freed.
        let measured = self.pieces.extent().await.map(drop);
        tasks.and(state).and(pieces).and(webhooks).and(keys).and(measured)
    }
}

/// While NATS has been out for longer than an operation would wait, operations fail at once.
async fn watch_health(stream: Arc<NatsStream>) {
    let mut failing_since = None;
    loop {
        let asked = Instant::now();
        let last_error = match stream.link.client.connection_state() {
            async_nats::connection::State::Connected => stream.probe().await.err(),
            _ => Some(unavailable("no server can be reached")),
        };
        failing_since = last_error.as_ref().and(failing_since.or(Some(asked)));
        if failing_since.is_none_or(|since: Instant| since.elapsed() + link::TRY_TIMEOUT >= OPERATION_TIMEOUT)
        {
            stream.link.set_last_error(last_error);
        }
        sleep(PROBE).await;
    }
}

#[async_trait]
impl KeyValueDeliveries for NatsStore {
    async fn existing_tasks(&self, tasks: HashSet<TaskId>) -> Result<HashSet<TaskId>> {
        self.tasks.existing(tasks).await
    }
}

impl Store for NatsStore {
    fn is_durable(&self) -> bool {
        true
    }

    fn room_for_versions(&self) -> usize {
        self.room_for_versions
    }

    fn check(&self) -> Result<()> {
        self.link.check()?;
        self.tasks.records.room.check()?;
        self.pieces.room.check()
    }
}

impl NatsStore {
    pub async fn card(&self, name: &str) -> Result<Option<Arc<Registration>>> {
        let json = self.value(&CARDS.into(), name.into()).await?;
        json.map(|json| read_card(name, &json).map(Arc::new)).transpose()
    }

    /// For the directory's own values, which it limits itself.
    pub async fn set(&self, group: &str, key: &str, value: Option<Vec<u8>>) -> Result<()> {
        self.change_value(&group.into(), Change::to(key, value), usize::MAX).await.map(drop)
    }
}

fn read_card(name: &str, json: &[u8]) -> Result<Registration> {
    serde_json::from_slice(json)
        .map_err(|error| unavailable(format_args!("the card of {name} is damaged: {error}")))
}

#[async_trait]
impl CardStore for NatsStore {
    async fn put_card(&self, card: Arc<Registration>) -> Result<()> {
        let group = CARDS.into();
        let key = card.identity.name();
        loop {
            // Another node may just have given the name to another agent.
            let stored = self.value(&group, key.clone()).await?;
            let holder = stored.as_ref().map(|json| read_card(&key, json)).transpose()?;
            if holder.is_some_and(|holder| holder.identity != card.identity) {
                return Err(StoreError::Conflict);
            }
            let change = Change::to(&key, Some(Json::of(&card).into_string().into())).only_if(stored);
            if self.change_value(&group, change, usize::MAX).await? == Changed::Yes {
                return Ok(());
            }
        }
    }

    async fn delete_card(&self, name: &str) -> Result<()> {
        self.set(CARDS, name, None).await
    }

    async fn cards(&self) -> Result<Vec<Arc<Registration>>> {
        let mut cards = Vec::new();
        for name in self.versions(CARDS).await?.keys() {
            cards.extend(self.card(name).await?);
        }
        Ok(cards)
    }
}
