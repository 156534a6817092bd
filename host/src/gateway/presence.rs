//! Publishes agents' registrations and changes of status on `skep.agents.NAME`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::Gateway;
use crate::directory::Agent;
use crate::model::{Card, Content, Json, Part, Published};
use crate::wire::{cloudevent, mapping};

/// A remote agent goes offline by saying nothing, so that is looked for.
const LOOK: Duration = Duration::from_millis(500);

type Seen = BTreeMap<Arc<str>, (Arc<Card>, bool)>;

impl Gateway {
    /// `seen` is how things stood before any caller could register.
    pub(super) async fn publish_presence(&self, mut seen: Seen) {
        self.ready().await;
        let mut changes = self.directory.changes();
        // The files that were there at start are no news.
        let is_file =
            |name: &str| self.directory.named(name).is_some_and(|it| !matches!(it, Agent::Remote(..)));
        seen.extend(self.look().0.into_iter().filter(|(name, _)| is_file(name)));
        loop {
            let (now, has_remote) = self.look();
            let before = std::mem::replace(&mut seen, now);
            for name in before.keys().filter(|name| !seen.contains_key(*name)) {
                self.tell(name, "removed", false).await;
            }
            for (name, (card, online)) in &seen {
                let change = match before.get(name) {
                    None => "registered",
                    Some((old, _)) if !Arc::ptr_eq(old, card) => "updated",
                    Some((_, was)) if was == online => continue,
                    Some(_) => ["offline", "online"][usize::from(*online)],
                };
                self.tell(name, change, *online).await;
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = tokio::time::sleep(LOOK), if has_remote => {}
            }
        }
    }

    /// The agents, and whether any is remote.
    pub(super) fn look(&self) -> (Seen, bool) {
        let agents = self.directory.all();
        let entry = |it: &Agent| (it.name().clone(), (it.card().clone(), self.directory.is_online(it)));
        (agents.iter().map(entry).collect(), agents.iter().any(|agent| matches!(agent, Agent::Remote(..))))
    }

    async fn tell(&self, name: &str, change: &str, online: bool) {
        if !self.leads() {
            return;
        }
        let data =
            json!({ "agent": name, "change": change, "status": if online { "online" } else { "offline" } });
        let event = mapping::new_event(format!("skep.agent.{change}"), "skep")
            .with("subject", format!("skep.agents.{name}"));
        let event = cloudevent::carrying(event, Part::new(Content::Data(Json::of(&data))));
        if let Err(error) = self.append(Published::new(event, 0)).await {
            tracing::warn!("can't publish that {name} is {change}: {error}");
        }
    }
}
