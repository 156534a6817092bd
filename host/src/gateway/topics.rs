//! Publishing and subscribing, as each caller may.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::unconstrained;

use super::permissions::Guard;
use super::{Error, Gateway, Result};
use crate::bus::{Filters, Reader, Receipt, Scan, Start};
use crate::model::text::quoted;
use crate::model::topic::{self, Filter};
use crate::model::{Caller, Event, Published, Record};

const MAX_FILTERS: usize = 64;
const SUBSCRIBERS_WAIT: Duration = Duration::from_secs(120);

pub fn check_publishes(caller: &Caller, topic: &str) -> Result<()> {
    topic::check(topic).map_err(Error::Invalid)?;
    if caller.may_publish(topic) {
        return Ok(());
    }
    let why = match topic.starts_with(topic::SYSTEM) {
        true => "topics under `skep.` are the gateway's own",
        false => "that takes a matching filter under `publish` in its permissions",
    };
    Err(Error::Forbidden(format!("{} may not publish to {}; {why}", caller.id, quoted(topic))))
}

fn check_subscribes(caller: &Caller, filters: &[Filter]) -> Result<()> {
    let Some(filter) = filters.iter().find(|filter| !caller.may_subscribe(filter)) else { return Ok(()) };
    let needed =
        if filter.is_system() { "the role `admin`" } else { "a filter under `subscribe` that covers it" };
    Err(Error::Forbidden(format!("{} may not subscribe to {filter}; that takes {needed}", caller.id)))
}

/// A caller's reading of some topics, which ends when it may no longer read them.
pub struct Subscription {
    reader: Reader,
    filters: Filters,
    guard: Guard,
}

impl Subscription {
    /// The last offset that it has passed.
    pub fn position(&self) -> u64 {
        self.reader.position()
    }

    /// As [`Reader::next`].
    pub async fn next(&mut self) -> Result<Scan> {
        Ok(self
            .guard
            .allowing(|caller| check_subscribes(caller, &self.filters), self.reader.next())
            .await??)
    }
}

impl Gateway {
    /// Publishes to the event's `subject`. Returns its offset, once it is stored. Events that share
    /// a `line` are stored in the order in which their calls were first polled.
    pub async fn publish(&self, caller: &Caller, event: Event, line: &Mutex<()>) -> Result<u64> {
        let publisher = caller.principal().whichever_key();
        let published = Published::new(event.within(caller.trace.as_ref()), 0).by(Some(publisher));
        check_publishes(caller, &published.topic)?;
        // Tokio's budget would otherwise send this call to the back before it has joined the line.
        let turn = unconstrained(line.lock()).await;
        let receipt = self.enqueue(published).await?;
        drop(turn);
        Ok(receipt.await?)
    }

    pub(super) async fn append(&self, published: Published) -> Result<u64> {
        Ok(self.enqueue(published).await?.await?)
    }

    /// An agent that is loading, or has just loaded, must not miss the event for want of a place.
    async fn enqueue(&self, published: Published) -> Result<Receipt> {
        let version = self.directory.version().max(1);
        if *self.subscribed.borrow() < version {
            let mut subscribed = self.subscribed.subscribe();
            let waited =
                tokio::time::timeout(SUBSCRIBERS_WAIT, subscribed.wait_for(|up_to| *up_to >= version));
            waited.await.map(drop).map_err(|_| Error::Busy("the agents are still loading".into()))?;
        }
        let receipt = self.bus.publish(published).await?;
        self.metrics.iter().for_each(|metrics| metrics.events.inc());
        Ok(receipt)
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
        if filters.iter().any(Filter::hears_tasks) {
            self.tell_peers();
        }
        Ok(Subscription { reader, filters, guard: self.permissions.guard(caller) })
    }

    /// Shows a task's request or response to whoever listens on `skep.tasks.AGENT`.
    pub(super) fn announce(&self, record: &Record, event: fn(&Record) -> Event) {
        self.bus.feed().send(|| {
            let topic = format!("{}{}", topic::TASKS, record.summary.agent);
            Published::new(event(record).with("subject", topic), record.work.depth + 1)
                .by(Some(record.principal()))
        });
    }
}
