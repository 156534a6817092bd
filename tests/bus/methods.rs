//! The gateway's own methods for tasks and cards.

use reqwest::Method;
use serde_json::json;

use super::helpers::*;
use crate::harness::Home;

#[tokio::test]
async fn task_methods_give_the_rest_records() {
    let server = Home::with_fixture("").serve().await;
    let ended = server.call("echo", "hi").await.string("taskId");
    server.call("echo", "again").await;
    let asking = server.call("fixture", "ask").await.string("taskId");
    assert_eq!(server.rpc("task/get", json!({ "taskId": ended })).await, server.task(&ended).await.json);
    for (params, query) in [
        (json!({}), ""),
        (json!({ "state": "input_required" }), "state=input_required"),
        (json!({ "agent": "echo", "limit": 1, "offset": 1 }), "agent=echo&limit=1&offset=1"),
    ] {
        assert_eq!(
            server.rpc("task/list", params).await,
            server.get(&format!("/a2a/tasks?{query}")).await.json
        );
    }
    let without_params = server.post(RPC, json!({ "jsonrpc": "2.0", "id": 1, "method": "task/list" })).await;
    assert_eq!(without_params["result"]["total"], 3);

    let cancelled = server.rpc("task/cancel", json!({ "taskId": asking })).await;
    assert_eq!(cancelled["state"], "CANCELLED");
    assert_eq!(cancelled, server.task(&asking).await.json);
}

#[tokio::test]
async fn task_subscribe_sends_the_rest_frames_and_then_the_record() {
    let server = Home::new().serve().await;
    server.register("pager").await;
    let id = server.start("pager", "hi").await;
    let job = server.take("pager").await;
    server.reaches(&id, "WORKING").await;
    let subscribe = request("s", "task/subscribe", json!({ "taskId": id }));
    let updates = Sse::of(server.request(Method::POST, RPC).json(&subscribe)).await;
    let frames = server.follow(&id).await;
    server.finish(&job, json!("paged")).await;

    let mut expected: Vec<_> =
        frames.rest().await.into_iter().map(|frame| notification("task/update", frame)).collect();
    expected.push(response(&json!("s"), server.task(&id).await.json));
    assert_has(&updates.rest().await.into(), expected.into());
}

#[tokio::test]
async fn card_methods_manage_the_rest_entries() {
    let server = Home::with_fixture("").serve().await;
    let path = "/a2a/cards/card/acme/ops/pager";
    let identity = json!({ "org_id": "acme", "unit_id": "ops", "agent_id": "pager" });
    let with_card = |card| merged(identity.clone(), json!({ "card": card }));
    for (method, version) in [("agent/card/register", "1"), ("agent/card/update", "2")] {
        let entry = server.rpc(method, with_card(json!({ "name": "Pager", "version": version }))).await;
        assert_eq!((&entry["version"], &entry), (&json!(version), &server.get(path).await.json));
    }
    let entry = server.rpc("agent/card/get", identity.clone()).await;
    assert_eq!(entry, server.get(path).await.json);
    for (filter, cards) in [
        (json!({}), server.get("/a2a/agents").await.json),
        (json!({ "org_id": "acme" }), json!([entry])),
        (json!({ "unit_id": "ops", "agent_id": "echo" }), json!([])),
    ] {
        assert_eq!(server.rpc("agent/card/list", filter).await, json!({ "cards": cards }));
    }
    assert_eq!(server.rpc("agent/card/delete", identity.clone()).await, json!({ "ok": true }));
    assert_eq!(server.get(path).await.status, 404);

    let named = |agent| merged(with_card(json!({ "name": "x" })), json!({ "agent_id": agent }));
    for (method, params, why) in [
        ("agent/card/get", identity.clone(), ""),
        ("agent/card/register", identity.clone(), "card"),
        ("agent/card/register", with_card(json!({ "version": "1" })), "name"),
        ("agent/card/register", named("a b"), "letters"),
        ("agent/card/register", named("echo"), "taken"),
        ("agent/card/register", named("registry"), "registry"),
    ] {
        assert_error(&server.attempt(method, params).await, -32602, why);
    }
}
