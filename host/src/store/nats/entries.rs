//! The entries of large tasks. Each is a line of JSON, in one or more pieces on its task's own subject.
//!
//! A piece counts only if the task's head leads to it, so a writer that loses its race leaves nothing
//! behind that a reader would take. The head lists the latest pieces, and the first of those lists the
//! ones before it, which keeps the head small however long the task goes on.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Item, NatsStream, unavailable};
use crate::model::{Entry, Json, TaskId, Work};
use crate::store::Result;

const SUBJECT: &str = "piece.entry.";
/// On a head or a piece: the positions of the pieces just before it.
const EARLIER: &str = "Skep-Entries";
const MAX_LISTED: usize = 32;
const READS_AT_ONCE: usize = 8;

impl Item {
    /// The positions of the last few pieces of its task's entries.
    pub fn latest_entries(&self) -> Vec<u64> {
        self.positions_in(EARLIER)
    }

    pub fn set_latest_entries(&mut self, positions: &[u64]) {
        self.set_positions(EARLIER, positions);
    }
}

impl NatsStream {
    /// Appends `entry` to those that end with the `latest` pieces. Gives what the next head must list.
    pub(super) async fn append_entry(
        self: &Arc<Self>,
        task: TaskId,
        latest: &[u64],
        entry: &Entry<'_>,
    ) -> Result<Vec<u64>> {
        let line = Bytes::from(Json::of(entry).into_string() + "\n");
        let mut latest = latest.to_vec();
        let mut appended = Vec::new();
        for chunk in line.chunks(self.link.piece_size()) {
            let mut piece = Item::new(self.entry_subject(task), line.slice_ref(chunk));
            if latest.len() == MAX_LISTED {
                piece.set_latest_entries(&std::mem::take(&mut latest));
            }
            match self.append(&piece).await {
                Ok(position) => {
                    latest.push(position);
                    appended.push(position);
                }
                Err(error) => {
                    // No head leads to half an entry, and the next try may need its room.
                    self.discard(appended);
                    return Err(error);
                }
            }
        }
        Ok(latest)
    }

    /// Adds the entries to their head. Says no if some have been deleted.
    pub(super) async fn read_entries(&self, mut latest: Vec<u64>, head: &mut Work) -> Result<bool> {
        let mut runs = Vec::new();
        while !latest.is_empty() {
            let reads = stream::iter(latest).map(|position| self.at(position)).buffered(READS_AT_ONCE);
            let run: Vec<_> = reads.try_collect().await?;
            let Some(run) = run.into_iter().collect::<Option<Vec<Item>>>() else { return Ok(false) };
            latest = run.first().map(Item::latest_entries).unwrap_or_default();
            runs.push(run);
        }
        let mut lines = Vec::new();
        for piece in runs.into_iter().rev().flatten() {
            lines.extend_from_slice(&piece.body);
        }
        for entry in serde_json::Deserializer::from_slice(&lines).into_iter::<Entry>() {
            let damaged = |error| unavailable(format_args!("an entry of a task is damaged: {error}"));
            entry.map_err(damaged)?.apply_to(head);
        }
        Ok(true)
    }

    pub(super) async fn delete_entries(&self, task: TaskId) -> Result<()> {
        let subject = self.entry_subject(task);
        let mut after = 0;
        while let Some(piece) = self.next_on(&subject, after).await? {
            after = piece.position;
            self.delete(after).await?;
        }
        Ok(())
    }

    /// The task whose entry a piece belongs to, if it is that kind of piece.
    pub(super) fn task_of_entry(&self, piece: &Item) -> Option<TaskId> {
        TaskId::parse(piece.subject.strip_prefix(&self.link.subject(SUBJECT))?)
    }

    fn entry_subject(&self, task: TaskId) -> String {
        self.link.subject(format_args!("{SUBJECT}{task}"))
    }
}
