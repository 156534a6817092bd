//! Checks that hold whatever else is set, sent or registered.

use serde_json::{Value, json};

use super::{admin_entry, key, reload};
use crate::bus::Bus;
use crate::harness::{Client, Home, Server, assert_contains, key_entry};

#[tokio::test]
async fn an_answer_needs_permission_for_the_name_that_was_asked_for() {
    let routes = "[[routes]]\nmatch = { targetagent = 'alias' }\nto = 'fixture'\n";
    let settings = |agents: &str| format!("{routes}{}", key_entry("ann", &format!("agents = [{agents}]")));
    let server = Home::with_fixture("").file("skep.toml", settings("'fixture', 'alias'")).serve().await;
    let ann = key(&server, "ann");
    let direct = ann.call("fixture", "ask").await.string("taskId");
    let routed = ann.call("alias", "ask").await.string("taskId");

    reload(&server, &settings("'alias'")).await;
    ann.answer(&direct, "Oslo").await.assert_refused(403, "may not call \"fixture\"");
    assert_eq!(ann.answer(&routed, "again").await["state"], "INPUT_REQUIRED");
    reload(&server, &settings("'echo'")).await;
    ann.answer(&routed, "Oslo").await.assert_refused(403, "may not call \"alias\"");
}

#[tokio::test]
async fn a_route_does_not_show_one_agents_tasks_under_another() {
    let routes = "[[routes]]\nmatch = { targetagent = 'alias' }\nto = 'fixture'";
    let server = Home::with_fixture("").file("skep.toml", routes).serve().await;
    let id = server.call("alias", "echo").await.string("taskId");
    for (agent, status) in [("alias", 200), ("fixture", 200), ("echo", 404)] {
        assert_eq!(server.get(&format!("/agents/{agent}/tasks/{id}")).await.status, status, "{agent}");
    }
}

#[tokio::test]
async fn no_form_of_arguments_gets_past_a_schema() {
    let server = Home::new().serve().await;
    let amount = json!({ "type": "integer", "maximum": 100 });
    let recursive =
        json!({ "properties": { "amount": amount, "and": { "$ref": "#" }, "or": { "$ref": "#" } } });
    for (agent, schema) in [("filter", recursive), ("pay", json!({ "properties": { "amount": amount } }))] {
        let card = json!({ "name": agent, "skills": [{ "id": "it", "inputSchema": schema }] });
        server.post(&format!("/a2a/cards/card/a/b/{agent}"), card).await;
    }
    let deep = (0..40).fold(json!(1), |inner, _| json!([inner]));
    for (amount, status) in [(100, 202), (999_999, 400)] {
        let padded = json!({ "amount": amount, "padding": deep });
        for body in [
            json!({ "targetAgent": "filter", "skill": "it", "parts": [{ "data": padded }] }),
            json!({ "targetAgent": "filter", "parts": [{ "data": padded }] }),
            json!({ "targetAgent": "filter", "skill": "it", "message": padded.to_string() }),
            json!({ "targetAgent": "pay", "skill": "it", "message": amount.to_string() }),
        ] {
            assert_eq!(server.post("/a2a/tasks?mode=async", body.clone()).await.status, status, "{body}");
        }
    }
}

#[tokio::test]
async fn arguments_are_checked_where_their_names_cannot_be_told() {
    let server = Home::new().serve().await;
    let plain = json!({ "properties": { "amount": { "maximum": 100 }, "to": {} }, "required": ["amount"] });
    let referring = json!({ "$ref": "#/$defs/a", "$defs": { "a": plain } });
    for (agent, schema) in [("plain", &plain), ("referring", &referring)] {
        let card = json!({ "name": agent, "skills": [{ "id": "it", "inputSchema": schema }] });
        server.post(&format!("/a2a/cards/card/a/b/{agent}"), card).await;
    }
    for body in [
        json!({ "targetAgent": "referring", "skill": "it", "message": r#"{"amount":999}"# }),
        json!({ "targetAgent": "referring", "parts": [{ "data": { "amount": 999 } }] }),
        json!({ "targetAgent": "plain", "skill": "it", "message": r#"{"amount":999,"\ud800":1}"# }),
        json!({ "targetAgent": "plain", "skill": "it", "message": r#"{"other":1}"# }),
    ] {
        assert_eq!(server.post("/a2a/tasks?mode=async", body.clone()).await.status, 400, "{body}");
    }
}

const FIRST: &str = "/a2a/cards/card/acme/default/bot";
const NEXT: &str = "/a2a/cards/card/other/default/bot";

/// A task that `acme/default/bot` has asked a question on.
async fn asked_by_first_holder(admin: &Client) -> String {
    admin.post(FIRST, json!({ "name": "Bot" })).await;
    let id = admin.start("bot", "my secret").await;
    let question = json!({ "outcome": "input-required", "parts": [{ "text": "Your password?" }] });
    admin.finish(&admin.take("bot").await, question).await;
    id
}

async fn inbox(server: &Client) -> Value {
    server.get("/a2a/inbox/bot?timeout=0").await.json
}

async fn gateway() -> Server {
    Home::new().file("skep.toml", admin_entry()).serve().await
}

#[tokio::test]
async fn an_answer_goes_to_the_agent_that_asked_and_not_to_its_names_next_holder() {
    let server = gateway().await;
    let id = asked_by_first_holder(&key(&server, "admin")).await;
    key(&server, "admin").delete(FIRST).await;
    key(&server, "admin").post(NEXT, json!({ "name": "Bot" })).await;
    key(&server, "admin").answer(&id, "hunter2").await.assert_refused(400, "the agent that asked is gone");

    let server = server.crash_and_restart().await;
    let admin = key(&server, "admin");
    admin.answer(&id, "hunter2").await.assert_refused(400, "the agent that asked is gone");
    assert_eq!(inbox(&admin).await, Value::Null);
    admin.delete(NEXT).await;
    admin.deploy("bot", std::fs::read(crate::harness::guest("echo")).unwrap()).await;
    admin.answer(&id, "hunter2").await.assert_refused(400, "the agent that asked is gone");

    admin.delete("/a2a/agents/bot/wasm").await;
    admin.post(FIRST, json!({ "name": "Bot" })).await;
    admin.post("/a2a/tasks?mode=async", json!({ "taskId": id, "message": "hunter2" })).await;
    assert_contains(&admin.take("bot").await.to_string(), "my secret");
}

#[tokio::test]
async fn an_answer_does_not_go_to_another_key_that_registers_the_same_identity() {
    let settings = admin_entry() + &key_entry("next", "role = 'worker'\nagents = ['bot']");
    let server = Home::new().file("skep.toml", settings).serve().await;
    let (admin, next) = (key(&server, "admin"), key(&server, "next"));
    let id = asked_by_first_holder(&admin).await;
    admin.delete(FIRST).await;
    next.post(FIRST, json!({ "name": "Bot" })).await;
    admin.answer(&id, "hunter2").await.assert_refused(400, "the agent that asked is gone");
    assert_eq!(inbox(&next).await, Value::Null);
}

#[tokio::test]
async fn a_queued_task_does_not_go_to_whoever_has_its_agents_name_after_a_restart() {
    let mut server =
        Home::new().agent("bot", "fixture").file("agents/bot.toml", "limits.concurrency = 1").serve().await;
    server.reaches(&server.start("bot", "sleep 600000").await, "WORKING").await;
    let queued = server.start("bot", "echo my secret").await;
    server.kill().await;
    std::fs::remove_file(server.home.path("agents/bot.wasm")).unwrap();
    let server = server.home.serve().await;
    server.post(NEXT, json!({ "name": "Bot" })).await;
    assert_eq!(server.wait(&queued).await["errorCode"], "interrupted");
    assert_eq!(inbox(&server).await, Value::Null);
}
