//! Agents' state. A subject can't hold any key, so it holds a digest.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::catalog::{Catalog, Label, TOMBSTONE_LIFE, Written};
use super::follower::advance;
use super::link::TRY_TIMEOUT;
use super::{Extent, Follower, Item, KEPT_FOR_WRITERS, NatsStore, NatsStream, Version};
use crate::model::{Change, Changed, Digest, EffectId, Json, StateEffect, TaskId, now_millis};
use crate::store::{Result, StateStore};

/// Groups of values that the directory follows. No agent can have these names.
pub const CARDS: &str = "@cards";
pub const FILES: &str = "@files";

/// A larger value goes in pieces, which are deleted at once when it is replaced.
const MAX_INLINE: usize = 16 << 10;
const TOMBSTONES_AT_ONCE: usize = 16;

pub struct State {
    pub values: Arc<NatsStream>,
    pieces: Arc<NatsStream>,
    copy: Mutex<Catalog>,
    copied: watch::Sender<u64>,
    directory_changes: watch::Sender<()>,
    turns: [tokio::sync::Mutex<()>; 256],
}

struct Reservation<'a>(&'a State, &'a Arc<str>, usize);

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut copy = self.0.copy.lock();
        let group = copy.groups.entry(self.1.clone()).or_default();
        group.reserved = group.reserved.saturating_sub(self.2);
    }
}

impl State {
    pub fn new(values: Arc<NatsStream>, pieces: Arc<NatsStream>) -> Arc<Self> {
        Arc::new(Self {
            values,
            pieces,
            copy: Mutex::default(),
            copied: watch::Sender::new(0),
            directory_changes: watch::Sender::new(()),
            turns: [const { tokio::sync::Mutex::const_new(()) }; 256],
        })
    }

    pub async fn keep_copy(self: Arc<Self>) {
        let mut follower = Follower::new(&self.values, 0, true);
        let mut in_touch = now_millis();
        loop {
            let items = follower.next().await;
            let now = now_millis();
            let mut copy = self.copy.lock();
            // It may have missed deletions whose tombstones are gone.
            if std::mem::replace(&mut in_touch, now) + TOMBSTONE_LIFE / 2 < now {
                *copy = Catalog::default();
                follower = Follower::new(&self.values, 0, true);
                self.copied.send_replace(0);
                self.directory_changes.send_replace(());
                continue;
            }
            for item in items {
                let Ok(label) = item.label::<Label>() else { continue };
                if [CARDS, FILES].contains(&&*label.group) {
                    self.directory_changes.send_replace(());
                }
                copy.add(item, label, now);
            }
            copy.forget_old(now);
            advance(&self.copied, follower.position);
        }
    }

    pub async fn catch_up(&self) -> Result<Extent> {
        self.values.until_copied(&self.copied).await
    }

    /// The changes of `unfinished` tasks stay, as the proof that they were made.
    pub async fn sweep(&self, now: u64, unfinished: &HashSet<TaskId>) -> Result<()> {
        let before = now.saturating_sub(KEPT_FOR_WRITERS.as_millis() as u64);
        let obsolete: Vec<_> =
            self.copy.lock().obsolete.iter().take_while(|(time, _)| *time < before).map(|it| it.1).collect();
        let (needed, unneeded): (Vec<Written>, Vec<_>) =
            obsolete.into_iter().partition(|item| item.by.is_some_and(|task| unfinished.contains(&task)));
        self.values.delete_all(unneeded.iter().map(|item| item.position).collect::<Vec<_>>()).await?;
        let tombstones: Vec<_> = {
            let mut copy = self.copy.lock();
            copy.obsolete.retain(|(time, _)| *time >= before);
            copy.obsolete.extend(needed.into_iter().map(|item| (now, item)));
            std::iter::from_fn(|| copy.take_tombstone(now.saturating_sub(TOMBSTONE_LIFE))).collect()
        };
        stream::iter(tombstones)
            .map(Ok)
            .try_for_each_concurrent(TOMBSTONES_AT_ONCE, |(tombstone, subject)| {
                self.delete_tombstone(tombstone, subject)
            })
            .await
    }

    /// Until then they count against their quota.
    pub async fn delete_expired(&self, now: u64) -> Result<()> {
        let expired = self.copy.lock().expired(now);
        let deletions = stream::iter(expired).map(Ok);
        deletions
            .try_for_each_concurrent(TOMBSTONES_AT_ONCE, |(group, key)| async move {
                // One that has been set again is not absent, and stays.
                self.change(&group, Change::to(key, None).only_if(None), usize::MAX, None).await.map(drop)
            })
            .await
    }

    /// Anything else on its subject goes first, or it would count again.
    async fn delete_tombstone(&self, tombstone: u64, subject: String) -> Result<()> {
        let (current, version) = self.values.current(&subject).await?;
        if current.is_some_and(|current| current.position == tombstone) {
            let mut after = 0;
            while let Some(item) =
                self.values.next_on(&subject, after).await?.filter(|it| it.position <= version.position)
            {
                after = item.position;
                if after != tombstone {
                    self.values.delete(after).await?;
                }
            }
            self.values.delete(tombstone).await?;
        }
        Ok(())
    }

    fn subject(&self, group: &str, key: &str) -> String {
        let digest = Digest::of(Json::of(&(group, key)).as_str().as_bytes());
        self.values.link.subject(format_args!("state.{digest}"))
    }

    async fn read(&self, subject: &str) -> Result<(Option<Vec<u8>>, Version)> {
        let (item, version) = self.pieces.current_reassembled(&self.values, subject).await?;
        let value = item.map(|item| {
            item.label().map(|label: Label| label.has_value_at(now_millis()).then(|| item.body.into()))
        });
        Ok((value.transpose()?.flatten(), version))
    }

    fn reserve<'a>(
        &'a self,
        name: &'a Arc<str>,
        change: &Change,
        quota: usize,
    ) -> Result<Reservation<'a>, Changed> {
        let mut copy = self.copy.lock();
        let group = copy.groups.entry(name.clone()).or_default();
        let length = group.entries.get(&change.key).map(|(_, length)| *length);
        let size = group.size + group.reserved;
        let growth = change.size_after_replacing(length, size, quota)?.saturating_sub(size);
        group.reserved += growth;
        Ok(Reservation(self, name, growth))
    }

    /// Whether a change that `effect` made is among the subject's items.
    async fn has_effect(&self, subject: &str, effect: EffectId) -> Result<bool> {
        let mut after = 0;
        while let Some(item) = self.values.next_on(subject, after).await? {
            if item.label::<Label>().is_ok_and(|label| label.effect == Some(effect)) {
                return Ok(true);
            }
            after = item.position;
        }
        Ok(false)
    }

    async fn change(
        &self,
        group: &Arc<str>,
        change: Change,
        quota: usize,
        effect: Option<EffectId>,
    ) -> Result<Changed> {
        let label = Label {
            group: group.clone(),
            key: change.key.clone(),
            length: change.value.as_ref().map(Vec::len),
            effect,
            expires: change.expires,
        };
        let subject = self.subject(group, &change.key);
        // This node's own writes to one key take turns, so that few lose.
        let _alone = self.turns[usize::from(Digest::of(subject.as_bytes()).0[0])].lock().await;
        loop {
            let before = match change.only_if {
                None => match self.values.current(&subject).await? {
                    (None, _) if change.value.is_none() => return Ok(Changed::Yes),
                    (_, version) => version,
                },
                Some(_) => match self.read(&subject).await? {
                    (current, version) if change.expects(current.as_deref()) => version,
                    _ => return Ok(Changed::No),
                },
            };
            let _reserved = match self.reserve(group, &change, quota) {
                Ok(reserved) => reserved,
                Err(refused) => return Ok(refused),
            };
            let item = Item::new(subject.clone(), change.value.clone().unwrap_or_default());
            let item = self.pieces.chunk_above(MAX_INLINE, item.labelled(&label), "piece.state").await?;
            let Some(version) = self.values.replace(&before, &item).await? else {
                self.pieces.discard(item.pieces());
                continue;
            };
            self.pieces.discard(before.pieces);
            // The quota counts it once the catalog has it. It is stored either way.
            let mut copied = self.copied.subscribe();
            let _ = tokio::time::timeout(TRY_TIMEOUT, copied.wait_for(|copied| *copied >= version.position))
                .await;
            return Ok(Changed::Yes);
        }
    }
}

impl NatsStore {
    /// Each key of a group, with a number that changes when its value does.
    pub async fn versions(&self, group: &str) -> Result<BTreeMap<String, u64>> {
        self.state.catch_up().await?;
        let copy = self.state.copy.lock();
        let entries = copy.groups.get(group).into_iter().flat_map(|group| &group.entries);
        Ok(entries.map(|(key, (position, _))| (key.clone(), *position)).collect())
    }

    /// Versions can be compared only while this is the same.
    pub fn identity(&self) -> &str {
        &self.state.values.identity
    }

    pub fn directory_changes(&self) -> watch::Receiver<()> {
        self.state.directory_changes.subscribe()
    }
}

#[async_trait]
impl StateStore for NatsStore {
    async fn value(&self, agent: &Arc<str>, key: String) -> Result<Option<Vec<u8>>> {
        Ok(self.state.read(&self.state.subject(agent, &key)).await?.0)
    }

    async fn keys(&self, agent: &Arc<str>, prefix: String, limit: usize) -> Result<Vec<String>> {
        self.state.catch_up().await?;
        let copy = self.state.copy.lock();
        let Some(group) = copy.groups.get(agent) else { return Ok(Vec::new()) };
        let now = now_millis();
        let later = group.entries.range(prefix.clone()..).map(|(key, _)| key);
        Ok(later
            .take_while(|key| key.starts_with(&prefix))
            .filter(|key| group.expiries.get(*key).is_none_or(|expires| *expires > now))
            .take(limit)
            .cloned()
            .collect())
    }

    async fn change_value(&self, agent: &Arc<str>, change: Change, quota: usize) -> Result<Changed> {
        self.state.change(agent, change, quota, None).await
    }

    async fn change_value_once(&self, effect: StateEffect, is_repeat: bool) -> Result<Changed> {
        let StateEffect { id, agent, change, quota } = effect;
        if is_repeat && self.state.has_effect(&self.state.subject(&agent, &change.key), id).await? {
            return Ok(Changed::Yes);
        }
        self.state.change(&agent, change, quota, Some(id)).await
    }
}
