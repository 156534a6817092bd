//! Agents' entries, remote cards and heartbeats.

use serde_json::{Value, json};

use crate::harness::{Home, assert_contains, until};

const PATH: &str = "/a2a/cards/card/acme/ops/pager.v2";

fn beat() -> Value {
    json!({ "orgId": "acme", "unitId": "ops", "agentId": "pager.v2" })
}

#[tokio::test]
async fn a_wasm_agent_has_an_entry_with_its_card() {
    let server = Home::new().agent("weather", "weather-agent").serve().await;
    let entry = server.get("/a2a/agents").await.json[0].clone();
    assert_eq!(entry["identity"], json!({ "orgId": "default", "unitId": "default", "agentId": "weather" }));
    let fields = ["id", "name", "namespace", "status"].map(|field| entry[field].clone());
    assert_eq!(fields, ["default/default/weather", "weather", "global", "online"]);
    assert_eq!(
        (&entry["card"]["name"], &entry["card"]["skills"][0]["id"]),
        (&json!("weather"), &json!("get-weather"))
    );
    assert_contains(&entry["description"].as_str().unwrap().to_lowercase(), "mock");
    let path = "/a2a/cards/card/default/default/weather";
    assert_eq!(server.get(path).await.json, entry);
    server.delete(path).await.assert_refused(409, "wasm agent");
    server.post(path, json!({ "name": "impostor" })).await.assert_refused(409, "taken");
}

#[tokio::test]
async fn a_card_is_registered_replaced_listed_and_deleted() {
    let server = Home::with_fixture("").serve().await;
    assert_eq!(
        server.post(PATH, json!({ "name": "Pager", "skills": null, "provider": null })).await.status,
        204
    );
    let card = json!({ "name": "Pager", "version": "2", "custom": [1] });
    assert_eq!(server.post(PATH, card.clone()).await.status, 204);
    let entry = server.get(PATH).await.json;
    assert_eq!(
        json!([entry["name"], entry["agentName"], entry["version"], entry["card"]]),
        json!(["Pager", "pager-v2", "2", card])
    );
    assert_eq!(server.get("/a2a/cards/list?org_id=acme&unit_id=").await.json, json!([entry]));
    assert_eq!(server.get("/a2a/cards/list?org_id=acme&agent_id=echo").await.json, json!([]));
    for target in ["pager-v2", "acme/ops/pager.v2", "Pager"] {
        let task = server.task(&server.start(target, "hi").await).await;
        assert_eq!(
            (task.string("targetAgent"), task.string("state")),
            ("pager-v2".into(), "SUBMITTED".into())
        );
    }
    assert_eq!(server.delete(PATH).await.status, 204);
    assert_eq!((server.delete(PATH).await.status, server.get(PATH).await.status), (404, 404));
}

#[tokio::test]
async fn a_bad_card_is_refused_by_field() {
    let server = Home::new().serve().await;
    server.post(PATH, json!({ "version": "1" })).await.assert_refused(400, "name");
    server
        .post(PATH, json!({ "name": "a", "skills": [{ "tags": "x" }] }))
        .await
        .assert_refused(400, "skills[0].tags");
    server.post("/a2a/cards/card/a%20b/u/x", json!({ "name": "a" })).await.assert_refused(400, "orgId");
    server.post("/a2a/cards/card/o/u/registry", json!({ "name": "a" })).await.assert_refused(409, "taken");
}

#[tokio::test]
async fn the_first_to_hold_a_name_keeps_it() {
    let server = Home::new().serve().await;
    server.post(PATH, json!({ "name": "Pager" })).await;
    server
        .post("/a2a/cards/card/other/ops/pager-v2", json!({ "name": "x" }))
        .await
        .assert_refused(409, "taken");
    server.post("/a2a/cards/card/acme/ops/twin", json!({ "name": "Pager" })).await;
    server.call("Pager", "hi").await.assert_refused(400, "unknown agent");
    server.home.agent("pager-v2", "echo");
    server.logs("the remote agent acme/ops/pager.v2 has that name").await;
    assert_eq!(server.delete(PATH).await.status, 204);
    assert_eq!(server.call("pager-v2", "wasm now").await.data(), "wasm now");
}

#[tokio::test]
async fn a_silent_agent_is_offline_until_its_next_heartbeat() {
    let server = Home::new().file("skep.toml", "[cards]\nttl = '300ms'").serve().await;
    let unregistered = server.post("/a2a/heartbeat", beat()).await;
    assert_eq!((unregistered.status, &unregistered["ok"]), (200, &json!(false)));
    server.post(PATH, json!({ "name": "Pager" })).await;
    until("it is offline", async || server.get(PATH).await["status"] == "offline").await;
    until("it is online", async || {
        assert_eq!(server.post("/a2a/heartbeat", beat()).await.json, json!({ "ok": true }));
        server.get(PATH).await["status"] == "online"
    })
    .await;
}

#[tokio::test]
async fn the_java_client_gets_no_body_that_it_would_leave_unread() {
    let server = Home::with_fixture("").serve().await;
    let java = server.with("User-Agent", "Apache-HttpClient/4.5.14 (Java/17)").with("Accept", "");
    let id = java.start("fixture", "sleep 600000").await;
    let replies = [java.post("/a2a/heartbeat", beat()).await, java.cancel(&id).await, java.cancel(&id).await];
    assert_eq!(replies.map(|reply| (reply.status, reply.text.len())), [(404, 0), (200, 0), (404, 0)]);

    for (agent, accept) in [("Apache-HttpClient/4.5.14", "*/*"), ("Apache-HttpClient/5.4", "")] {
        let reply =
            server.with("User-Agent", agent).with("Accept", accept).post("/a2a/heartbeat", beat()).await;
        assert_eq!((reply.status, &reply["ok"]), (200, &json!(false)));
    }
}
