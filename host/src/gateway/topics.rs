//! Publishing and subscribing, as each caller may.

use tokio::sync::Mutex;
use tokio::task::unconstrained;

use super::Gateway;
use crate::access::{Guard, check_publishes, check_subscribes};
use crate::bus::Reader;
use crate::error::{Error, Result};
use crate::large::lane;
use crate::model::topic::{Filter, Filters, Start};
use crate::model::{Caller, Event, Published, Scan};

const MAX_FILTERS: usize = 64;

/// A caller's reading of some topics, which ends when it may no longer read them.
pub struct Subscription {
    reader: Reader,
    filters: Filters,
    guard: Guard,
    /// A scan that has been read but not yet returned. It is kept here so that `next` is cancel-safe.
    read: Option<Scan>,
}

impl Subscription {
    /// The last offset that it has passed.
    pub fn position(&self) -> u64 {
        self.reader.position()
    }

    /// As [`Reader::next`].
    pub async fn next(&mut self) -> Result<Scan> {
        let may_read = |caller: &Caller| check_subscribes(caller, &self.filters);
        let scan = match &mut self.read {
            Some(scan) => scan,
            unread => unread.insert(self.guard.allowing(may_read, self.reader.next()).await??),
        };
        // Its events are about to be encoded.
        lane::enter_for(scan.size()).await;
        Ok(self.read.take().unwrap_or_default())
    }
}

impl Gateway {
    /// Publishes to the event's `subject`. Returns its offset, once it is stored. Events that share
    /// a `queue` are stored in the order in which their calls were first polled.
    pub async fn publish(&self, caller: &Caller, event: Event, queue: &Mutex<()>) -> Result<u64> {
        let publisher = caller.principal().without_key_fingerprint();
        let published = Published::new(event.within(caller.trace.as_ref()), 0).by(Some(publisher));
        check_publishes(caller, &published.topic)?;
        // Tokio's budget would otherwise send this call to the back before it has joined the queue.
        let turn = unconstrained(queue.lock()).await;
        let receipt = self.services.publisher.enqueue(published).await?;
        drop(turn);
        Ok(receipt.await?)
    }

    /// Refuses a topic that the caller may not publish to.
    pub fn check_publishes(&self, caller: &Caller, topic: &str) -> Result<()> {
        check_publishes(caller, topic)
    }

    pub async fn subscribe(
        &self,
        caller: &Caller,
        filters: Vec<String>,
        start: Start,
    ) -> Result<Subscription> {
        if !(1..=MAX_FILTERS).contains(&filters.len()) {
            return Err(Error::Invalid(format!(
                "give 1 to {MAX_FILTERS} topic filters, like topic=market.* or, for `market.>`, topic=market.%3E"
            )));
        }
        let filters: Vec<_> =
            filters.into_iter().map(Filter::try_from).collect::<Result<_, _>>().map_err(Error::Invalid)?;
        check_subscribes(caller, &filters)?;
        let filters = Filters::from(filters);
        let reader = Reader::open(&self.bus, filters.clone(), start).await?;
        if filters.iter().any(Filter::matches_task_topics) {
            self.services.coordinator.notify_changed();
        }
        Ok(Subscription { reader, filters, guard: self.services.permissions.guard(caller), read: None })
    }
}
