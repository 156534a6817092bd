//! Topics: one log that publishers append to, and that each subscriber reads at its own pace.

mod local;
mod nats;
mod publisher;
mod reader;
mod tail;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

pub use local::LocalBus;
pub use nats::{NatsBus, event_of, item_of};
pub use publisher::Publisher;
pub use reader::{Feed, Reader};

use crate::error::StoreError;
use crate::model::topic::Filters;
use crate::model::{Published, Scan};
use crate::store::Result;

/// The most publishes in one write, and also the capacity of the writer's queue.
const MAX_BATCH: usize = 1024;

/// Gives the event's offset, once it is stored.
pub type Receipt = BoxFuture<'static, std::result::Result<u64, StoreError>>;

#[async_trait]
pub trait Bus: Send + Sync {
    /// Returns once the event's position in the order is fixed. Its cost doesn't depend on the readers.
    async fn publish(&self, event: Published) -> Result<Receipt> {
        self.publish_all(vec![event]).await?.pop().ok_or_else(closed)
    }

    /// The events are stored in their order. A local bus writes them together, but on NATS some may fail
    /// alone, and other nodes' events may come between them.
    async fn publish_all(&self, events: Vec<Published>) -> Result<Vec<Receipt>>;

    /// The log's first offset ever, which is above every offset of any log before it.
    fn origin(&self) -> u64;

    /// The event at `offset`, if it is still kept.
    async fn event(&self, offset: u64) -> Result<Option<Arc<Published>>>;

    /// From the oldest event that is kept up to the next to be published.
    async fn kept(&self) -> Result<Range<u64>>;

    /// Waits until the log has gone past `after`. Now and then the scan has no events, so that a
    /// reader of a quiet topic still advances its offset. Cancel-safe.
    async fn read(&self, after: u64, filters: &Filters) -> Result<Scan>;

    /// Deletes what retention no longer covers at `now`.
    async fn sweep(&self, now: u64) -> Result<()>;

    /// Live events, which are not stored and reach only the current listeners.
    fn feed(&self) -> &Arc<Feed>;
}

type Append = (Published, oneshot::Sender<Result<u64>>);

fn closed() -> StoreError {
    StoreError::Unavailable("the bus has stopped".into())
}

async fn enqueue(appends: &mpsc::Sender<Vec<Append>>, events: Vec<Published>) -> Result<Vec<Receipt>> {
    let with_receipt = |event| {
        let (reply, stored) = oneshot::channel();
        let receipt: Receipt = Box::pin(async move { stored.await.map_err(|_| closed())? });
        ((event, reply), receipt)
    };
    let (batch, receipts) = events.into_iter().map(with_receipt).unzip();
    appends.send(batch).await.map_err(|_| closed())?;
    Ok(receipts)
}
