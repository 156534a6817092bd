//! Puts events on the bus, once every subscriber is ready for them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::watch;

use super::{Bus, Reader, Receipt};
use crate::error::{Error, Result};
use crate::metrics::Metrics;
use crate::model::{Event, Published, Record, topic};

const SUBSCRIBERS_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Publisher {
    bus: Arc<dyn Bus>,
    /// Counts the changes to the agents and the settings, which say who subscribes.
    version: watch::Receiver<u64>,
    /// The version up to which every subscriber has a stored offset.
    subscribed: watch::Sender<u64>,
    metrics: Option<Arc<Metrics>>,
}

impl Publisher {
    /// It waits for no subscriber until [`Self::set_subscribed`] is called.
    pub fn new(bus: Arc<dyn Bus>, version: watch::Receiver<u64>, metrics: Option<Arc<Metrics>>) -> Arc<Self> {
        Arc::new(Self { bus, version, subscribed: watch::Sender::new(u64::MAX), metrics })
    }

    /// Says that every subscriber of this version has a stored offset.
    pub fn set_subscribed(&self, version: u64) {
        self.subscribed.send_replace(version);
    }

    /// Returns the event's offset, once it is stored.
    pub async fn publish(&self, published: Published) -> Result<u64> {
        let receipt = self.enqueue(published).await?;
        Ok(receipt.await?)
    }

    /// Returns once the event's position in the order is fixed.
    pub async fn enqueue(&self, published: Published) -> Result<Receipt> {
        self.until_subscribed().await?;
        let receipt = self.bus.publish(published.stamped()).await?;
        self.count(1);
        Ok(receipt)
    }

    /// Stores the events in their order, and returns their offsets.
    pub async fn publish_all(&self, events: Vec<Published>) -> Result<Vec<u64>> {
        self.until_subscribed().await?;
        let receipts = self.bus.publish_all(events.into_iter().map(Published::stamped).collect()).await?;
        self.count(receipts.len());
        // Every receipt is awaited, so that nothing is still on its way when this fails.
        Ok(join_all(receipts).await.into_iter().collect::<Result<_, _>>()?)
    }

    fn count(&self, events: usize) {
        if let Some(metrics) = &self.metrics {
            metrics.events.inc_by(events as u64);
        }
    }

    /// A new subscriber starts from now, so one that is still loading would miss an event.
    async fn until_subscribed(&self) -> Result<()> {
        let version = self.version.borrow().max(1);
        if *self.subscribed.borrow() < version {
            let mut subscribed = self.subscribed.subscribe();
            let caught_up = subscribed.wait_for(|up_to| *up_to >= version);
            if tokio::time::timeout(SUBSCRIBERS_TIMEOUT, caught_up).await.is_err() {
                return Err(Error::Busy("the agents are still loading".into()));
            }
        }
        Ok(())
    }

    /// The offset of the latest event.
    pub async fn last_offset(&self) -> Result<u64> {
        Ok(self.bus.kept().await?.end - 1)
    }

    /// Whether an event with this id has been published on `topic` since the offset `after`.
    pub async fn has_event(&self, topic: &str, id: &str, after: u64) -> Result<bool> {
        let last = self.last_offset().await?;
        let filter = topic::Filter::try_from(topic.to_owned()).map_err(Error::Invalid)?;
        let mut reader = Reader::open(&self.bus, [filter].into(), topic::Start::After(after)).await?;
        while reader.position() < last {
            if reader.next().await?.events.iter().any(|it| it.event.get("id").as_deref() == Some(id)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether anyone would hear [`Self::announce`].
    pub fn has_audience(&self) -> bool {
        self.bus.feed().has_audience()
    }

    /// Shows a task's request or response to whoever listens on `skep.tasks.AGENT`. It is not stored.
    pub fn announce(&self, record: &Record, event: fn(&Record) -> Event) {
        self.bus.feed().send(|| {
            let topic = format!("{}{}", topic::TASKS, record.summary.agent);
            let published = Published::new(event(record).with("subject", topic), record.work.depth + 1);
            published.by(Some(record.principal())).stamped()
        });
    }
}
