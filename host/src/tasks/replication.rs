//! Copies a live task's log from its owner to a mirror: what the one sends, and how the other takes it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::live::{Entry, Live, Shared};
use crate::model::{Journal, Output, Part, Record, Report, State};

/// How long the owner holds a request while the log doesn't change.
pub const MAX_HOLD: Duration = Duration::from_secs(4);
const MAX_ENTRIES: usize = 4096;
const MAX_SIZE: usize = 256 << 10;

/// How far a mirror has read a task's log.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LogPosition {
    log: LogId,
    cursor: usize,
}

/// Tells one run of a task's log from another.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct LogId {
    /// The revision at which the task became live on its owner.
    revision: u32,
    restarts: u32,
}

#[derive(Serialize, Deserialize)]
pub struct LogUpdate {
    pub position: LogPosition,
    /// The output that the entries continue, if they are the first of a log.
    base: Option<Output>,
    entries: Vec<Logged>,
    /// Whether more entries are ready.
    pub has_more: bool,
    /// If it has changed, and no more entries are ready.
    record: Option<Arc<Record>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Logged {
    Started(u64),
    Report(Report),
    Asked(Arc<Record>),
}

impl Live {
    /// Waits a while for a change, for a mirror that has the record of `revision`, with that many `messages`.
    pub async fn log_update(
        &self,
        revision: u32,
        messages: usize,
        position: Option<LogPosition>,
    ) -> Option<LogUpdate> {
        let changed = async {
            loop {
                let logged = self.logged.notified();
                {
                    let shared = self.lock();
                    if shared.closed || position != Some(shared.end()) || shared.record.revision > revision {
                        return;
                    }
                }
                logged.await;
            }
        };
        let _ = tokio::time::timeout(MAX_HOLD, changed).await;
        let shared = self.lock();
        (!shared.closed || shared.record.summary.state.is_final())
            .then(|| shared.log_update(revision, messages, position))
    }

    /// The record, once it has that revision or can't be expected to.
    pub async fn reaching(&self, revision: u32) -> Arc<Record> {
        let reached =
            self.until(|shared| (shared.closed || shared.record.revision >= revision).then_some(()));
        let _ = tokio::time::timeout(Duration::from_secs(1), reached).await;
        self.record()
    }
}

impl Shared {
    fn end(&self) -> LogPosition {
        LogPosition {
            log: LogId { revision: self.base.revision, restarts: self.restarts },
            cursor: self.log.len(),
        }
    }

    fn log_update(&self, revision: u32, messages: usize, position: Option<LogPosition>) -> LogUpdate {
        let end = self.end();
        // A record holds all the output up to its last question.
        let is_known =
            |entry: &Entry| matches!(entry, Entry::Asked(asked) if asked.work.messages.len() <= messages);
        let resumed = position.filter(|it| it.log == end.log).map(|it| it.cursor.min(end.cursor));
        let known = resumed.or_else(|| self.log.iter().rposition(is_known).map(|asked| asked + 1));
        let base = known.is_none().then(|| self.base.work.output.clone());
        let mut cursor = known.unwrap_or(0);
        let mut entries = Vec::new();
        let mut size = 0;
        while let Some(entry) =
            self.log.get(cursor).filter(|_| entries.len() < MAX_ENTRIES && size < MAX_SIZE)
        {
            cursor += 1;
            let entry = match entry {
                Entry::Started(time) => Logged::Started(*time),
                Entry::Asked(asked) if asked.revision < self.record.revision => Logged::Asked(asked.clone()),
                Entry::Status(note) => Logged::Report(Report::Status(note.to_string())),
                Entry::Artifact(index) => {
                    Logged::Report(Report::Artifact(self.output.artifacts[*index].clone()))
                }
                Entry::Chunk(part, range) => Logged::Report(Report::Chunk(match &self.output.parts[*part] {
                    part if part.is_plain_text() => Part::text(&part.as_text()[range.clone()]),
                    part => part.clone(),
                })),
                // The base and the record tell of these.
                Entry::Restarted(_) | Entry::Asked(_) | Entry::Ended => continue,
            };
            size += if let Logged::Report(report) = &entry { report.size() } else { 0 };
            entries.push(entry);
        }
        let has_more = cursor < end.cursor;
        let record = (!has_more && self.record.revision > revision).then(|| self.record_for_mirror());
        LogUpdate { position: LogPosition { cursor, ..end }, base, entries, has_more, record }
    }

    /// A mirror has no use for the journal, which would be sent anew with each entry.
    fn record_for_mirror(&self) -> Arc<Record> {
        if self.record.work.journal.is_empty() {
            return self.record.clone();
        }
        let mut record = Record::clone(&self.record);
        record.work.journal = Journal::default();
        record.into()
    }

    /// `position` is how far the mirror had come before it.
    pub fn apply_update(&mut self, update: LogUpdate, position: Option<LogPosition>) {
        if position.is_none_or(|position| position.log != update.position.log) {
            self.restart_unless_at(update.base.unwrap_or_else(|| self.record.work.output.clone()));
        }
        for entry in update.entries {
            match entry {
                Logged::Started(time) => self.log.push(Entry::Started(time)),
                Logged::Report(report) => self.append(report),
                Logged::Asked(asked) if asked.work.messages.len() > self.record.work.messages.len() => {
                    self.note_settled(asked.clone());
                    self.log.push(Entry::Asked(asked));
                }
                Logged::Asked(_) => {}
            }
        }
        if let Some(record) = update.record {
            self.apply_record(record);
        }
    }

    /// Shows a later record of a mirrored task, with any output that it has and the mirror missed.
    pub fn apply_record(&mut self, record: Arc<Record>) {
        if record.revision <= self.record.revision {
            return;
        }
        let state = record.summary.state;
        let is_same_question = record.work.messages.len() == self.record.work.messages.len();
        if !state.is_settled() || (state == self.record.summary.state && is_same_question) {
            self.record = record;
            return;
        }
        if record.summary.failure.is_none() && state != State::Cancelled {
            self.append_missing(&record.work.output, state.is_final());
        }
        self.publish(record);
    }

    fn restart_unless_at(&mut self, output: Output) {
        if (&self.output.parts, &self.output.artifacts) != (&output.parts, &output.artifacts) {
            let mut record = Record::clone(&self.record);
            record.work.output = output;
            self.begin_again(record.into());
        }
    }

    /// Appends what `all` has and the mirror missed. At the task's end, whole parts are left to come
    /// with that.
    fn append_missing(&mut self, all: &Output, is_end: bool) {
        let rest = match self.output.parts.split_last() {
            None => Some(""),
            Some((last, earlier)) => {
                all.parts.get(earlier.len()).filter(|_| all.parts.starts_with(earlier)).and_then(|whole| {
                    let is_text = whole.is_plain_text() && last.is_plain_text();
                    whole.as_text().strip_prefix(last.as_text()).filter(|_| is_text || whole == last)
                })
            }
        };
        let Some(rest) = rest.filter(|_| all.artifacts.starts_with(&self.output.artifacts)) else {
            // The turn ran again, and sent something else.
            return self.restart_unless_at(all.clone());
        };
        let parts = all.parts[self.output.parts.len()..].iter().filter(|_| !is_end).cloned();
        let chunks =
            Some(Part::text(rest)).filter(|_| !rest.is_empty()).into_iter().chain(parts).map(Report::Chunk);
        let artifacts = all.artifacts[self.output.artifacts.len()..].iter().cloned().map(Report::Artifact);
        let missing: Vec<_> = chunks.chain(artifacts).collect();
        for report in missing {
            self.append(report);
        }
    }
}
