//! A node's copy of the keys and sizes in the state's stream, for lists, quotas and the sweep.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Item;
use crate::model::Change;

/// How long the mark of a deleted key is kept, in milliseconds.
pub const MARK_LIFE: u64 = 3_600_000;
/// After this long, the node that sweeps is taken to have deleted what is obsolete.
const OBSOLETE_LIFE: u64 = 600_000;

#[derive(Serialize, Deserialize)]
pub struct Label {
    pub group: Arc<str>,
    pub key: String,
    /// None marks a deleted key.
    pub length: Option<usize>,
}

#[derive(Default)]
pub struct Catalog {
    pub groups: HashMap<Arc<str>, Group>,
    /// Each subject's item that counts.
    current: HashMap<String, Current>,
    /// The times and positions of items that no longer count, oldest first.
    pub obsolete: VecDeque<(u64, u64)>,
    /// Those of deletions, with their subjects.
    pub marks: VecDeque<(u64, u64, String)>,
}

#[derive(Default)]
pub struct Group {
    /// Each key's position and length.
    pub entries: BTreeMap<String, (u64, usize)>,
    pub size: usize,
    /// What this node's writes that are under way will add.
    pub reserved: usize,
}

struct Current {
    version: u64,
    position: u64,
    deleted_at: Option<u64>,
}

impl Catalog {
    /// Takes the stream's next item.
    pub fn add(&mut self, item: Item, Label { group, key, length }: Label, now: u64) {
        let (version, position, deleted_at) =
            (item.version(), item.position, length.is_none().then_some(item.time));
        // Versions begin again once a key's mark has been swept.
        let beats = |it: &Current| {
            it.version >= version && it.deleted_at.is_none_or(|time| item.time < time + MARK_LIFE / 2)
        };
        if self.current.get(&item.subject).is_some_and(beats) {
            return self.obsolete.push_back((now, position));
        }
        self.marks.extend(deleted_at.map(|_| (now, position, item.subject.clone())));
        let replaced = self.current.insert(item.subject, Current { version, position, deleted_at });
        self.obsolete.extend(replaced.map(|replaced| (now, replaced.position)));

        let Group { entries, size, .. } = self.groups.entry(group).or_default();
        let old = entries.remove(&key).map(|(_, length)| length);
        *size = *size + Change::cost(&key, length) - Change::cost(&key, old);
        entries.extend(length.map(|length| (key, (position, length))));
    }

    pub fn forget_old(&mut self, now: u64) {
        while self.obsolete.pop_front_if(|(time, _)| *time + OBSOLETE_LIFE < now).is_some() {}
        while self.take_mark(now.saturating_sub(2 * MARK_LIFE)).is_some() {}
    }

    /// The position and subject of the oldest mark, if that is from before `time`.
    pub fn take_mark(&mut self, time: u64) -> Option<(u64, String)> {
        let (_, position, subject) = self.marks.pop_front_if(|(marked, ..)| *marked < time)?;
        if self.current.get(&subject).is_some_and(|current| current.position == position) {
            self.current.remove(&subject);
        }
        Some((position, subject))
    }
}
