//! Agents across nodes.

use std::collections::BTreeSet;
use std::fs;

use futures_util::future::join_all;
use serde_json::json;

use super::{alike, join, nodes};
use crate::bus::helpers::{Bus, RPC, Socket, notification, response};
use crate::harness::{Home, Nats, Server, assert_contains, guest, until};
use crate::versions::{marked_echo, outline};

#[tokio::test]
async fn a_deployed_agent_reaches_every_node_under_that_nodes_settings() {
    let nats = Nats::start(1, "");
    let home = |name| Home::new().file("agents/it.toml", format!("config.version = '{name}'"));
    let [a, mut b] = nodes(&nats, [home("a"), home("b")]).await;
    assert_eq!(a.deploy("it", fs::read(guest("fixture")).unwrap()).await.status, 204);
    assert_eq!(b.call("it", "echo at once").await.data(), "at once");
    let later = join(&nats, &home("later")).await;
    for (node, name) in [(&a, "a"), (&b, "b"), (&later, "later")] {
        until("it runs there", async || node.call("it", "version").await.data() == name).await;
    }
    assert_eq!(later.deploy("it", fs::read(guest("echo")).unwrap()).await.status, 204);
    until("it is replaced", async || a.call("it", "version").await.data() == "version").await;

    b.stop().await;
    assert_eq!(a.delete("/a2a/agents/it/wasm").await.status, 204);
    let b = join(&nats, &b.home).await;
    for node in [&a, &b, &later] {
        until("it is gone", async || node.call("it", "hi").await.status == 400).await;
        assert!(!node.home.path("agents/it.wasm").exists() && node.home.path("agents/it.toml").exists());
    }
}

#[tokio::test]
async fn workers_poll_report_and_answer_through_any_node() {
    let nats = Nats::start(1, "");
    let all: [_; 3] = alike(&nats, "").await;
    let [a, b, c] = &all;
    a.register("pager").await;
    let mut frames = b.stream(json!({ "targetAgent": "pager", "message": "wake" })).await;
    let job = c.take("pager").await;
    assert_eq!(
        a.post(RPC, notification("task/progress", json!({ "id": job["id"], "chunk": "ring " }))).await.status,
        202
    );
    while frames.next().await.unwrap()["data"] != "ring " {}
    assert_eq!(c.finish(&job, json!("awake")).await, 202);
    assert_eq!(frames.outline().await.last().unwrap(), "end completed ring awake");
    assert_eq!(a.finish(&job, json!("again")).await, 409);

    let ids: BTreeSet<_> =
        join_all((0..30).map(|n| all[n % 3].start("pager", "job"))).await.into_iter().collect();
    let jobs = join_all((0..30).map(|n| all[n % 2].take("pager"))).await;
    assert_eq!(
        jobs.iter().map(|job| job["params"]["taskId"].as_str().unwrap().to_owned()).collect::<BTreeSet<_>>(),
        ids
    );

    let mut socket = Socket::open(a).await;
    socket.call("agent/serve", json!({ "agent": "pager", "concurrency": 1 })).await;
    for word in ["one", "two"] {
        let serve = async {
            let job = socket.next().await;
            socket.send(response(&job["id"], json!(word))).await;
        };
        assert_eq!(tokio::join!(b.call("pager", "hi"), serve).0.data(), word);
    }
    let claim = async |node: &Server, org| {
        node.post(&format!("/a2a/cards/card/{org}/ops/rival"), json!({ "name": "R" })).await.status
    };
    assert!(matches!(tokio::join!(claim(a, "one"), claim(b, "two")), (204, 409) | (409, 204)));
    assert_eq!(b.delete("/a2a/cards/card/acme/ops/pager").await.status, 204);
    assert_eq!(c.get("/a2a/cards/card/acme/ops/pager").await.status, 404);
}

#[tokio::test]
async fn a_heartbeat_on_one_node_keeps_an_agent_online_on_all() {
    let nats = Nats::start(1, "");
    let home = || Home::new().file("skep.toml", "cards.ttl = '3s'");
    let [a, b] = nodes(&nats, [home(), home()]).await;
    a.register("pager").await;
    let status = async || b.get("/a2a/cards/card/acme/ops/pager").await.string("status");
    until("it is offline", async || status().await == "offline").await;
    until("it is online", async || {
        a.post("/a2a/heartbeat", json!({ "orgId": "acme", "unitId": "ops", "agentId": "pager" })).await;
        status().await == "online"
    })
    .await;
}

#[tokio::test]
async fn skep_agents_shows_the_nodes() {
    let nats = Nats::start(1, "");
    let [a, mut b] = nodes(&nats, [Home::new(), Home::with_fixture("")]).await;
    let listing = async || a.home.run(&["agents", "--url", &a.url]).await.output().to_owned();
    let ports = [&a, &b].map(|node| format!(":{} ", node.address.rsplit(':').next().unwrap()));
    let shown = listing().await;
    assert_contains(&shown, &ports[0]);
    assert!(shown.lines().any(|line| line.contains(&ports[1]) && line.ends_with("echo,fixture")), "{shown}");
    b.stop().await;
    until("it has left", async || !listing().await.contains(&ports[1])).await;
}

#[tokio::test]
async fn a_node_that_joined_later_rolls_back_and_purges_for_all() {
    let nats = Nats::start(1, "");
    let [first] = nodes(&nats, [Home::new()]).await;
    first.deploy("it", std::fs::read(crate::harness::guest("fixture")).unwrap()).await;
    assert_eq!(first.call("it", "increment a").await.data(), "1");
    first.deploy("it", marked_echo(2)).await;

    let later = super::join(&nats, &Home::new()).await;
    assert_eq!(outline(&later, "it").await, "2* 1");
    assert_eq!(later.post_bytes("/a2a/agents/it/rollback", "").await["version"], 1);
    until("the first node has gone back", async || outline(&first, "it").await == "2 1*").await;
    assert_eq!(first.call("it", "increment a").await.data(), "2");

    assert_eq!(later.delete("/a2a/agents/it/wasm?purge=true").await.status, 204);
    until("it is gone", async || first.get("/a2a/agents/it/versions").await.status == 404).await;
    assert_eq!(first.get("/a2a/agents/it/inheritance").await["stateKeys"], 0);
}
