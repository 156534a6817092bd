//! Bodies that are larger than a NATS message. The pieces are stored first, and the item lists
//! their positions, so a reader never finds half of one.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::OptionFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::timeout;

use super::link::PATIENCE;
use super::{Cursor, Item, Shelf, Version, unavailable};
use crate::model::now_millis;
use crate::store::Result;

const PIECES: &str = "Skep-Pieces";
/// On each piece, the subject of its item.
const OF: &str = "Skep-Of";
const AT_ONCE: usize = 4;
/// Pieces that are this old, in milliseconds, are no longer waiting for their item.
const SETTLED: u64 = 600_000;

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
        self.header(PIECES).into_iter().flat_map(|list| list.split(',')).flat_map(str::parse).collect()
    }
}

impl Shelf {
    /// Moves a body that is too large for one message onto this shelf, on `subject`.
    pub async fn slim(&self, item: Item, subject: &str) -> Result<Item> {
        self.slim_to(self.link.piece_size(), item, subject).await
    }

    pub(super) async fn slim_to(&self, limit: usize, mut item: Item, subject: &str) -> Result<Item> {
        let size = self.link.piece_size();
        if item.body.len() <= limit {
            return Ok(item);
        }
        let (body, subject) = (std::mem::take(&mut item.body), self.link.subject(subject));
        let put = |start: usize| {
            let mut piece = Item::new(subject.clone(), body.slice(start..body.len().min(start + size)));
            piece.headers.insert(OF, item.subject.as_str());
            async move { self.append(&piece).await.map(|position| position.to_string()) }
        };
        let positions: Vec<_> =
            stream::iter((0..body.len()).step_by(size)).map(put).buffered(AT_ONCE).try_collect().await?;
        item.headers.insert(PIECES, positions.join(","));
        Ok(item)
    }

    /// The item with its body, or `None` if pieces of that have been deleted.
    pub async fn whole(&self, mut item: Item) -> Result<Option<Item>> {
        let pieces = stream::iter(item.pieces()).map(|position| self.at(position)).buffered(AT_ONCE);
        let (mut pieces, mut body) = (std::pin::pin!(pieces), Vec::new());
        while let Some(piece) = pieces.try_next().await? {
            let Some(piece) = piece else { return Ok(None) };
            body.extend_from_slice(&piece.body);
        }
        if !body.is_empty() {
            item.body = Bytes::from(body);
        }
        Ok(Some(item))
    }

    /// The current item of a subject on `home`, with its body from this shelf.
    pub(super) async fn current_whole(&self, home: &Shelf, subject: &str) -> Result<(Option<Item>, Version)> {
        let mut broken = 0;
        loop {
            let (item, version) = home.current(subject).await?;
            let Some(item) = item else { return Ok((None, version)) };
            // Its pieces go when another item takes its place.
            if std::mem::replace(&mut broken, item.position) == item.position {
                return Err(unavailable(format_args!("pieces of the message on {subject} are missing")));
            }
            if let Some(item) = self.whole(item).await? {
                return Ok((Some(item), version));
            }
        }
    }

    /// Deletes pieces in the background. The sweep finds any that this misses.
    pub fn discard(self: &Arc<Self>, pieces: Vec<u64>) {
        if !pieces.is_empty() {
            let shelf = self.clone();
            tokio::spawn(async move { shelf.delete_all(pieces).await });
        }
    }

    /// Deletes the pieces that no item lists. It reads only their headers.
    pub(super) async fn sweep_pieces<'a>(
        self: &Arc<Self>,
        home_of: impl Fn(&str) -> Option<&'a Shelf>,
    ) -> Result<()> {
        let (extent, mut cursor) = (self.extent().await?, Cursor::new(self, 0, true));
        let mut listed = (String::new(), Vec::new());
        while extent.count > 0 && cursor.position < extent.last {
            let pieces = timeout(PATIENCE, cursor.next()).await.map_err(unavailable)?;
            if pieces.is_empty() {
                break;
            }
            for piece in pieces {
                let subject = piece.header(OF).unwrap_or_default();
                if piece.time + SETTLED > now_millis() {
                    return Ok(());
                } else if listed.0 != subject {
                    let current =
                        OptionFuture::from(home_of(subject).map(|home| home.current(subject))).await;
                    listed = (
                        subject.into(),
                        current.transpose()?.map(|(_, version)| version.pieces).unwrap_or_default(),
                    );
                }
                if !listed.1.contains(&piece.position) {
                    self.delete(piece.position).await?;
                }
            }
        }
        Ok(())
    }
}
