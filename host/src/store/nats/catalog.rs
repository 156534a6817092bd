//! A node's copy of the keys and sizes in the state's stream, for lists, quotas and the sweep.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Item;
use crate::model::{Change, EffectId, TaskId};

/// How long the tombstone of a deleted key is kept, in milliseconds.
pub const TOMBSTONE_LIFE: u64 = 3_600_000;
/// After this long, the node that sweeps is taken to have deleted what is obsolete.
const OBSOLETE_LIFE: u64 = 600_000;

#[derive(Serialize, Deserialize)]
pub struct Label {
    pub group: Arc<str>,
    pub key: String,
    /// Absent in the tombstone of a deleted key.
    pub length: Option<usize>,
    /// The call that made the change, if a replay may look for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<EffectId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<u64>,
}

impl Label {
    pub fn has_value_at(&self, now: u64) -> bool {
        self.length.is_some() && self.expires.is_none_or(|expires| expires > now)
    }
}

#[derive(Default)]
pub struct Catalog {
    pub groups: HashMap<Arc<str>, Group>,
    /// Each subject's last item.
    current: HashMap<String, Written>,
    /// The items that have been replaced, each with when that was, oldest first.
    pub obsolete: VecDeque<(u64, Written)>,
    /// Those of deletions, with their subjects.
    pub tombstones: VecDeque<(u64, u64, String)>,
}

#[derive(Clone, Copy)]
pub struct Written {
    pub position: u64,
    /// While this task is unfinished, a replay may look for the item.
    pub by: Option<TaskId>,
}

#[derive(Default)]
pub struct Group {
    /// Each key's position and length.
    pub entries: BTreeMap<String, (u64, usize)>,
    /// When each key that expires does.
    pub expiries: HashMap<String, u64>,
    pub size: usize,
    /// What this node's writes that are under way will add.
    pub reserved: usize,
}

impl Catalog {
    /// Takes the stream's next item.
    pub fn add(&mut self, item: Item, Label { group, key, length, effect, expires }: Label, now: u64) {
        let position = item.position;
        if length.is_none() {
            self.tombstones.push_back((now, position, item.subject.clone()));
        }
        if let Some(replaced) =
            self.current.insert(item.subject, Written { position, by: effect.map(|it| it.task) })
        {
            self.obsolete.push_back((now, replaced));
        }

        let Group { entries, expiries, size, .. } = self.groups.entry(group).or_default();
        match expires {
            Some(expires) => expiries.insert(key.clone(), expires),
            None => expiries.remove(&key),
        };
        let old = entries.remove(&key).map(|(_, length)| length);
        *size = *size + Change::cost(&key, length) - Change::cost(&key, old);
        entries.extend(length.map(|length| (key, (position, length))));
    }

    /// Each key that has expired and is still stored, with its group.
    pub fn expired(&self, now: u64) -> Vec<(Arc<str>, String)> {
        let mut expired = Vec::new();
        for (name, group) in &self.groups {
            let due = group.expiries.iter().filter(|(_, expires)| **expires <= now);
            expired.extend(due.map(|(key, _)| (name.clone(), key.clone())));
        }
        expired
    }

    pub fn forget_old(&mut self, now: u64) {
        while self.obsolete.pop_front_if(|(time, _)| *time + OBSOLETE_LIFE < now).is_some() {}
        while self.take_tombstone(now.saturating_sub(2 * TOMBSTONE_LIFE)).is_some() {}
    }

    /// The position and subject of the oldest tombstone, if that is from before `time`.
    pub fn take_tombstone(&mut self, time: u64) -> Option<(u64, String)> {
        let (_, position, subject) = self.tombstones.pop_front_if(|(deleted, ..)| *deleted < time)?;
        if self.current.get(&subject).is_some_and(|current| current.position == position) {
            self.current.remove(&subject);
        }
        Some((position, subject))
    }
}
