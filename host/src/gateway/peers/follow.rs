//! Copies a live task's log from its owner to a mirror: what the one sends, and how the other takes it.

use std::sync::Arc;
use std::time::Duration;

use crate::cluster::{Logged, News, Place};
use crate::gateway::live::{Entry, Live, Shared};
use crate::model::{Output, Part, Record, Report};

/// How long the owner holds a request that it has no news for.
pub const HOLD: Duration = Duration::from_secs(4);
const MAX_ENTRIES: usize = 4096;
const MAX_SIZE: usize = 256 << 10;

impl Live {
    /// For a follower that has the record of `revision`, with that many `messages`.
    pub(super) async fn news(&self, revision: u32, messages: usize, place: Option<Place>) -> Option<News> {
        let stirred = async {
            loop {
                let logged = self.logged.notified();
                {
                    let shared = self.lock();
                    if shared.closed || place != Some(shared.end()) || shared.record.revision > revision {
                        return;
                    }
                }
                logged.await;
            }
        };
        let _ = tokio::time::timeout(HOLD, stirred).await;
        let shared = self.lock();
        (!shared.closed || shared.record.summary.state.is_final())
            .then(|| shared.news(revision, messages, place))
    }

    /// The record, once it has that revision or can't be expected to.
    pub(super) async fn reaching(&self, revision: u32) -> Arc<Record> {
        let reached =
            self.until(|shared| (shared.closed || shared.record.revision >= revision).then_some(()));
        let _ = tokio::time::timeout(Duration::from_secs(1), reached).await;
        self.record()
    }
}

impl Shared {
    fn end(&self) -> Place {
        Place { log: (self.base.revision, self.restarts), cursor: self.log.len() }
    }

    fn news(&self, revision: u32, messages: usize, place: Option<Place>) -> News {
        let (end, mut base) = (self.end(), None);
        // A record holds all the output up to its last question.
        let is_known =
            |entry: &Entry| matches!(entry, Entry::Asked(asked) if asked.work.messages.len() <= messages);
        let mut cursor = match (place.filter(|place| place.log == end.log), self.log.iter()) {
            (Some(place), _) => place.cursor.min(end.cursor),
            (None, mut log) => log.rposition(is_known).map(|asked| asked + 1).unwrap_or_else(|| {
                base = Some(self.base.work.output.clone());
                0
            }),
        };
        let (mut entries, mut size) = (Vec::new(), 0);
        while let Some(entry) =
            self.log.get(cursor).filter(|_| entries.len() < MAX_ENTRIES && size < MAX_SIZE)
        {
            cursor += 1;
            let entry = match entry {
                Entry::Started(time) => Logged::Started(*time),
                Entry::Asked(asked) if asked.revision < self.record.revision => Logged::Asked(asked.clone()),
                Entry::Status(note) => Logged::Report(Report::Status(note.to_string())),
                Entry::Artifact(place) => {
                    Logged::Report(Report::Artifact(self.output.artifacts[*place].clone()))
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
        let is_cut = cursor < end.cursor;
        let record = (!is_cut && self.record.revision > revision).then(|| self.record.clone());
        News { place: Place { cursor, ..end }, base, entries, is_cut, record }
    }

    /// `is_new_log` if the news doesn't go on from the last.
    pub(super) fn take_news(&mut self, news: News, is_new_log: bool) {
        if is_new_log {
            self.restart_unless_at(news.base.unwrap_or_else(|| self.record.work.output.clone()));
        }
        for entry in news.entries {
            match entry {
                Logged::Started(time) => self.log.push(Entry::Started(time)),
                Logged::Report(report) => self.append(report),
                Logged::Asked(asked) if asked.work.messages.len() > self.record.work.messages.len() => {
                    self.settled = (self.settled.0 + 1, Some(asked.clone()));
                    self.log.push(Entry::Asked(asked));
                }
                Logged::Asked(_) => {}
            }
        }
        news.record.into_iter().for_each(|record| self.take_record(record));
    }

    /// Shows a later record of a mirrored task, with any output that it has and the mirror missed.
    pub(super) fn take_record(&mut self, record: Arc<Record>) {
        if record.revision <= self.record.revision {
            return;
        }
        let (state, is_same_question) =
            (record.summary.state, record.work.messages.len() == self.record.work.messages.len());
        if !state.is_settled() || (state == self.record.summary.state && is_same_question) {
            return self.record = record;
        }
        if record.summary.failure.is_none() && state != crate::model::State::Cancelled {
            self.make_up(&record.work.output, state.is_final());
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

    /// Whole parts that are missing at the end are left to come with it.
    fn make_up(&mut self, all: &Output, is_end: bool) {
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
        chunks.chain(artifacts).collect::<Vec<_>>().into_iter().for_each(|report| self.append(report));
    }
}
