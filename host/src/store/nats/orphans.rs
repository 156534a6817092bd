//! Deletes the pieces that a crash or a lost race left behind: those of a body that no item lists, and
//! the entries of a task that no longer exists. It reads only their headers.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::time::timeout;

use super::link::OPERATION_TIMEOUT;
use super::pieces::OF;
use super::{Follower, Item, NatsStore, unavailable};
use crate::model::now_millis;
use crate::store::Result;

/// Pieces that are this old, in milliseconds, are no longer waiting for their item.
const MIN_AGE: u64 = 600_000;

/// Most sweeps look only at the pieces that are new. All are looked at this often, in milliseconds.
const FULL_SCAN_INTERVAL: u64 = 3_600_000;

#[derive(Default)]
pub struct OrphanScan {
    began_at: AtomicU64,
    position: AtomicU64,
}

impl OrphanScan {
    fn resume_from(&self, now: u64) -> u64 {
        if self.began_at.load(Relaxed) + FULL_SCAN_INTERVAL <= now {
            self.began_at.store(now, Relaxed);
            self.position.store(0, Relaxed);
        }
        self.position.load(Relaxed)
    }
}

impl NatsStore {
    pub(super) async fn delete_orphan_pieces(&self) -> Result<()> {
        let extent = self.pieces.extent().await?;
        let start = self.orphan_scan.resume_from(now_millis());
        if self.pieces.next_on(&self.link.subject('>'), start).await?.is_none() {
            return Ok(());
        }
        let mut follower = Follower::new(&self.pieces, start, true);
        while follower.position < extent.last {
            let mut pieces = timeout(OPERATION_TIMEOUT, follower.next()).await.map_err(unavailable)?;
            let read = pieces.len();
            pieces.retain(|piece| piece.time + MIN_AGE <= now_millis());
            let is_last = pieces.is_empty() || pieces.len() < read;
            let reached = pieces.last().map_or(0, |piece| piece.position);
            let (entries, bodies) =
                pieces.into_iter().partition(|it| self.pieces.task_of_entry(it).is_some());
            self.delete_orphan_entries(entries).await?;
            self.delete_orphan_bodies(bodies).await?;
            self.orphan_scan.position.fetch_max(reached, Relaxed);
            if is_last {
                break;
            }
        }
        Ok(())
    }

    async fn delete_orphan_entries(&self, pieces: Vec<Item>) -> Result<()> {
        let task_of = |piece: &Item| self.pieces.task_of_entry(piece);
        let existing = self.tasks.existing(pieces.iter().filter_map(task_of).collect()).await?;
        let orphans = pieces.iter().filter(|piece| task_of(piece).is_some_and(|id| !existing.contains(&id)));
        self.pieces.delete_all(orphans.map(|piece| piece.position).collect::<Vec<_>>()).await
    }

    async fn delete_orphan_bodies(&self, pieces: Vec<Item>) -> Result<()> {
        for run in pieces.chunk_by(|a, b| a.header(OF) == b.header(OF)) {
            let listed = self.pieces_of(run[0].header(OF).unwrap_or_default()).await?;
            let positions = run.iter().map(|piece| piece.position);
            self.pieces.delete_all(positions.filter(|it| !listed.contains(it)).collect::<Vec<_>>()).await?;
        }
        Ok(())
    }

    /// Those that the subject's current item lists. A message between nodes is not stored, and lists none.
    async fn pieces_of(&self, subject: &str) -> Result<Vec<u64>> {
        for (root, home) in [("task.", &self.tasks.records), ("state.", &self.state.values)] {
            if subject.starts_with(&self.link.subject(root)) {
                return Ok(home.current(subject).await?.1.pieces);
            }
        }
        Ok(Vec::new())
    }
}
