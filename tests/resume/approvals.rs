//! Skills that wait for a person's approval.

use serde_json::{Value, json};

use super::{first_pending, pending, timeline_entry};
use crate::harness::{Client, Home, Reply, Server, assert_contains, key_entry};

const RULE: &str = "[[approvals]]\nskills = ['add']\nby = ['key:ann', 'key:bob']";

async fn gateway(rule: &str) -> Server {
    let keys =
        ["ann", "bob", "eve"].map(|name| key_entry(name, "")).concat() + &key_entry("root", "role = 'admin'");
    let home = Home::with_fixture(rule).agent("parent", "fixture").file("skep.toml", keys);
    home.file("agents/parent.toml", "allow.agents = ['*']").serve().await
}

fn keys<const N: usize>(server: &Server, names: [&str; N]) -> [Client; N] {
    names.map(|name| server.bearing(&format!("{name}-secret")))
}

async fn start_adding(client: &Client) -> String {
    let body = json!({ "targetAgent": "fixture", "skill": "add", "message": { "a": 40, "b": 2 } });
    client.post("/a2a/tasks?mode=async", body).await.string("taskId")
}

async fn decide(client: &Client, id: &str, decision: Value) -> Reply {
    client.post(&format!("/a2a/tasks/{id}/approval"), decision).await
}

#[tokio::test]
async fn a_listed_skill_starts_once_a_named_person_approves() {
    let server = gateway(RULE).await;
    let id = start_adding(&server.bearing("ann-secret")).await;
    let server = server.crash_and_restart().await;
    let [ann, bob, eve] = keys(&server, ["ann", "bob", "eve"]);
    let task = ann.task(&id).await;
    assert_eq!((&task["state"], &task["approval"]), (&"SUBMITTED".into(), &"pending".into()));

    let listed = pending(&bob).await.remove(0);
    assert_eq!((&listed["skill"], &listed["caller"]), (&"add".into(), &"key:ann".into()));
    assert_eq!(listed["parts"][0]["data"], json!({ "a": 40, "b": 2 }));
    for (other, status) in [(&ann, 403), (&eve, 404)] {
        assert!(pending(other).await.is_empty());
        assert_eq!(decide(other, &id, json!({ "approve": true })).await.status, status);
    }
    // An answer is no approval, and can't change the arguments.
    assert_eq!(ann.answer(&id, "yes").await.status, 409);

    assert_eq!(decide(&bob, &id, json!({ "approve": true })).await.status, 200);
    assert_eq!(ann.wait(&id).await.result(), "42");
    assert_eq!(timeline_entry(&ann, &id, "approved").await["by"], "key:bob");
    assert_eq!(decide(&bob, &id, json!({ "approve": false })).await.status, 409);
    assert!(pending(&bob).await.is_empty());
}

#[tokio::test]
async fn a_denied_task_is_rejected() {
    let server = gateway(RULE).await;
    let [ann, root] = keys(&server, ["ann", "root"]);
    let id = start_adding(&ann).await;
    decide(&root, &id, json!({ "approve": false, "reason": "too much" })).await;
    let task = ann.task(&id).await;
    assert_eq!(task["errorCode"], "rejected");
    assert_contains(&task.string("error"), "key:root denied it: too much");
}

#[tokio::test]
async fn no_other_name_reaches_an_agents_only_skill_unapproved() {
    let home = Home::new().agent("weather", "weather-agent").conformance("rust", RULE);
    let server = home.file("agents/weather.toml", RULE.replace("add", "get-weather")).serve().await;
    for skill in [json!(null), json!("other"), json!(""), json!("GET-WEATHER")] {
        let body = json!({ "targetAgent": "weather", "skill": skill, "message": "Oslo" });
        let id = server.post("/a2a/tasks?mode=async", body).await.string("taskId");
        assert_eq!(server.task(&id).await["approval"], "pending", "{skill}");
    }
    let unlisted = json!({ "targetAgent": "it", "skill": "greet", "message": "Ann" });
    assert_eq!(server.post("/a2a/tasks", unlisted).await.data(), "Hello, Ann!");
}

#[tokio::test]
async fn a_task_that_has_left_memory_can_be_decided_or_expire() {
    let server = Home::with_fixture(RULE)
        .agent("clock", "fixture")
        .file("skep.toml", "tasks.input_wait = '10s'")
        .serve_in(&[])
        .await;
    let [approved, cancelled, forgotten] =
        [start_adding(&server).await, start_adding(&server).await, start_adding(&server).await];
    // A sleep serves as the clock, since to look at the tasks would keep them in memory.
    server.call("clock", "pause 2500").await.data();
    assert_eq!(decide(&server, &approved, json!({ "approve": true })).await.status, 200);
    assert_eq!(server.cancel(&cancelled).await.status, 200);
    assert_eq!(server.wait(&approved).await.result(), "42");
    assert_contains(&server.wait(&forgotten).await.string("error"), "no approval came");
}

#[tokio::test]
async fn every_protocol_waits() {
    let server = gateway(RULE).await;
    let [ann, bob] = keys(&server, ["ann", "bob"]);
    let rpc = |method: &str, params| json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let arguments = json!({ "a": 40, "b": 2 });
    let message = json!({ "messageId": "m", "role": "ROLE_USER", "parts": [{ "data": arguments }], "metadata": { "skill": "add" } });
    for (path, body) in [
        ("/mcp", rpc("tools/call", json!({ "name": "fixture__add", "arguments": arguments }))),
        ("/agents/fixture", rpc("SendMessage", json!({ "message": message }))),
        (
            "/a2a/rpc",
            rpc("tools/call", json!({ "_agentId": "fixture", "name": "add", "arguments": arguments })),
        ),
    ] {
        let approving = async {
            let id = first_pending(&bob).await;
            decide(&bob, &id, json!({ "approve": true })).await;
            id
        };
        let (_, id) = tokio::join!(ann.post(path, body), approving);
        assert_eq!(ann.wait(&id).await.result(), "42", "{path}");
    }
}

#[tokio::test]
async fn a_child_waits_too_and_its_parents_caller_cannot_approve_it() {
    let server = gateway(&RULE.replace("'add'", "'*'")).await;
    let [ann, bob] = keys(&server, ["ann", "bob"]);
    let parent = ann.start("parent", "call 1 fixture echo hi").await;
    let child = first_pending(&bob).await;
    assert_eq!(decide(&ann, &child, json!({ "approve": true })).await.status, 403);
    decide(&bob, &child, json!({ "approve": true })).await;
    assert_eq!(ann.wait(&parent).await.result(), "hi");
}

#[tokio::test]
async fn the_commands_list_and_decide() {
    let server = Home::with_fixture(RULE).agent("asker", "fixture").serve().await;
    let url = format!("http://{}", server.address);
    let skep = async |args: &[&str]| server.home.run(&[args, &["--url", &url]].concat()).await;
    let [approved, denied] = [start_adding(&server).await, start_adding(&server).await];
    assert_contains(skep(&["approvals"]).await.output(), r#"{"a":40,"b":2}"#);
    skep(&["approve", &approved]).await.output();
    skep(&["deny", &denied, "--reason", "too much"]).await.output();
    assert_eq!(server.wait(&approved).await.result(), "42");
    assert_contains(skep(&["task", &denied]).await.output(), "too much");

    let asking = server.call("asker", "confirm Sure?").await.string("taskId");
    assert_eq!(skep(&["answer", &asking, "yes"]).await.output(), "yes\n");
    let waiting = start_adding(&server).await;
    skep(&["cancel", &waiting]).await.output();
    assert_eq!(server.task(&waiting).await["state"], "CANCELLED");
}
