//! Publishes agents' registrations and changes of status on `skep.agents.NAME`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use crate::directory::Directory;
use crate::executor::Status;
use crate::model::{Card, Content, Json, Part, Published};
use crate::tasks::Services;
use crate::wire::{cloudevent, mapping};

/// A remote agent goes offline by saying nothing, so that is polled for.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub struct Presence {
    services: Services,
    seen: BTreeMap<Arc<str>, Seen>,
}

struct Seen {
    card: Arc<Card>,
    status: Status,
}

fn snapshot(directory: &Directory) -> BTreeMap<Arc<str>, Seen> {
    let agents = directory.all().into_iter();
    agents.map(|it| (it.name().clone(), Seen { card: it.card().clone(), status: it.status() })).collect()
}

impl Presence {
    /// Call it before any caller can register.
    pub fn new(services: Services) -> Self {
        Self { seen: snapshot(&services.directory), services }
    }

    /// Runs until it is dropped.
    pub async fn run(mut self) {
        let directory = self.services.directory.clone();
        directory.ready().await;
        let mut changes = directory.changes();
        // The files that were there at start get no event.
        self.seen
            .extend(snapshot(&directory).into_iter().filter(|(name, _)| directory.remote(name).is_none()));
        loop {
            let before = std::mem::replace(&mut self.seen, snapshot(&directory));
            self.publish_changes(&before).await;
            let needs_polling = self.seen.values().any(|agent| agent.status != Status::AlwaysOnline);
            tokio::select! {
                _ = changes.changed() => {}
                () = tokio::time::sleep(POLL_INTERVAL), if needs_polling => {}
            }
        }
    }

    async fn publish_changes(&self, before: &BTreeMap<Arc<str>, Seen>) {
        for name in before.keys().filter(|name| !self.seen.contains_key(*name)) {
            self.publish(name, "removed", "offline").await;
        }
        for (name, agent) in &self.seen {
            let status = if agent.status == Status::Offline { "offline" } else { "online" };
            let change = match before.get(name) {
                None => "registered",
                Some(old) if !Arc::ptr_eq(&old.card, &agent.card) => "updated",
                Some(old) if old.status == agent.status => continue,
                Some(_) => status,
            };
            self.publish(name, change, status).await;
        }
    }

    async fn publish(&self, name: &str, change: &str, status: &str) {
        if !self.services.coordinator.is_leader() {
            return;
        }
        let data = json!({ "agent": name, "change": change, "status": status });
        let event = mapping::new_event(format!("skep.agent.{change}"), "skep")
            .with("subject", format!("skep.agents.{name}"));
        let event = cloudevent::carrying(event, Part::new(Content::Data(Json::of(&data))));
        if let Err(error) = self.services.publisher.publish(Published::new(event, 0)).await {
            tracing::warn!("can't publish that {name} is {change}: {error}");
        }
    }
}
