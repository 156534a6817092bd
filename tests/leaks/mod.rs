//! Agents and callers get only what they were granted.

mod cards;
mod checks;
mod delegation;
mod grants;
mod limited_key;
mod own_gateway;
mod revocation;

use crate::harness::{Client, Server, key_entry};

fn key(server: &Server, name: &str) -> Client {
    server.bearing(&format!("{name}-secret"))
}

fn admin_entry() -> String {
    key_entry("admin", "role = 'admin'")
}

/// Saves `skep.toml`, and waits until the gateway has applied it.
async fn reload(server: &Server, settings: &str) {
    let reloads = || server.log().matches("reloaded keys").count();
    let before = reloads();
    server.home.file("skep.toml", settings);
    crate::harness::until("the settings reload", async || reloads() > before).await;
}
