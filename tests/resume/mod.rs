//! Turns that go on after a crash, an answer, an approval or a sleep.

mod approvals;
mod calls;
mod kills;
mod questions;
mod restarts;
mod schedules;
mod sleeps;
mod world;

use serde_json::Value;

use crate::harness::{Client, Home, until};
pub use world::World;

/// The fixture under these settings, with every grant that the world calls for.
fn home(world: &World, settings: &str) -> Home {
    Home::with_fixture(&format!("{settings}\n{}", world.grants())).file("skep.toml", world.model())
}

/// The timeline's first entry for that event.
async fn timeline_entry(client: &Client, id: &str, event: &str) -> Value {
    let details = client.details(id).await;
    let entry = details["timeline"].as_array().unwrap().iter().find(|entry| entry["event"] == event);
    entry.unwrap_or_else(|| panic!("no {event} in {}", details.text)).clone()
}

async fn pending(client: &Client) -> Vec<Value> {
    client.get("/a2a/approvals").await["approvals"].as_array().unwrap().clone()
}

async fn first_pending(client: &Client) -> String {
    until("an approval waits", async || !pending(client).await.is_empty()).await;
    pending(client).await[0]["taskId"].as_str().unwrap().to_owned()
}
