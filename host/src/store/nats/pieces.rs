//! Bodies that are larger than a NATS message. The pieces are stored first, and the item lists
//! their positions, so a reader never finds half of one.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Item, NatsStream, Version, unavailable};
use crate::store::Result;

const PIECES: &str = "Skep-Pieces";
/// On each piece, the subject of its item.
pub(super) const OF: &str = "Skep-Of";
const AT_ONCE: usize = 4;

impl Item {
    /// About what it takes in its stream, for an item that was read without its body.
    pub fn stored_size(&self) -> usize {
        let body: usize = self.header("Nats-Msg-Size").and_then(|size| size.parse().ok()).unwrap_or(0);
        let headers = self.headers.iter().flat_map(|(name, values)| {
            values.iter().map(move |value| AsRef::<str>::as_ref(name).len() + value.as_str().len() + 4)
        });
        body + self.subject.len() + headers.sum::<usize>()
    }

    /// None, unless its body is elsewhere.
    pub fn pieces(&self) -> Vec<u64> {
        self.positions_in(PIECES)
    }
}

impl NatsStream {
    /// Moves a body that is too large for one message into this stream, on `subject`.
    pub async fn chunk(&self, item: Item, subject: &str) -> Result<Item> {
        self.chunk_above(self.link.piece_size(), item, subject).await
    }

    pub(super) async fn chunk_above(&self, limit: usize, mut item: Item, subject: &str) -> Result<Item> {
        let size = self.link.piece_size();
        if item.body.len() <= limit {
            return Ok(item);
        }
        let body = std::mem::take(&mut item.body);
        let subject = self.link.subject(subject);
        let put = |start: usize| {
            let mut piece = Item::new(subject.clone(), body.slice(start..body.len().min(start + size)));
            piece.headers.insert(OF, item.subject.as_str());
            async move { self.append(&piece).await }
        };
        let positions: Vec<_> =
            stream::iter((0..body.len()).step_by(size)).map(put).buffered(AT_ONCE).try_collect().await?;
        item.set_positions(PIECES, &positions);
        Ok(item)
    }

    /// The item with its body, or `None` if pieces of that have been deleted.
    pub async fn reassemble(&self, mut item: Item) -> Result<Option<Item>> {
        let pieces = stream::iter(item.pieces()).map(|position| self.at(position)).buffered(AT_ONCE);
        let mut pieces = std::pin::pin!(pieces);
        let mut body = Vec::new();
        while let Some(piece) = pieces.try_next().await? {
            let Some(piece) = piece else { return Ok(None) };
            body.extend_from_slice(&piece.body);
        }
        if !body.is_empty() {
            item.body = Bytes::from(body);
        }
        Ok(Some(item))
    }

    /// The current item of a subject in `home`, with its body from this stream.
    pub(super) async fn current_reassembled(
        &self,
        home: &NatsStream,
        subject: &str,
    ) -> Result<(Option<Item>, Version)> {
        let mut broken = 0;
        loop {
            let (item, version) = home.current(subject).await?;
            let Some(item) = item else { return Ok((None, version)) };
            // Its pieces go when another item takes its place.
            if std::mem::replace(&mut broken, item.position) == item.position {
                return Err(unavailable(format_args!("pieces of the message on {subject} are missing")));
            }
            if let Some(item) = self.reassemble(item).await? {
                return Ok((Some(item), version));
            }
        }
    }

    /// Deletes pieces in the background. The sweep finds any that this misses.
    pub fn discard(self: &Arc<Self>, pieces: Vec<u64>) {
        if !pieces.is_empty() {
            let stream = self.clone();
            tokio::spawn(async move { stream.delete_all(pieces).await });
        }
    }
}
