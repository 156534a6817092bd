//! Keeps one publisher from pushing out the events of the others.
//!
//! A full stream loses its oldest messages, whoever sent them. So before it is full, each node deletes
//! the oldest of the publisher that has the most. All nodes pick the same ones, and deleting is idempotent.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::event_of;
use crate::model::Holdings;
use crate::store::Result;
use crate::store::nats::{Follower, Item, NatsStream};

pub struct Shares {
    stream: Arc<NatsStream>,
    /// Trimming begins at this many bytes. The space above it holds the events that arrive meanwhile.
    high_water: usize,
    /// The positions of each publisher's messages. Locked while some are being deleted.
    positions: Mutex<Holdings<u64>>,
}

impl Shares {
    pub fn new(stream: Arc<NatsStream>, max_size: usize) -> Self {
        Self { stream, high_water: max_size / 4 * 3, positions: Mutex::default() }
    }

    /// Writers wait here, so that they can't outrun the deleting.
    pub async fn until_trimmed(&self) {
        drop(self.positions.lock().await);
    }

    /// Runs until it is dropped.
    pub async fn run_trimmer(&self) {
        let mut follower = Follower::new(&self.stream, 0, true);
        loop {
            let items = follower.next().await;
            let is_quiet = items.is_empty();
            let mut positions = self.positions.lock().await;
            for item in items {
                self.record(&mut positions, item);
            }
            if !is_quiet
                && positions.sizes().total() > self.high_water
                && let Err(error) = self.trim(&mut positions).await
            {
                tracing::debug!("can't trim the events: {error}");
            }
        }
    }

    fn record(&self, positions: &mut Holdings<u64>, item: Item) {
        let position = item.position;
        let pieces = item.pieces();
        let size = item.stored_size();
        // A piece has no publisher of its own. It is counted with its event.
        let Ok(published) = event_of(item) else { return };
        let owner = published.owner();
        for piece in pieces {
            positions.push(&owner, piece, self.stream.link.piece_size());
        }
        positions.push(&owner, position, size);
    }

    async fn trim(&self, positions: &mut Holdings<u64>) -> Result<()> {
        let first = self.stream.extent().await?.first;
        let owners: Vec<_> = positions.sizes().largest_first().cloned().collect();
        for owner in &owners {
            while positions.pop_if(owner, |position| *position < first).is_some() {}
        }

        let mut to_delete = Vec::new();
        while positions.sizes().total() > self.high_water {
            let largest = positions.sizes().largest_first().next().cloned().unwrap_or_default();
            // With one publisher, NATS drops the right ones by itself.
            if positions.sizes().of(&largest) == positions.sizes().total() {
                break;
            }
            to_delete.extend(positions.pop_if(&largest, |_| true));
        }
        self.stream.delete_all(to_delete).await
    }
}
