//! A stored task is a head and a list of entries. The head is rewritten at each change, and each
//! entry holds only the messages, steps and output that one change added.
//!
//! A small task has no entries: rewriting all of it costs less than a second row or message.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::agent_log::AgentLogChange;
use super::{
    AgentLog, Artifact, Content, Journal, JournalEntry, Json, Message, Output, Part, Record, Step, Work,
};

/// An unfinished task that is larger than this keeps its history in entries.
const MAX_HEAD: usize = 8 << 10;
/// The same, for a write that comes with a change to state. Many of those tend to follow each other.
const MAX_HEAD_WITH_EFFECT: usize = 1 << 10;

/// One change to a stored task.
#[derive(Clone)]
pub struct TaskWrite {
    pub record: Arc<Record>,
    /// The revision before it. Absent for a task's first write.
    pub previous: Option<Arc<Record>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry<'a> {
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    messages: Cow<'a, [Arc<Message>]>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    steps: Cow<'a, [(u64, Step)]>,
    #[serde(rename = "journal", skip_serializing_if = "Option::is_none")]
    agent_log: Option<AgentLogChange>,
    #[serde(rename = "calls", skip_serializing_if = "Vec::is_empty")]
    journal: Vec<Arc<JournalEntry>>,
    /// Whether the output so far is dropped first.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    restarts_output: bool,
    /// Continues the text of the output's last part.
    #[serde(skip_serializing_if = "str::is_empty")]
    text: Cow<'a, str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    parts: Cow<'a, [Part]>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    artifacts: Cow<'a, [Artifact]>,
    /// The keys that are new or have changed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<String, Json>,
}

impl TaskWrite {
    /// Makes `next` the revision that follows `previous`.
    pub fn new(next: Record, previous: Option<Arc<Record>>) -> Self {
        Self::with_head_up_to(MAX_HEAD, next, previous)
    }

    /// For a store that commits it with a change to state, where an entry costs no second round trip.
    pub fn with_effect(next: Record, previous: Option<Arc<Record>>) -> Self {
        Self::with_head_up_to(MAX_HEAD_WITH_EFFECT, next, previous)
    }

    fn with_head_up_to(max_head: usize, mut next: Record, previous: Option<Arc<Record>>) -> Self {
        let entries = previous.as_ref().map_or(0, |previous| previous.work.entries);
        // The head of a task that has ended is never rewritten, so it may be large.
        let needs_entry = entries > 0 || (!next.summary.state.is_final() && next.size() > max_head);
        next.revision = previous.as_ref().map_or(0, |previous| previous.revision) + 1;
        next.work.entries = entries + u32::from(needs_entry);
        Self { record: Arc::new(next), previous }
    }

    /// The head to store, which replaces the previous one.
    pub fn head(&self) -> Cow<'_, Work> {
        let work = &self.record.work;
        if work.entries == 0 { Cow::Borrowed(work) } else { Cow::Owned(work.without_history()) }
    }

    /// The entry that is appended, whose number is the record's count of entries.
    pub fn entry(&self) -> Option<Entry<'_>> {
        let work = &self.record.work;
        let stored = self.previous.as_ref().map(|previous| &previous.work).filter(|work| work.entries > 0);
        (work.entries > 0).then(|| Entry::between(stored.unwrap_or(&Work::default()), work))
    }

    /// About how much it has to encode.
    pub fn added_size(&self) -> usize {
        let stored = self.previous.as_ref().filter(|previous| previous.work.entries > 0);
        self.record.size().saturating_sub(stored.map_or(0, |previous| previous.size()))
    }

    /// Whether this write queues a response for the reply topic that the task's request named.
    pub fn adds_to_outbox(&self) -> bool {
        let state = self.record.summary.state;
        let is_new_state = self.previous.as_ref().is_none_or(|previous| previous.summary.state != state);
        state.is_settled() && is_new_state && self.record.reply_topic().is_some()
    }
}

impl<'a> Entry<'a> {
    fn between(old: &Work, new: &'a Work) -> Self {
        let sent = new.sent();
        let nothing = Output::default();
        let continued = continuation(old.sent(), sent);
        let known = if continued.is_some() { old.sent() } else { &nothing };
        let changed = sent.metadata.iter().filter(|(key, value)| known.metadata.get(*key) != Some(value));
        let changed_log = new.agent_log.as_ref().filter(|_| new.agent_log != old.agent_log);
        Self {
            messages: new.messages[old.messages.len()..].into(),
            steps: new.steps[old.steps.len()..].into(),
            agent_log: changed_log
                .map(|it| it.change_from(old.agent_log.as_deref().unwrap_or(&AgentLog::default()))),
            journal: new.journal.entries_from(old.journal.len()),
            restarts_output: continued.is_none(),
            text: continued.unwrap_or_default().into(),
            parts: sent.parts[known.parts.len()..].into(),
            artifacts: sent.artifacts[known.artifacts.len()..].into(),
            metadata: changed.map(|(key, value)| (key.clone(), value.clone())).collect(),
        }
    }

    /// Adds it to a head that has been given all the entries before it.
    pub fn apply_to(self, work: &mut Work) {
        work.messages.extend(self.messages.into_owned());
        work.steps.extend(self.steps.into_owned());
        if let Some(change) = self.agent_log {
            Arc::make_mut(work.agent_log.get_or_insert_default()).apply(change);
        }
        work.journal.extend(self.journal);
        let sent = work.partial_output.as_deref_mut().unwrap_or(&mut work.output);
        if self.restarts_output {
            *sent = sent.without_content();
        }
        if let Some(Content::Text(text)) = sent.parts.last_mut().map(|last| &mut last.content) {
            text.push_str(&self.text);
        }
        sent.parts.extend(self.parts.into_owned());
        sent.artifacts.extend(self.artifacts.into_owned());
        sent.metadata.extend(self.metadata);
    }
}

/// The text that `new` appends to the last part of `old`, or `None` if `new` doesn't just extend `old`.
fn continuation<'a>(old: &Output, new: &'a Output) -> Option<&'a str> {
    let keeps_keys = old.metadata.keys().all(|key| new.metadata.contains_key(key));
    if !keeps_keys || !new.artifacts.starts_with(&old.artifacts) {
        return None;
    }
    let Some((last, earlier)) = old.parts.split_last() else { return Some("") };
    let same_part = new.parts.get(earlier.len()).filter(|_| new.parts.starts_with(earlier))?;
    if last.is_plain_text() && same_part.is_plain_text() {
        same_part.as_text().strip_prefix(last.as_text())
    } else {
        (last == same_part).then_some("")
    }
}

impl Output {
    fn without_content(&self) -> Self {
        Self { as_message: self.as_message, ..Self::default() }
    }
}

impl Work {
    /// All that the agent has sent, however the task ended.
    fn sent(&self) -> &Output {
        self.partial_output.as_deref().unwrap_or(&self.output)
    }

    fn without_history(&self) -> Self {
        Self {
            method: self.method.clone(),
            skill: self.skill.clone(),
            running: self.running,
            holder: self.holder.clone(),
            route_is_unknown: self.route_is_unknown,
            principal: self.principal.clone(),
            depth: self.depth,
            child: self.child,
            requester: self.requester.clone(),
            sequence: self.sequence.clone(),
            traced: self.traced.clone(),
            owner: self.owner,
            entries: self.entries,
            turn: self.turn.clone(),
            wait: self.wait,
            approval: self.approval.clone(),
            scheduled: self.scheduled,
            usage: self.usage,
            allowances: self.allowances.clone(),
            journal: Journal::default(),
            messages: Vec::new(),
            steps: Vec::new(),
            agent_log: None,
            output: self.output.without_content(),
            partial_output: self.partial_output.as_ref().map(|output| output.without_content().into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed, TestRunner};

    use super::*;
    use crate::model::{Author, Level, State};
    use crate::testing::record;

    fn change(work: &mut Work, kind: u8, size: usize) {
        let text = "é".repeat(size);
        match kind {
            0 => work.messages.push(Arc::new(Message::new(Author::User, vec![Part::text(text)]))),
            1 => work.steps.push((size as u64, Step::Started)),
            2 => Arc::make_mut(work.agent_log.get_or_insert_default()).logs.push(Level::Info, &text),
            3 => work.output.parts.push(Part::text(text)),
            4 => work.output.parts.push(Part::new(Content::Url(text))),
            5 => work.output.artifacts.push(Artifact { name: text, parts: Vec::new() }),
            6 => drop(work.output.metadata.insert((size % 3).to_string(), Json::of(&text))),
            7 => work.output = Output { as_message: size.is_multiple_of(2), ..Output::default() },
            8 => (0..size / 20).for_each(|_| {
                Arc::make_mut(work.agent_log.get_or_insert_default()).statuses.push(Level::Info, "on")
            }),
            _ => {
                if let Some(Content::Text(last)) = work.output.parts.last_mut().map(|it| &mut it.content) {
                    last.push_str(&text);
                }
            }
        }
    }

    #[test]
    fn what_a_turn_writes_does_not_grow_with_the_turns_before_it() {
        let mut latest = TaskWrite::new(record("a", "me", State::Working, 1), None).record;
        let mut sizes = Vec::new();
        for _ in 0..200 {
            let mut next = Record::clone(&latest);
            for (kind, size) in [(0, 5000), (1, 1), (2, 75), (8, 20), (9, 50), (3, 50), (5, 50), (6, 50)] {
                change(&mut next.work, kind, size);
            }
            let write = TaskWrite::new(next, Some(latest));
            sizes.push(Json::of(&(write.head(), write.entry())).as_str().len());
            latest = write.record;
        }
        assert!(sizes[199] <= sizes[1] + 8, "{} bytes, and later {}", sizes[1], sizes[199]);
    }

    #[test]
    fn the_head_and_the_entries_give_back_the_record_after_every_write() {
        let changes = prop::collection::vec((0..11u8, 0..3000usize), 0..4);
        let writes = (prop::collection::vec(changes, 1..12), any::<bool>());
        let config = Config { rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..Config::default() };
        let tested = TestRunner::new(config).run(&writes, |(writes, fails)| {
            let mut next = record("a", "me", State::Working, 1);
            let mut previous = None;
            let mut entries = Vec::new();
            for (index, changes) in writes.iter().enumerate() {
                for (kind, size) in changes {
                    change(&mut next.work, *kind, *size);
                }
                if fails && index + 1 == writes.len() {
                    next.summary.state = State::Failed;
                    next.work.partial_output = Some(std::mem::take(&mut next.work.output).into());
                }
                let write = TaskWrite::new(next.clone(), previous);
                entries.extend(write.entry().map(|entry| Json::of(&entry)));
                let mut read: Work = Json::of(&write.head()).read().unwrap();
                prop_assert_eq!(read.entries as usize, entries.len());
                for entry in &entries {
                    entry.read::<Entry>().unwrap().apply_to(&mut read);
                }
                prop_assert_eq!(&read, &write.record.work);
                previous = Some(write.record);
            }
            Ok(())
        });
        tested.unwrap();
    }
}
