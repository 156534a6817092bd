//! Reads one subscriber's events, hands them over in order per topic, and keeps its place.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::Subscriber;
use crate::bus::{Reader, Scan, Start};
use crate::gateway::notes::Notes;
use crate::gateway::{Gateway, Result};
use crate::model::Published;

/// How far it reads past an event that is stuck, so that other topics go on.
const WINDOW: usize = 1024;
const WINDOW_SIZE: usize = 4 << 20;
const TOPICS_AT_ONCE: usize = 32;
const STORE_RETRY: Duration = Duration::from_secs(1);

pub struct Consumer {
    gateway: Arc<Gateway>,
    subscriber: Subscriber,
    reader: Reader,
    places: Notes<u64>,
    stored_place: Option<u64>,
    /// Events that are read and not done, by topic. The first of each is under way or in `ready`.
    topics: HashMap<String, VecDeque<Arc<Published>>>,
    ready: VecDeque<Arc<Published>>,
    offsets: BTreeSet<u64>,
    held: (usize, usize),
}

impl Consumer {
    /// Goes on from the stored place. A new subscriber starts from now.
    pub async fn open(gateway: &Arc<Gateway>, subscriber: &Subscriber) -> Self {
        loop {
            match Self::try_open(gateway, subscriber).await {
                Ok(consumer) => return consumer,
                Err(error) => tracing::warn!("can't read the place of {}: {error}", subscriber.key()),
            }
            tokio::time::sleep(STORE_RETRY).await;
        }
    }

    async fn try_open(gateway: &Arc<Gateway>, subscriber: &Subscriber) -> Result<Self> {
        let places = Notes::new(&gateway.store, "places");
        let stored_place = places.get(&subscriber.key()).await?;
        let reader =
            Reader::open(&gateway.bus, subscriber.filters(), stored_place.map_or(Start::Now, Start::After))
                .await?;
        let (gateway, subscriber) = (gateway.clone(), subscriber.clone());
        let (topics, ready, offsets, held) = Default::default();
        let mut consumer =
            Self { gateway, subscriber, reader, places, stored_place, topics, ready, offsets, held };
        let place = consumer.reader.position();
        match stored_place {
            Some(_) => consumer.store_place().await,
            // Another node may just have stored one. If this write fails, the next is soon.
            None => {
                consumer.stored_place = consumer
                    .places
                    .swap(&consumer.subscriber.key(), None, Some(&place))
                    .await
                    .ok()
                    .map(|_| place)
            }
        }
        Ok(consumer)
    }

    pub async fn run(mut self) {
        let mut deliveries = JoinSet::new();
        loop {
            while deliveries.len() < TOPICS_AT_ONCE
                && let Some(event) = self.ready.pop_front()
            {
                deliveries.spawn(self.gateway.clone().deliver(self.subscriber.clone(), event));
            }
            self.store_place().await;
            let has_room = self.held.0 < WINDOW && self.held.1 < WINDOW_SIZE;
            tokio::select! {
                scan = self.reader.next(), if has_room => match scan {
                    Ok(scan) => self.take(scan),
                    Err(_) => tokio::time::sleep(STORE_RETRY).await,
                },
                Some(Ok(event)) = deliveries.join_next() => self.finish(&event),
                else => return,
            }
            while let Some(Ok(event)) = deliveries.try_join_next() {
                self.finish(&event);
            }
        }
    }

    fn take(&mut self, scan: Scan) {
        if let Some(gap) = scan.gap {
            let (key, count) = (self.subscriber.key(), gap.end - gap.start);
            tracing::warn!(missed = count, "{key} fell behind what is kept, and may have missed events");
        }
        for event in scan.events {
            // A sink starts no task, so no loop runs through it.
            if event.depth > self.gateway.call_depth && matches!(self.subscriber, Subscriber::Agent(..)) {
                tracing::debug!("{} skips an event that is past `limits.call_depth`", self.subscriber.key());
                continue;
            }
            self.held = (self.held.0 + 1, self.held.1 + event.event.size());
            self.offsets.insert(event.offset);
            let queue = self.topics.entry(event.topic.clone()).or_default();
            self.ready.extend(queue.is_empty().then(|| event.clone()));
            queue.push_back(event);
        }
    }

    fn finish(&mut self, event: &Published) {
        self.held = (self.held.0 - 1, self.held.1 - event.event.size());
        self.offsets.remove(&event.offset);
        let Some(queue) = self.topics.get_mut(&event.topic) else { return };
        queue.pop_front();
        match queue.front() {
            Some(next) => self.ready.push_back(next.clone()),
            None => drop(self.topics.remove(&event.topic)),
        }
    }

    /// The place is just before the oldest event that isn't done. A failed write only means repeats.
    async fn store_place(&mut self) {
        let place = self.offsets.range(1..).next().map_or(self.reader.position(), |oldest| oldest - 1);
        if self.stored_place != Some(place) && self.places.put(&self.subscriber.key(), &place).await.is_ok() {
            self.stored_place = Some(place);
        }
    }
}
