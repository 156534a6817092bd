//! Keeps one publisher from pushing out the events of the others.
//!
//! A full stream loses its oldest messages, whoever sent them. So before it is full, each node deletes
//! the oldest of the publisher that has the most. They all choose the same, and a repeat does no harm.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::event_of;
use crate::model::Holdings;
use crate::store::Result;
use crate::store::nats::{Cursor, Item, Shelf};

pub struct Shares {
    shelf: Arc<Shelf>,
    /// Deleting begins at this many bytes. The rest of the stream takes what comes meanwhile.
    high_water: usize,
    /// The positions of each publisher's messages. Locked while some are being deleted.
    positions: Mutex<Holdings<u64>>,
}

impl Shares {
    pub fn new(shelf: Arc<Shelf>, max_size: usize) -> Self {
        Self { shelf, high_water: max_size / 4 * 3, positions: Mutex::default() }
    }

    /// Writers wait here, so that they can't outrun the deleting.
    pub async fn until_trimmed(&self) {
        drop(self.positions.lock().await);
    }

    /// Runs until it is dropped.
    pub async fn keep_fair(&self) {
        let mut cursor = Cursor::new(&self.shelf, 0, true);
        loop {
            let items = cursor.next().await;
            let is_quiet = items.is_empty();
            let mut positions = self.positions.lock().await;
            for item in items {
                self.note(&mut positions, item);
            }
            if !is_quiet
                && positions.sizes().total() > self.high_water
                && let Err(error) = self.trim(&mut positions).await
            {
                tracing::debug!("can't trim the events: {error}");
            }
        }
    }

    fn note(&self, positions: &mut Holdings<u64>, item: Item) {
        let (position, pieces, size) = (item.position, item.pieces(), item.stored_size());
        // A piece has no publisher of its own. It is counted with its event.
        let Ok(published) = event_of(item) else { return };
        let owner = published.owner();
        for piece in pieces {
            positions.push(&owner, piece, self.shelf.link.piece_size());
        }
        positions.push(&owner, position, size);
    }

    async fn trim(&self, positions: &mut Holdings<u64>) -> Result<()> {
        let first = self.shelf.extent().await?.first;
        let owners: Vec<_> = positions.sizes().largest_first().cloned().collect();
        for owner in &owners {
            while positions.pop_if(owner, |position| *position < first).is_some() {}
        }

        let mut unwanted = Vec::new();
        while positions.sizes().total() > self.high_water {
            let largest = positions.sizes().largest_first().next().cloned().unwrap_or_default();
            // With one publisher, NATS drops the right ones by itself.
            if positions.sizes().of(&largest) == positions.sizes().total() {
                break;
            }
            unwanted.extend(positions.pop_if(&largest, |_| true));
        }
        self.shelf.delete_all(unwanted).await
    }
}
