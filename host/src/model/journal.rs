//! The journal: what the host has told a task's turns, in order.
//!
//! WebAssembly is deterministic but for those answers. So a turn that is run again and given the same
//! ones comes to the same point, and can go on from there. Operators read it as the task's calls.

use std::fmt;
use std::sync::Arc;

use rpds::VectorSync;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Blob, Digest, Json, Record, RequestText, TaskId, Usage};

/// Each write of a task copies its journal, so the copies share their entries. Otherwise a call would
/// take longer for each call before it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Journal {
    entries: VectorSync<Arc<JournalEntry>>,
    size: usize,
}

/// A turn numbers its calls from 0, in the order in which it makes them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JournalEntry {
    Readings(Vec<Reading>),
    Started(CallStart),
    Head {
        call: u32,
        head: ResponseHead,
    },
    /// The next bytes of a response's body.
    Body {
        call: u32,
        bytes: Blob,
    },
    Finished {
        call: u32,
        time: u64,
        result: Result<Json, CallError>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
    },
    /// The turn stopped while it read a model's reply, which no model would repeat. So the next run
    /// went back to where that began, and what had been read since no longer counts.
    Rewound,
    /// How far a turn that runs outside the gateway has come. Only its executor can read it.
    Bookmark(Json),
    /// The journal has reached its limit, and records nothing more.
    Full,
}

/// An answer that takes no call to the outside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reading {
    /// In nanoseconds.
    Wall(u64),
    Monotonic(u64),
    /// The indexes of the pollables that were ready.
    Ready(Vec<u32>),
    /// All of the turn's random bytes follow from it.
    Seed(Digest),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallStart {
    pub call: u32,
    pub kind: CallKind,
    pub target: String,
    /// Of the whole request. A replay must make the same one.
    pub digest: Digest,
    pub time: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<RequestText>,
    /// Where to look for its outcome if that was not recorded: a publish's offset, a question's index
    /// among the messages, or the time at which a sleep ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bookmark: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallKind {
    Llm,
    Http,
    Agent,
    Publish,
    State,
    Ask,
    Sleep,
    /// A look at the agent's config or its peers, which operators are not shown.
    Lookup,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResponseHead {
    pub status: u16,
    pub headers: Vec<(String, Blob)>,
}

/// Why one call failed. The agent is told, and goes on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallError {
    Denied(String),
    NotFound(String),
    OverLimit(String),
    TimedOut(String),
    Failed(String),
}

/// What it takes to run an unfinished turn again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnStart {
    /// Of the wasm file that began it.
    pub code: Digest,
    /// How many messages the task had. Later ones are the turn's own questions and their answers.
    pub messages: usize,
    /// The index of its first entry in the journal.
    pub from: usize,
    /// The record's output has all that the turn sent before it had made this many calls.
    pub calls_with_output: u32,
    /// How many times in a row its gateway has died under it with no new entry in between.
    pub crashes: u32,
    /// How many entries the journal had at the last of those.
    pub entries_at_crash: usize,
}

impl TurnStart {
    /// For a turn that begins now on `code`, when the task's journal has so many `entries`.
    pub fn of(task: &Record, code: Digest, entries: usize) -> Self {
        Self {
            code,
            messages: task.work.messages.len(),
            from: entries,
            calls_with_output: 0,
            crashes: task.work.turn.as_ref().map_or(0, |turn| turn.crashes),
            entries_at_crash: entries,
        }
    }
}

/// What a turn that has given up its instance waits for, other than an answer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wait {
    Sleep { call: u32, until: u64 },
    Child(TaskId),
}

/// Names one call among those of all tasks, so that its effect can be made exactly once.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EffectId {
    pub task: TaskId,
    /// As [`TurnStart::from`].
    pub turn: usize,
    pub call: u32,
}

impl Journal {
    pub fn entries_from(&self, first: usize) -> Vec<Arc<JournalEntry>> {
        (first..self.len()).map(|index| self.entries[index].clone()).collect()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn is_full(&self) -> bool {
        self.entries.last().is_some_and(|last| **last == JournalEntry::Full)
    }

    /// The latest.
    pub fn bookmark(&self) -> Option<&Json> {
        self.entries.iter().rev().find_map(|entry| match &**entry {
            JournalEntry::Bookmark(bookmark) => Some(bookmark),
            _ => None,
        })
    }

    pub fn has_children(&self) -> bool {
        self.entries
            .iter()
            .any(|it| matches!(&**it, JournalEntry::Started(start) if start.kind == CallKind::Agent))
    }

    pub fn extend(&mut self, entries: impl IntoIterator<Item = Arc<JournalEntry>>) {
        for entry in entries {
            self.size += entry.size();
            self.entries.push_back_mut(entry);
        }
    }
}

impl JournalEntry {
    /// Roughly what it takes, in memory and in the store.
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Readings(readings) => readings.iter().map(Reading::size).sum(),
                Self::Started(start) => {
                    start.target.len() + start.request.as_ref().map_or(0, RequestText::size)
                }
                Self::Head { head, .. } => {
                    head.headers.iter().map(|(name, it)| name.len() + it.0.len()).sum()
                }
                Self::Body { bytes, .. } => bytes.0.len(),
                Self::Finished { result: Ok(value), .. } | Self::Bookmark(value) => value.as_str().len(),
                Self::Finished { result: Err(error), .. } => error.text().len(),
                Self::Rewound | Self::Full => 0,
            }
    }
}

impl Reading {
    pub fn size(&self) -> usize {
        size_of::<Self>() + if let Self::Ready(indexes) = self { size_of_val(&**indexes) } else { 0 }
    }
}

impl CallError {
    pub fn text(&self) -> &str {
        let (Self::Denied(text)
        | Self::NotFound(text)
        | Self::OverLimit(text)
        | Self::TimedOut(text)
        | Self::Failed(text)) = self;
        text
    }
}

impl fmt::Display for EffectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.task, self.turn, self.call)
    }
}

impl Serialize for Journal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&self.entries)
    }
}

impl<'de> Deserialize<'de> for Journal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut journal = Self::default();
        journal.extend(Vec::deserialize(deserializer)?);
        Ok(journal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bookmarks(numbers: std::ops::Range<u32>) -> Vec<Arc<JournalEntry>> {
        numbers.map(|number| JournalEntry::Bookmark(Json::of(&number)).into()).collect()
    }

    #[test]
    fn a_copy_shares_the_entries_and_grows_by_itself() {
        let entries = bookmarks(0..3);
        let mut first = Journal::default();
        first.extend(entries.clone());
        let mut second = first.clone();
        second.extend(bookmarks(3..5));
        assert_eq!(Arc::strong_count(&entries[0]), 2, "one here, and one for both journals");
        assert_eq!(first.entries_from(0), entries);
        assert_eq!(second.entries_from(2), bookmarks(2..5));
        assert_eq!(second.bookmark(), Some(&Json::of(&4)));
        assert_eq!(Json::of(&second), Json::of(&bookmarks(0..5)));
    }
}
