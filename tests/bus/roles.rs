//! Roles and caller isolation, on every part of the bus.

use reqwest::Method;
use serde_json::{Value, json};

use super::helpers::*;
use crate::harness::{Client, Home, Server, key_entry, until};

const WHO: [&str; 5] = ["owner", "other", "narrow", "worker", "admin"];

async fn gateway(more: &str) -> Server {
    let settings = [
        more.to_owned(),
        key_entry("owner", "publish = ['mine.>']\nsubscribe = ['mine.>']"),
        key_entry("other", "publish = ['mine.*.x']\nsubscribe = ['>']"),
        key_entry("narrow", "agents = ['echo', 'front']"),
        key_entry("worker", "role = 'worker'\nagents = ['pager']"),
        key_entry("rival", "role = 'worker'\nagents = ['rival']"),
        key_entry("admin", "role = 'admin'"),
        "[[routes]]\nmatch = { targetagent = 'front' }\nto = 'fixture'".into(),
    ];
    let server = Home::with_fixture("").file("skep.toml", settings.concat()).serve().await;
    key(&server, "worker").register("pager").await;
    server
}

fn key(server: &Server, name: &str) -> Client {
    server.bearing(&format!("{name}-secret"))
}

#[tokio::test]
async fn every_method_answers_every_role_as_its_row_says_over_http_and_websocket() {
    const OK: i64 = 0;
    const DENIED: i64 = -32003;
    const NO_TASK: i64 = -32001;
    const UNKNOWN: i64 = -32602;
    let receiver = Receiver::start().await;
    let server = gateway(&format!("webhooks.allow = ['{}']\n", receiver.origin)).await;
    let card =
        json!({ "org_id": "acme", "unit_id": "ops", "agent_id": "pager", "card": { "name": "pager" } });
    let own_task = json!({ "taskId": "TASK", "id": "hook", "url": receiver.origin });
    let (owners, workers) = ([OK, NO_TASK, NO_TASK, NO_TASK, OK], [DENIED, DENIED, DENIED, OK, OK]);
    #[rustfmt::skip]
    let rows = [
        ("message/send", to("fixture", "echo"), [OK, OK, DENIED, DENIED, OK]),
        ("message/send", to("front", "echo"), [OK, OK, OK, DENIED, OK]),
        ("tools/list", json!({ "_agentId": "fixture" }), [OK, OK, DENIED, DENIED, OK]),
        ("message/send", json!({ "_topic": "mine.a" }), [OK, DENIED, DENIED, DENIED, OK]),
        ("message/send", json!({ "_agentId": "echo", "_replyTo": "mine.a" }), [OK, DENIED, DENIED, DENIED, OK]),
        ("message/send", json!({ "taskId": "TASK", "message": "Oslo" }), owners),
        ("task/get", own_task.clone(), owners),
        ("task/cancel", own_task.clone(), owners),
        ("notification/config/set", own_task.clone(), owners),
        ("notification/config/get", own_task.clone(), owners),
        ("notification/config/list", own_task.clone(), owners),
        ("notification/config/delete", own_task.clone(), owners),
        ("agent/card/register", card.clone(), workers),
        ("agent/card/update", card.clone(), workers),
        ("agent/card/get", card.clone(), [OK, OK, UNKNOWN, OK, OK]),
        ("agent/card/delete", card, workers),
        ("methods/publish", json!({ "agent": "pager", "methods": [] }), workers),
    ];
    for (column, who) in WHO.into_iter().enumerate() {
        let (owner, mut socket) = (key(&server, "owner"), Socket::of_key(&server, who).await);
        for ((method, params, codes), over_socket) in rows.iter().flat_map(|row| [(row, false), (row, true)])
        {
            let mut params = params.clone();
            if params["taskId"] == "TASK" {
                params["taskId"] = owner.call("fixture", "ask").await.string("taskId").into();
                owner.rpc("notification/config/set", merged(own_task.clone(), params.clone())).await;
            }
            key(&server, "worker").register("pager").await;
            let reply = match over_socket {
                true => socket.call(method, params).await,
                false => key(&server, who).attempt(method, params).await,
            };
            assert_eq!(
                reply["error"]["code"].as_i64().unwrap_or(OK),
                codes[column],
                "{who}: {method}: {reply}"
            );
        }
    }
}

#[tokio::test]
async fn topics_inboxes_and_events_answer_every_role_as_their_rows_say() {
    let server = gateway("").await;
    for (column, who) in WHO.into_iter().enumerate() {
        let (client, mut socket) = (key(&server, who), Socket::of_key(&server, who).await);
        for (filter, statuses) in [
            ("mine.*", [200, 200, 403, 403, 200]),
            ("*.a", [403, 200, 403, 403, 200]),
            ("skep.>", [403, 403, 403, 403, 200]),
        ] {
            let reply = client.request(Method::GET, "/a2a/events").query(&[("topic", filter)]).send().await;
            assert_eq!(reply.unwrap().status(), statuses[column], "{who}: {filter}");
            let reply = socket.call("topic/subscribe", json!({ "topic": filter })).await;
            assert_eq!(reply["error"]["code"] == -32003, statuses[column] == 403, "{who}: {reply}");
        }
        drop(socket);
        for (attributes, statuses) in [
            (json!({ "subject": "mine.a" }), [202, 403, 403, 403, 202]),
            (json!({ "targetagent": "fixture" }), [200, 200, 403, 403, 200]),
            (json!({ "targetagent": "echo", "replyto": "mine.a" }), [200, 403, 403, 403, 200]),
        ] {
            assert_eq!(
                client.post(RPC, event("e", attributes.clone())).await.status,
                statuses[column],
                "{who}: {attributes}"
            );
        }
        let status = [403, 403, 403, 204, 204][column];
        assert_eq!(client.get("/a2a/inbox/pager?timeout=0").await.status, status, "{who}");
        let reply = Socket::of_key(&server, who).await.call("agent/serve", json!({ "agent": "pager" })).await;
        assert_eq!(reply["error"]["code"] == -32003, status == 403, "{who}: {reply}");
    }
}

#[tokio::test]
async fn lists_show_only_what_is_the_callers() {
    let server = gateway("").await;
    let id = key(&server, "owner").call("echo", "private").await.string("taskId");
    let narrow = key(&server, "narrow");
    assert_eq!(narrow.rpc("task/list", json!({})).await["total"], 0);
    let followed =
        Socket::of_key(&server, "narrow").await.call("task/subscribe", json!({ "taskId": id })).await;
    assert_error(&followed, -32001, "");
    for (who, sees_fixture) in [("owner", true), ("narrow", false)] {
        for method in ["methods/list", "agent/card/list"] {
            let list = key(&server, who).rpc(method, json!({})).await.to_string();
            assert_eq!(list.contains("fixture"), sees_fixture, "{who}: {list}");
        }
    }
}

#[tokio::test]
async fn the_registry_names_only_agents_that_the_caller_may_call() {
    let server = gateway(&key_entry("asker", "agents = ['registry', 'echo']")).await;
    for (who, told) in [("owner", true), ("asker", false)] {
        let answer = key(&server, who).call("registry", "Who adds integers?").await.data();
        assert_eq!(answer.contains("fixture"), told, "{who}: {answer}");
    }
}

#[tokio::test]
async fn only_those_who_serve_an_agent_may_answer_for_it() {
    let server = gateway("").await;
    let id = key(&server, "owner").start("pager", "").await;
    let job = key(&server, "worker").take("pager").await;
    for who in ["owner", "rival"] {
        let progress = notification("task/progress", json!({ "id": job["id"], "chunk": "forged" }));
        assert_eq!(key(&server, who).post(RPC, progress).await.status, 404);
        assert_eq!(key(&server, who).finish(&job, json!("forged")).await, 404);
    }
    assert_eq!(key(&server, "worker").finish(&job, json!("real")).await, 202);
    assert_eq!(key(&server, "owner").wait(&id).await["result"], "real");
    assert_eq!(key(&server, "rival").finish(&job, json!("forged")).await, 404);
}

#[tokio::test]
async fn callers_share_no_stream() {
    let server = gateway("").await;
    let member = merged(to("fixture", "task"), json!({ "_streamId": "s", "_seq": 1 }));
    let seen_by_agent = async |who| described(&key(&server, who).rpc("message/send", member.clone()).await);
    let (owners, others) = (seen_by_agent("owner").await, seen_by_agent("other").await);
    assert!(owners["id"] != others["id"] && owners["contextId"] != others["contextId"], "{owners} {others}");
}

#[tokio::test]
async fn a_rate_counts_each_member_of_a_batch_and_each_frame() {
    let limited = ["batcher", "talker"].map(|name| key_entry(name, "rate = '5/h'"));
    let server = gateway(&limited.concat()).await;
    let call = request(1, "message/send", to("echo", ""));
    key(&server, "batcher").post(RPC, Value::Array(vec![call.clone(); 20])).await;
    let mut socket = Socket::of_key(&server, "talker").await;
    for _ in 0..20 {
        socket.send(&call).await;
        socket.reply().await;
    }
    let started = key(&server, "admin").get("/a2a/tasks").await["total"].as_u64().unwrap();
    assert!((1..=10).contains(&started), "{started}");
}

#[tokio::test]
async fn a_removed_key_loses_its_open_socket() {
    let server = gateway("").await;
    let mut socket = Socket::of_key(&server, "owner").await;
    server.home.file("skep.toml", key_entry("admin", "role = 'admin'"));
    until("it is refused", async || key(&server, "owner").get("/a2a/tasks").await.status == 401).await;
    socket.send(request(1, "message/send", to("echo", ""))).await;
    let reply = socket.try_next().await;
    assert!(reply.as_ref().is_none_or(|reply| reply["error"].is_object()), "{reply:?}");
}

#[tokio::test]
async fn a_batch_of_events_that_a_rate_cuts_short_is_not_acknowledged() {
    let server = gateway(&key_entry("slow", "rate = '5/h'\npublish = ['news']")).await;
    let batch = Value::Array(vec![event("e", json!({ "subject": "news" })); 20]);
    assert_eq!(key(&server, "slow").post(RPC, batch).await.status, 429);
}
