//! Agents' state. A subject can't hold any key, so it holds a digest. Each node keeps a copy of the
//! keys and sizes, for lists and quotas.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{Cursor, Extent, Item, NatsStore, Shelf};
use crate::model::{Change, Changed, Digest, Json, now_millis};
use crate::store::{Result, StateStore};

/// Groups of values that the directory follows. No agent can have these names.
pub const CARDS: &str = "@cards";
pub const FILES: &str = "@files";

/// How long the mark of a deleted key is kept, in milliseconds. A copy that has been out of touch
/// for half of that starts again.
const MARK_LIFE: u64 = 3_600_000;

pub struct State {
    pub values: Arc<Shelf>,
    pieces: Arc<Shelf>,
    copy: Mutex<Catalog>,
    copied: watch::Sender<u64>,
    directory_changes: watch::Sender<()>,
    turns: [tokio::sync::Mutex<()>; 256],
}

#[derive(Serialize, Deserialize)]
struct Label {
    group: Arc<str>,
    key: String,
    /// None marks a deleted key.
    length: Option<usize>,
}

#[derive(Default)]
struct Catalog {
    groups: HashMap<Arc<str>, Group>,
    /// The times and positions of deletions, oldest first.
    marks: VecDeque<(u64, u64)>,
}

#[derive(Default)]
struct Group {
    entries: BTreeMap<String, Entry>,
    size: usize,
    /// What this node's writes that are under way will add.
    reserved: usize,
}

struct Entry {
    position: u64,
    length: usize,
    pieces: Vec<u64>,
}

struct Reservation<'a>(&'a State, &'a Arc<str>, usize);

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut copy = self.0.copy.lock();
        let group = copy.groups.entry(self.1.clone()).or_default();
        group.reserved = group.reserved.saturating_sub(self.2);
    }
}

impl Catalog {
    fn apply(&mut self, Label { group, key, length }: Label, position: u64, pieces: Vec<u64>) {
        let Group { entries, size, .. } = self.groups.entry(group).or_default();
        if entries.get(&key).is_some_and(|entry| entry.position >= position) {
            return;
        }
        let old = entries.remove(&key);
        *size = *size + Change::cost(&key, length) - Change::cost(&key, old.map(|old| old.length));
        entries.extend(length.map(|length| (key, Entry { position, length, pieces })));
    }
}

impl State {
    pub fn new(values: Arc<Shelf>, pieces: Arc<Shelf>) -> Arc<Self> {
        let (copy, copied, directory_changes) = Default::default();
        Arc::new(Self {
            values,
            pieces,
            copy,
            copied,
            directory_changes,
            turns: [const { tokio::sync::Mutex::const_new(()) }; 256],
        })
    }

    pub async fn keep_copy(self: Arc<Self>) {
        let (mut cursor, mut in_touch) = (Cursor::new(&self.values, 0, true), now_millis());
        loop {
            let (items, now) = (cursor.next().await, now_millis());
            let mut copy = self.copy.lock();
            if std::mem::replace(&mut in_touch, now) + MARK_LIFE / 2 < now {
                (*copy, cursor) = (Catalog::default(), Cursor::new(&self.values, 0, true));
                self.copied.send_replace(0);
                self.directory_changes.send_replace(());
                continue;
            }
            for item in items {
                let Ok(label) = item.label::<Label>() else { continue };
                if [CARDS, FILES].contains(&&*label.group) {
                    self.directory_changes.send_replace(());
                }
                copy.marks.extend(label.length.is_none().then_some((now, item.position)));
                copy.apply(label, item.position, item.pieces());
            }
            // By now the node that sweeps has deleted these.
            while copy.marks.pop_front_if(|(time, _)| *time + 2 * MARK_LIFE < now).is_some() {}
            self.copied.send_replace(cursor.position);
        }
    }

    pub async fn catch_up(&self) -> Result<Extent> {
        self.values.until_copied(&self.copied).await
    }

    pub async fn sweep(&self, now: u64) -> Result<()> {
        // The last item stays, since it is what copies catch up to.
        let last = *self.copied.borrow();
        let is_old = |&mut (time, position): &mut (u64, u64)| time + MARK_LIFE < now && position < last;
        while let Some((_, position)) = { self.copy.lock().marks.pop_front_if(is_old) } {
            self.values.delete(position).await?;
        }
        Ok(())
    }

    fn subject(&self, group: &str, key: &str) -> String {
        let digest = Digest::of(Json::of(&(group, key)).as_str().as_bytes());
        self.values.link.subject(format_args!("state.{digest}"))
    }

    /// The value, and the position and pieces of the key's last item.
    async fn read(&self, group: &str, key: &str) -> Result<(Option<Vec<u8>>, (u64, Vec<u64>))> {
        let Some(item) = self.pieces.latest_whole(&self.values, &self.subject(group, key)).await? else {
            return Ok(Default::default());
        };
        let version = (item.position, item.pieces());
        Ok((item.label::<Label>()?.length.map(|_| item.body.into()), version))
    }

    fn reserve<'a>(
        &'a self,
        name: &'a Arc<str>,
        change: &Change,
        quota: usize,
    ) -> Result<Reservation<'a>, Changed> {
        let mut copy = self.copy.lock();
        let group = copy.groups.entry(name.clone()).or_default();
        let (length, size) =
            (group.entries.get(&change.key).map(|entry| entry.length), group.size + group.reserved);
        let growth = change.size_in_place_of(length, size, quota)?.saturating_sub(size);
        group.reserved += growth;
        Ok(Reservation(self, name, growth))
    }

    async fn change(&self, group: &Arc<str>, change: Change, quota: usize) -> Result<Changed> {
        let label = Label {
            group: group.clone(),
            key: change.key.clone(),
            length: change.value.as_ref().map(Vec::len),
        };
        let subject = self.subject(group, &change.key);
        // This node's own writes to one key take turns, rather than have NATS refuse them.
        let _alone = self.turns[usize::from(Digest::of(subject.as_bytes()).0[0])].lock().await;
        let entry = |copy: &Catalog| {
            copy.groups.get(group)?.entries.get(&change.key).map(|it| (it.position, it.pieces.clone()))
        };
        let mut known = entry(&self.copy.lock()).filter(|_| change.only_if.is_none());
        loop {
            let (position, replaced) = match known.take() {
                Some(known) => known,
                None => match self.read(group, &change.key).await? {
                    (current, _) if !change.expects(current.as_deref()) => return Ok(Changed::No),
                    (None, _) if change.value.is_none() => return Ok(Changed::Yes),
                    (_, version) => version,
                },
            };
            let _reserved = match self.reserve(group, &change, quota) {
                Ok(reserved) => reserved,
                Err(refused) => return Ok(refused),
            };
            let item = Item::new(subject.clone(), change.value.clone().unwrap_or_default());
            let item = self.pieces.slim(item.labelled(&label).after(position), "piece.state").await?;
            let Some(position) = self.values.put(&item).await? else {
                self.pieces.discard(item.pieces());
                continue;
            };
            // Unless the copy has passed this write, and perhaps a later deletion.
            let mut copy = self.copy.lock();
            if *self.copied.borrow() < position {
                copy.apply(label, position, item.pieces());
            }
            self.pieces.discard(replaced);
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
        Ok(entries.map(|(key, entry)| (key.clone(), entry.position)).collect())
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
        Ok(self.state.read(agent, &key).await?.0)
    }

    async fn keys(&self, agent: &Arc<str>, prefix: String, limit: usize) -> Result<Vec<String>> {
        self.state.catch_up().await?;
        let copy = self.state.copy.lock();
        let later =
            copy.groups.get(agent).into_iter().flat_map(|group| group.entries.range(prefix.clone()..));
        Ok(later
            .map(|(key, _)| key)
            .take_while(|key| key.starts_with(&prefix))
            .take(limit)
            .cloned()
            .collect())
    }

    async fn change_value(&self, agent: &Arc<str>, change: Change, quota: usize) -> Result<Changed> {
        self.state.change(agent, change, quota).await
    }
}
