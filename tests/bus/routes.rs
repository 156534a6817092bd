//! `[[routes]]`: aliases, weights, fallback and denial.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::helpers::*;
use crate::harness::{Client, Home, assert_contains, until};

fn route(pattern: &str, action: &str) -> String {
    format!("[[routes]]\nmatch = {{ {pattern} }}\n{action}\n")
}

fn home(routes: &[String]) -> Home {
    Home::new().agent("a", "echo").agent("b", "echo").agent("c", "echo").file("skep.toml", routes.concat())
}

/// The agent that the task made by this request went to.
async fn reached(client: &Client, path: &str, body: Value) -> String {
    let reply = client.post(&format!("{path}?mode=async"), body).await;
    client.task(&task_id(reply.json.get("result").unwrap_or(&reply.json))).await.string("targetAgent")
}

async fn over_rest(client: &Client, agent: &str, context: Option<usize>) -> String {
    let body = json!({ "targetAgent": agent, "contextId": context.map(|number| number.to_string()) });
    reached(client, "/a2a/tasks", body).await
}

#[tokio::test]
async fn the_first_match_wins_on_every_protocol() {
    let routes = [
        route("targetagent = 'front', a2amethod = 'tools/*'", "to = 'a'"),
        route("targetagent = 'front', region = 'eu-*', source = '/tests'", "to = 'a'"),
        route("targetagent = 'front', type = '*.orders.*.req'", "to = 'a'"),
        route("targetagent = 'fr*', a2amethod = 'message/send'", "to = 'b'"),
        route("targetagent = 'front'", "to = 'c'"),
    ];
    let server = home(&routes).serve().await;
    let call = |method| request(1, method, json!({ "_agentId": "front", "name": "x" }));
    let native = |more| event("e", merged(more, json!({ "targetagent": "front" })));
    for (body, agent) in [
        (call("tools/call"), "a"),
        (call("orders/place"), "a"),
        (call("message/send"), "b"),
        (call("other"), "c"),
        (native(json!({ "region": "eu-north" })), "a"),
        (native(json!({ "region": "us-east" })), "c"),
        (native(json!({ "a2amethod": "tools/call" })), "c"),
        (native(json!({ "type": "tools/call" })), "a"),
        (request(1, "message/send", to("a", "")), "a"),
    ] {
        assert_eq!(reached(&server, RPC, body.clone()).await, agent, "{body}");
    }
    assert_eq!(over_rest(&server, "front", None).await, "b");
    assert_eq!(reached(&server, "/a2a/tasks", json!({ "targetAgent": "front", "skill": "x" })).await, "b");
}

#[tokio::test]
async fn weights_share_the_tasks_and_a_context_stays_with_its_agent() {
    let server = home(&[route("targetagent = 'front'", "to = { a = 80, b = 20, c = 0 }")]).serve().await;
    let spread =
        async |client: &Client| join_all((0..200).map(|n| over_rest(client, "front", Some(n)))).await;
    let by_context = spread(&server).await;
    let one_off = join_all((0..200).map(|_| over_rest(&server, "front", None))).await;
    for agents in [&by_context, &one_off] {
        let share = |name| agents.iter().filter(|agent| *agent == name).count();
        // More than five standard deviations either way.
        assert!((10..=72).contains(&share("b")) && share("c") == 0, "{agents:?}");
    }
    assert_eq!(spread(&*server.crash_and_restart().await).await, by_context);
}

#[tokio::test]
async fn an_ordered_stream_stays_with_one_agent() {
    let server = home(&[route("targetagent = 'front'", "to = { a = 1, b = 1 }")]).serve().await;
    let member = |seq| request("s", "message/send", json!({ "_agentId": "front", "_seq": seq }));
    let agents = join_all((1..=20).map(|seq| reached(&server, RPC, member(seq)))).await;
    assert_eq!(BTreeSet::from_iter(agents).len(), 1);
}

#[tokio::test]
async fn the_fallback_takes_over_from_a_missing_or_offline_agent() {
    let routes =
        ["cards.ttl = '2s'\n".into(), route("targetagent = 'front'", "to = 'pager'\nfallback = 'a'")];
    let server = home(&routes).serve().await;
    assert_eq!(over_rest(&server, "front", None).await, "a");
    server.register("pager").await;
    assert_eq!(over_rest(&server, "front", None).await, "pager");
    until("it is offline", async || {
        server.get("/a2a/cards/card/acme/ops/pager").await["status"] == "offline"
    })
    .await;
    assert_eq!(over_rest(&server, "front", None).await, "a");
}

#[tokio::test]
async fn a_denied_task_is_refused_however_it_is_addressed() {
    let routes = [route("a2amethod = 'admin/*'", "deny = true"), route("targetagent = 'b'", "deny = true")];
    let server =
        home(&routes).agent("fixture", "fixture").file("agents/fixture.toml", "allow.agents = ['*']");
    let server = server.serve().await;
    assert_error(&server.attempt("admin/reset", to("a", "")).await, -32003, "route");
    let disguised =
        json!({ "mcptype": "request", "a2amethod": "fine", "data": request(1, "admin/reset", to("a", "")) });
    assert_error(&server.post(RPC, event("e", disguised)).await["data"], -32003, "route");
    let native = json!({ "type": "admin/reset", "a2amethod": "fine", "targetagent": "a" });
    server.post(RPC, event("e", native)).await.assert_refused(403, "route");
    assert_error(&Socket::open(&server).await.call("admin/reset", to("a", "")).await, -32003, "route");
    for name in ["b", "default/default/b"] {
        server.call(name, "").await.assert_refused(403, "route");
    }
    assert_eq!(server.get("/a2a/tasks").await["total"], 0);
    assert_contains(&server.call("fixture", "call 1 b hi").await.data(), "route");
}

#[tokio::test]
async fn routes_reload_and_a_bad_edit_changes_nothing() {
    let server = home(&[route("targetagent = 'a'", "to = 'b'")]).serve().await;
    assert_eq!(over_rest(&server, "a", None).await, "b");
    server.home.file("skep.toml", route("targetagent = 'a'", "to = 'c'"));
    until("it has reloaded", async || over_rest(&server, "a", None).await == "c").await;
    server.home.file("skep.toml", route("targetagent = 'a'", "too = 'b'"));
    server.logs("too").await;
    assert_eq!(over_rest(&server, "a", None).await, "c");
}

#[tokio::test]
async fn a_bad_route_or_sink_stops_the_start_and_says_why() {
    let sink = |topic, url| format!("[[sinks]]\nname = 'pager'\ntopic = '{topic}'\nurl = '{url}'\n");
    let action = |action| route("targetagent = 'a'", action);
    for (settings, why) in [
        (action("to = 'b'\ndeny = true"), "deny"),
        (action("to = { b = 0 }"), "weight"),
        (route("_agentId = 'a'", "deny = true"), "targetagent"),
        (route("targetagent = { name = 'a' }", "deny = true"), "targetagent"),
        (sink("a.>.b", "https://example.com"), ">"),
        (sink("a", "example.com"), "example.com"),
        (sink("a", "https://example.com").repeat(2), "pager"),
    ] {
        let ran = Home::new().file("skep.toml", settings).run(&["serve", "--listen", "127.0.0.1:0"]).await;
        assert_contains(ran.error(), why);
    }
}

#[tokio::test]
async fn a_slip_in_an_attributes_name_is_pointed_out() {
    let server =
        home(&[route("method = 'admin/*', target = 'a', region = 'eu'", "deny = true")]).serve().await;
    server.logs("did you mean `a2amethod`?").await;
    server.logs("did you mean `targetagent`?").await;
    assert!(!server.log().contains("region"));
}
