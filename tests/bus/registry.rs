//! The built-in `registry`, and arguments checked against skills' schemas.

use serde_json::{Value, json};

use super::helpers::*;
use crate::harness::{Client, Home, assert_contains};

async fn listed(client: &Client, params: Value) -> Vec<String> {
    let name = |method: &Value| ["agent", "name"].map(|field| method[field].as_str().unwrap()).join("/");
    let methods = client.rpc("methods/list", params).await;
    let methods = methods["methods"].as_array().unwrap().iter();
    methods.filter(|method| method["agent"] != "registry").map(name).collect()
}

fn paging(schema: Value) -> Value {
    json!({ "agent": "pager", "methods": [{ "name": "page", "description": "Wakes someone", "inputSchema": schema }] })
}

#[tokio::test]
async fn methods_are_listed_by_agent_or_best_match_first() {
    let server = Home::with_fixture("").agent("weather", "weather-agent").serve().await;
    let add = json!({ "agent": "fixture", "name": "add", "description": "Adds two integers.", "inputSchema": { "type": "object" } });
    assert_has(&server.rpc("methods/list", json!({ "agent": "fixture" })).await, json!({ "methods": [add] }));
    let all = listed(&server, json!({})).await;
    assert!(
        ["fixture/add", "weather/get-weather"].iter().all(|name| all.contains(&name.to_string())),
        "{all:?}"
    );
    for (query, best) in [("the Weather in a city", "weather/get-weather"), ("add integers", "fixture/add")] {
        assert_eq!(listed(&server, json!({ "query": query })).await[0], best);
    }
    assert_eq!(listed(&server, json!({ "query": "xylophone" })).await, [""; 0]);

    assert_eq!(server.get("/a2a/cards/card/default/default/registry").await["status"], "online");
    assert_contains(&server.call("registry", "Who can tell me the weather?").await.data(), "get-weather");
}

#[tokio::test]
async fn published_methods_replace_a_remote_agents_skills() {
    let server = Home::with_fixture("").serve().await;
    let card = json!({ "name": "Pager", "version": "3", "skills": [{ "id": "old", "name": "old" }] });
    server.post("/a2a/cards/card/acme/ops/pager", card).await;
    let of_pager = json!({ "agent": "pager" });
    assert_eq!(listed(&server, of_pager.clone()).await, [""; 0], "it has never polled");
    server.get("/a2a/inbox/pager?timeout=0").await;
    assert_eq!(listed(&server, of_pager.clone()).await, ["pager/old"]);
    assert_eq!(
        server.rpc("methods/publish", paging(json!({ "type": "object" }))).await,
        json!({ "ok": true })
    );
    assert_eq!(listed(&server, of_pager).await, ["pager/page"]);

    for (params, why) in [
        (merged(paging(json!({})), json!({ "agent": "echo" })), "echo"),
        (merged(paging(json!({})), json!({ "agent": "nobody" })), "nobody"),
        (json!({ "agent": "pager", "methods": [{ "description": "x" }] }), "name"),
        (paging(json!({ "type": "thing" })), "thing"),
    ] {
        assert_error(&server.attempt("methods/publish", params).await, -32602, why);
    }
    let entry = server.crash_and_restart().await.get("/a2a/cards/card/acme/ops/pager").await;
    assert_has(&entry["card"], json!({ "version": "3", "skills": [{ "id": "page" }] }));
}

#[tokio::test]
async fn arguments_are_checked_before_the_agent_runs_on_every_protocol() {
    let server = Home::with_fixture("").serve().await;
    server.register("pager").await;
    server.rpc("methods/publish", paging(json!({ "type": "object", "required": ["who"] }))).await;
    let mut socket = Socket::open(&server).await;
    for (agent, skill, arguments, why) in [
        ("fixture", "add", json!({ "a": 1 }), "\"b\""),
        ("fixture", "add", json!({ "a": 1, "b": "two" }), "integer"),
        ("pager", "page", json!({}), "who"),
    ] {
        let params = json!({ "_agentId": agent, "name": skill, "arguments": arguments });
        assert_error(&server.attempt("tools/call", params.clone()).await, -32602, why);
        assert_error(&socket.call("tools/call", params).await, -32602, why);
        let body = json!({ "targetAgent": agent, "skill": skill, "message": arguments });
        server.post("/a2a/tasks", body).await.assert_refused(400, why);
    }
    assert_eq!(server.get("/a2a/tasks").await["total"], 0);
    server.begin("tools/call", json!({ "_agentId": "pager", "name": "page", "who": "ops" })).await;
}

#[tokio::test]
async fn a_schema_cannot_make_the_gateway_fetch() {
    let (server, receiver) = (Home::new().serve().await, Receiver::start().await);
    server.register("pager").await;
    server.attempt("methods/publish", paging(json!({ "$ref": format!("{}/schema", receiver.origin) }))).await;
    server.post(ASYNC, request(1, "tools/call", json!({ "_agentId": "pager", "name": "page" }))).await;
    assert!(receiver.posts().is_empty());
}
