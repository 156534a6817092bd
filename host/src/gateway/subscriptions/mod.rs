//! Keeps one consumer running for each subscribed agent and each sink.

mod backlog;
mod consumer;
mod delivery;
mod ready;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use self::consumer::Consumer;
use super::Gateway;
use crate::bus::Filters;
use crate::config::Sink;

const LEASE_LOOK: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq)]
pub enum Subscriber {
    Agent(Arc<str>, Filters),
    Sink(Arc<Sink>),
}

impl Subscriber {
    fn name(&self) -> &str {
        match self {
            Self::Agent(name, _) => name,
            Self::Sink(sink) => &sink.name,
        }
    }

    /// Its stored place outlasts it, so that one which comes back catches up.
    fn key(&self) -> String {
        format!("{}:{}", if matches!(self, Self::Agent(..)) { "agent" } else { "sink" }, self.name())
    }

    fn filters(&self) -> Filters {
        match self {
            Self::Agent(_, filters) => filters.clone(),
            Self::Sink(sink) => [sink.topic.clone()].into(),
        }
    }
}

impl Gateway {
    /// From this call on, a publish waits until every subscriber has a place. The future runs until
    /// it is dropped.
    pub fn run_subscriptions(self: Arc<Self>) -> impl Future<Output = ()> {
        self.subscribed.send_replace(0);
        let (agents, _) = self.look();
        async move {
            tokio::join!(self.follow_subscribers(), self.publish_presence(agents));
        }
    }

    async fn follow_subscribers(self: &Arc<Self>) {
        self.ready().await;
        let mut changes = self.directory.changes();
        let mut running: HashMap<String, (Subscriber, AbortOnDropHandle<()>)> = HashMap::new();
        loop {
            let version = *changes.borrow_and_update();
            let wanted = self.subscribers();
            for (key, consumer) in running
                .extract_if(|key, (subscriber, _)| wanted.get(key) != Some(subscriber))
                .collect::<Vec<_>>()
            {
                drop(consumer);
                while self.give_up(&key).await.is_err() {
                    sleep(LEASE_LOOK).await;
                }
            }
            for (key, subscriber) in wanted {
                if let Entry::Vacant(place) = running.entry(key) {
                    let consumer = Consumer::open(self, &subscriber).await;
                    let task = tokio::spawn(self.clone().consume(subscriber.clone(), consumer));
                    place.insert((subscriber, AbortOnDropHandle::new(task)));
                }
            }
            self.subscribed.send_replace(version);
            if changes.changed().await.is_err() {
                return;
            }
        }
    }

    /// In a cluster, each node that has the subscriber stands by, and one of them reads.
    async fn consume(self: Arc<Self>, subscriber: Subscriber, first: Consumer) {
        if self.peers.is_none() {
            return first.run().await;
        }
        drop(first);
        let key = subscriber.key();
        let until_holding = async |wanted| {
            while !self.holds(&key).await.is_ok_and(|holds| holds == wanted) {
                sleep(LEASE_LOOK).await;
            }
        };
        loop {
            until_holding(true).await;
            tokio::select! {
                () = Consumer::open(&self, &subscriber).await.run() => {}
                () = until_holding(false) => {}
            }
        }
    }

    fn subscribers(&self) -> HashMap<String, Subscriber> {
        let agents = self.directory.all().into_iter().filter(|agent| !agent.settings().subscribe.is_empty());
        let agents = agents
            .map(|agent| Subscriber::Agent(agent.name().clone(), agent.settings().subscribe[..].into()));
        let sinks = self.rules.load().sinks.clone().into_iter().map(|sink| Subscriber::Sink(sink.into()));
        agents.chain(sinks).map(|subscriber| (subscriber.key(), subscriber)).collect()
    }
}
