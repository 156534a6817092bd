//! Topics, ordered streams and webhooks across nodes.

use futures_util::future::join_all;
use serde_json::json;

use super::{alike, nodes};
use crate::bus::helpers::{ASYNC, Bus, RPC, Receiver, merged, request, text, to};
use crate::harness::{Home, Nats, until};

#[tokio::test]
async fn each_event_reaches_an_agent_and_a_sink_once_and_every_listener() {
    let (nats, receiver) = (Nats::start(1, ""), Receiver::start().await);
    let home = || Home::with_fixture("subscribe = ['jobs']").file("skep.toml", receiver.sink("copy", "jobs"));
    let mut all = nodes(&nats, [home(), home(), home()]).await;
    let mut listener = all[2].listen("jobs").await;
    let mut sent = Vec::new();
    // Each node in turn stops, and so the one that reads for the subscribers does.
    for stopped in 0..3 {
        for n in 0..10 {
            sent.push(format!("increment {stopped}-{n}"));
            all[stopped + n % (3 - stopped)].publish("jobs", sent.last().unwrap()).await;
            assert_eq!(listener.message().await, *sent.last().unwrap());
        }
        receiver.up_to(|post| post.message() == sent.last().unwrap()).await;
        until("the agent has had all", async || {
            all[2].get("/a2a/tasks?state=COMPLETED").await["total"] == sent.len()
        })
        .await;
        if stopped < 2 {
            all[stopped].stop().await;
        }
    }
    let mut posted: Vec<_> = receiver.posts().iter().map(|post| post.message().to_owned()).collect();
    let count = posted.len();
    posted.dedup();
    // A stop may come between a post and the storing of the sink's place.
    assert!(posted == sent && count <= sent.len() + 2, "{count} posts: {posted:?}");
    for command in &sent {
        assert_eq!(all[2].call("fixture", command).await.data(), "2");
    }
}

#[tokio::test]
async fn an_ordered_stream_keeps_its_order_whichever_nodes_get_its_numbers() {
    let nats = Nats::start(1, "");
    let all: [_; 3] = alike(&nats, "").await;
    let member = |seq: usize| merged(to("fixture", "increment n"), json!({ "_streamId": "s", "_seq": seq }));
    let send =
        async |(place, seq): (usize, usize)| (seq, all[place % 3].rpc("message/send", member(seq)).await);
    let results =
        join_all([12, 7, 3, 9, 11, 2, 7, 5, 10, 4, 8, 6, 1, 1].into_iter().enumerate().map(send)).await;
    for (seq, result) in &results {
        assert_eq!((text(result), &result["contextId"]), (seq.to_string(), &results[0].1["contextId"]));
    }
    let other_body = all[0].attempt("message/send", merged(member(3), json!({ "message": "echo" }))).await;
    assert_eq!(other_body["error"]["code"], -32602);
}

#[tokio::test]
async fn a_webhook_set_on_one_node_is_deleted_on_another_and_outlives_its_node() {
    let (nats, receiver) = (Nats::start(1, ""), Receiver::start().await);
    let home =
        || Home::with_fixture("").file("skep.toml", format!("webhooks.allow = ['{}']", receiver.origin));
    let [a, mut b, c] = nodes(&nats, [home(), home(), home()]).await;
    let task = a.call("fixture", "ask").await.string("taskId");
    let hook = |id: &str| json!({ "taskId": task, "id": id, "url": format!("{}/{id}", receiver.origin) });
    b.rpc("notification/config/set", hook("kept")).await;
    a.rpc("notification/config/set", hook("deleted")).await;
    c.rpc("notification/config/delete", hook("deleted")).await;
    b.kill().await;
    c.answer(&task, "Oslo").await.data();
    let posts = receiver.up_to(|post| post.json["state"] == "COMPLETED").await;
    assert!(posts.iter().all(|post| post.path == "/kept"), "{posts:?}");
}

#[tokio::test]
async fn replies_and_live_events_are_heard_on_other_nodes() {
    let nats = Nats::start(1, "");
    let [a, b] = alike(&nats, "").await;
    let mut replies = b.listen("answers").await;
    a.post(ASYNC, request(7, "message/send", merged(to("echo", "hi"), json!({ "_replyTo": "answers" }))))
        .await;
    assert_eq!(text(&replies.next().await["data"]["result"]), "hi");

    let mut live = b.listen("skep.tasks.echo").await;
    let calling = async {
        loop {
            a.post(RPC, request(1, "message/send", to("echo", "again"))).await;
        }
    };
    tokio::select! {
        event = live.next() => assert_eq!(event["subject"], "skep.tasks.echo"),
        () = calling => {}
    }
}

#[tokio::test]
async fn an_mcp_call_is_cancelled_through_another_node() {
    let nats = Nats::start(1, "");
    let [a, b] = alike(&nats, "").await;
    a.register("pager").await;
    a.get("/a2a/inbox/pager?timeout=1").await;
    let [a, b] = [&a, &b]
        .map(|node| node.with("Mcp-Session-Id", "one").with("Accept", "application/json, text/event-stream"));
    let call = request(5, "tools/call", json!({ "name": "ask", "arguments": { "message": "wake" } }));
    let cancel = async {
        until("it is cancelled", async || {
            b.post("/agents/pager/mcp", json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 5 } })).await;
            b.get("/a2a/tasks?state=CANCELLED").await["total"] == 1
        })
        .await;
    };
    tokio::join!(a.post("/agents/pager/mcp", call), cancel);
}
