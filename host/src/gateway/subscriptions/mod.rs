//! Keeps one consumer running for each subscribed agent and each sink.

mod consumer;
mod delivery;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use self::consumer::Consumer;
use super::Gateway;
use crate::bus::Filters;
use crate::config::Sink;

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
            running.retain(|key, (subscriber, _)| wanted.get(key) == Some(subscriber));
            for (key, subscriber) in wanted {
                if let Entry::Vacant(place) = running.entry(key) {
                    let consumer = Consumer::open(self, &subscriber).await;
                    place.insert((subscriber, AbortOnDropHandle::new(tokio::spawn(consumer.run()))));
                }
            }
            self.subscribed.send_replace(version);
            if changes.changed().await.is_err() {
                return;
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
