//! A live task's journal: the entries that are made as it runs, and those that a replay is given.

mod replay;
mod save;

use std::sync::Arc;

pub use replay::{RecordedCall, Replay};

use crate::model::{Journal, JournalEntry, Reading};

/// The journal with all that has been added since it was read from the store.
#[derive(Default)]
pub struct Recording {
    /// What is stored with the task's next write.
    kept: Journal,
    /// The entries of a turn that has had no effect yet. If it ends so, they are dropped.
    tentative: Vec<Arc<JournalEntry>>,
    /// Since the last entry.
    readings: Vec<Reading>,
    /// Of `tentative` and `readings`.
    loose_size: usize,
    /// Whether this turn's entries go straight to `kept`.
    keeps_all: bool,
    is_full: bool,
}

impl Recording {
    pub fn of(stored: &Journal) -> Self {
        Self { kept: stored.clone(), is_full: stored.is_full(), ..Self::default() }
    }

    pub fn kept(&self) -> &Journal {
        &self.kept
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    pub fn has_loose_entries(&self) -> bool {
        self.loose_size > 0
    }

    /// Drops what the run before left unkept. `has_entries` if the turn that now runs has some.
    pub fn begin_run(&mut self, has_entries: bool) {
        let kept = std::mem::take(&mut self.kept);
        *self = Self { is_full: kept.is_full(), kept, keeps_all: has_entries, ..Self::default() };
    }

    /// Has the turn's entries stored with the task, now and from now on.
    pub fn keep(&mut self) {
        self.close_readings();
        self.keeps_all = true;
        self.kept.extend(std::mem::take(&mut self.tentative));
        self.loose_size = 0;
    }

    /// Gives the bytes that it took.
    pub fn add(&mut self, entry: JournalEntry, limit: usize) -> usize {
        let size = entry.size();
        if !self.has_room_for(size, limit) {
            return 0;
        }
        self.push(entry);
        size
    }

    /// Gives the bytes that it took.
    pub fn add_reading(&mut self, reading: Reading, limit: usize) -> usize {
        let size = reading.size();
        if !self.has_room_for(size, limit) {
            return 0;
        }
        self.loose_size += size;
        self.readings.push(reading);
        size
    }

    /// Once there is none, the journal ends with an entry that says so.
    fn has_room_for(&mut self, size: usize, limit: usize) -> bool {
        if !self.is_full && self.kept.size() + self.loose_size + size > limit {
            self.push(JournalEntry::Full);
            self.is_full = true;
        }
        !self.is_full
    }

    fn push(&mut self, entry: JournalEntry) {
        self.close_readings();
        self.loose_size += entry.size();
        self.tentative.push(entry.into());
        if self.keeps_all {
            self.keep();
        }
    }

    fn close_readings(&mut self) {
        if !self.readings.is_empty() {
            self.tentative.push(JournalEntry::Readings(std::mem::take(&mut self.readings)).into());
        }
    }
}
