//! Gateways on NATS.

mod agents;
mod bus;
mod connecting;
mod failures;
mod faults;
mod tasks;

use futures_util::future::join_all;

use crate::harness::{Home, Nats, Server, until};

/// A gateway for each home, once all know one another and their agents.
async fn nodes<const N: usize>(nats: &Nats, homes: [Home; N]) -> [Server; N] {
    let nodes = join_all(homes.iter().map(|home| join(nats, home))).await;
    for node in &nodes {
        node.get("/a2a/health").await;
    }
    until("the nodes agree", async || {
        let mut views = Vec::new();
        for node in &nodes {
            let listed = node.get("/a2a/nodes").await.json;
            views.push(Vec::from_iter(
                listed.as_array().unwrap().iter().map(|it| (it["id"].clone(), it["agents"].clone())),
            ));
        }
        views.iter().all(|view| view.len() == N && *view == views[0])
    })
    .await;
    nodes.try_into().ok().unwrap()
}

async fn join(nats: &Nats, home: &Home) -> Server {
    home.serve_with(&["--store", &nats.url()]).await
}

/// Nodes that each have the fixture under these settings.
async fn alike<const N: usize>(nats: &Nats, settings: &str) -> [Server; N] {
    nodes(nats, [(); N].map(|()| Home::with_fixture(settings))).await
}
