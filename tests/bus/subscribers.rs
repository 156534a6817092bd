//! Wasm agents and web services as subscribers.

use std::fs;

use serde_json::{Value, json};
use tokio::net::{TcpSocket, TcpStream};

use super::helpers::*;
use crate::harness::{Client, Home, Server, assert_contains, until};

const QUICK: &str = "[topics]\ntries = 3\nbackoff = '10ms'\n";
const SUBSCRIBED: &str = "subscribe = ['jobs.*']\nallow.publish = ['done', 'jobs.*']";

async fn loaded(home: &Home) -> Server {
    home.serve_in(&[]).await
}

async fn count(client: &Client, query: &str) -> Value {
    client.get(&format!("/a2a/tasks?{query}")).await["total"].clone()
}

#[tokio::test]
async fn an_agent_gets_each_event_as_a_task() {
    let server = loaded(&Home::with_fixture(SUBSCRIBED)).await;
    let native = json!({ "subject": "jobs.a", "datacontenttype": "text/plain", "data": "task", "seq": "9" });
    let sum = json!({ "_topic": "jobs.a", "name": "add", "arguments": { "a": 2, "b": 3 } });
    server.publish("other", "task").await;
    server.publish("jobs.a", "task").await;
    server.post(RPC, event("e", native)).await;
    server.rpc("tools/call", sum).await;
    until("all have run", async || count(&server, "state=completed").await == 3).await;

    let mut results = Vec::new();
    for task in server.get("/a2a/tasks").await["tasks"].as_array().unwrap().iter().rev() {
        results.push(serde_json::from_str(&server.task(&task_id(task)).await.string("result")).unwrap());
    }
    let extra = json!({ "caller": "agent:fixture", "topic": "jobs.a" });
    let expected = json!([{ "method": "message/send", "extra": extra }, { "method": "com.example.ping", "extra": extra }, 5]);
    assert_has(&Value::Array(results), expected);
}

#[tokio::test]
async fn an_agent_that_was_away_catches_up_in_order() {
    let home = Home::with_fixture(SUBSCRIBED).file("skep.toml", "[topics]\ntries = 1");
    let mut server = loaded(&home).await;
    server.publish("jobs.a", "publish done 0").await;
    until("it has run", async || count(&server, "state=completed").await == 1).await;
    server.stop().await;

    fs::remove_file(home.path("agents/fixture.wasm")).unwrap();
    let server = loaded(&home).await;
    for number in 1..20 {
        server.publish("jobs.a", &format!("publish done {number}")).await;
    }
    let server = server.crash_and_restart().await;
    home.agent("fixture", "fixture");
    let mut done = server.replay("done").await;
    for number in 0..20 {
        assert_eq!(done.next().await["data"], number.to_string());
    }
}

#[tokio::test]
async fn an_event_that_an_agent_keeps_failing_becomes_a_dead_letter() {
    let server = loaded(&Home::with_fixture(SUBSCRIBED).file("skep.toml", QUICK)).await;
    server.publish("jobs.a", "fail no luck").await;
    server.publish("jobs.a", "publish done next").await;
    assert_eq!(server.replay("done").await.next().await["data"], "next");
    assert_eq!(count(&server, "state=failed").await, 3);
    assert_contains(&server.replay("skep.dead.fixture").await.next().await.to_string(), "fail no luck");
}

#[tokio::test]
async fn agents_that_feed_each_other_are_stopped_at_call_depth() {
    let home = Home::with_fixture(SUBSCRIBED).file("skep.toml", format!("limits.call_depth = 3\n{QUICK}"));
    let server = loaded(&home).await;
    let mut jobs = server.listen("jobs.a").await;
    server.publish("jobs.a", &format!("{}echo", "publish jobs.a ".repeat(10))).await;
    jobs.next().await;
    let (first, second) = (jobs.next().await, jobs.next().await);
    let differing =
        |name: &&String| first[name] != second[name] && !["id", "source", "time", "data"].contains(&&***name);
    assert_eq!(first.as_object().unwrap().keys().find(differing), None, "hops are counted beside the event");

    // Each of these runs behind whatever hop was waiting, so the loop has had its ten turns.
    let mut done = server.listen("done").await;
    for _ in 0..10 {
        server.publish("jobs.a", "publish done turn").await;
        done.next().await;
    }
    until("all have ended", async || count(&server, "state=working").await == 0).await;
    let hops = count(&server, "").await.as_u64().unwrap() - 10;
    assert!((3..=4).contains(&hops), "{hops}");
}

#[tokio::test]
async fn a_sink_is_posted_each_event_in_order_across_a_crash() {
    let receiver = Receiver::start().await;
    let mut server = loaded(&Home::new().file("skep.toml", receiver.sink("pager", "alerts.>"))).await;
    let native = event("e", json!({ "subject": "alerts.a", "city": "Tromsø", "data_base64": "/wAB" }));
    server.publish("other", "unwanted").await;
    server.post(RPC, native.clone()).await;
    let first = receiver.up_to(|_| true).await.remove(0);
    assert!(first.headers["content-type"].to_str().unwrap().starts_with(STRUCTURED));
    assert_eq!(first.path, "/pager");
    assert_stamped(&first.json, native);

    receiver.answer(|_| 500);
    for message in ["1", "2", "3"] {
        server.publish("alerts.a", message).await;
    }
    receiver.up_to(|post| post.status == 500).await;
    server.kill().await;
    receiver.answer(|_| 200);
    let _server = server.home.serve().await;
    let posts = receiver.up_to(|post| post.message() == "3").await;
    let taken = posts.iter().filter(|post| post.status == 200 && !post.message().is_empty());
    assert_eq!(taken.map(|post| post.message()).collect::<Vec<_>>(), ["1", "2", "3"]);
}

#[tokio::test]
async fn an_event_that_a_sink_keeps_refusing_becomes_a_dead_letter() {
    let receiver = Receiver::start().await;
    receiver.answer(|post| match post.message() {
        "poison" => 500,
        "moved" => 307,
        _ => 204,
    });
    let server =
        loaded(&Home::new().file("skep.toml", QUICK.to_owned() + &receiver.sink("pager", "alerts"))).await;
    for message in ["poison", "moved", "fine"] {
        server.publish("alerts", message).await;
    }
    let posts = receiver.up_to(|post| post.message() == "fine").await;
    assert_eq!(posts.iter().map(|post| post.status).collect::<Vec<_>>(), [500, 500, 500, 307, 307, 307, 204]);
    let mut dead = server.replay("skep.dead.pager").await;
    for message in ["poison", "moved"] {
        assert_contains(&dead.next().await.to_string(), message);
    }
}

/// A loopback port that refuses connections until it is opened, and a sink that posts to it.
fn closed_sink(filter: &str) -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, format!("[[sinks]]\nname = 'closed'\ntopic = '{filter}'\nurl = '{url}'\n"))
}

fn open(socket: TcpSocket, receiver: &Receiver) {
    let (listener, address) = (socket.listen(16).unwrap(), receiver.origin.replace("http://", ""));
    tokio::spawn(async move {
        while let Ok((mut from, _)) = listener.accept().await {
            let mut to = TcpStream::connect(&address).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut from, &mut to).await });
        }
    });
}

#[tokio::test]
async fn an_unreachable_sink_waits_without_using_tries_or_holding_up_another() {
    let (refusing, late, (socket, closed)) =
        (Receiver::start().await, Receiver::start().await, closed_sink("alerts"));
    refusing.answer(|_| 500);
    let settings = [QUICK, &closed, &refusing.sink("refusing", "alerts")].concat();
    let server = loaded(&Home::new().file("skep.toml", settings)).await;
    for message in ["1", "2", "3"] {
        server.publish("alerts", message).await;
    }
    // By now, a sink that used its tries would have given up on the first event.
    refusing.up_to(|post| post.message() == "3").await;
    open(socket, &late);
    let posts = late.up_to(|post| post.message() == "3").await;
    assert_eq!(posts.iter().map(|post| post.message()).collect::<Vec<_>>(), ["1", "2", "3"]);
}

#[tokio::test]
async fn a_sink_that_retention_overtook_is_logged_and_goes_on() {
    let (receiver, (socket, closed)) = (Receiver::start().await, closed_sink("alerts"));
    let home = Home::new().file("skep.toml", &closed);
    let mut server = loaded(&home).await;
    let seen = server.publish("other", "").await;
    server.publish("alerts", "missed").await;
    server.stop().await;

    let mut server =
        loaded(&home.file("skep.toml", format!("topics.retention = '1ms'\ntasks.sweep = '10ms'\n{closed}")))
            .await;
    let resume = server.with("Last-Event-ID", &seen.to_string());
    until("it is gone", async || resume.listen("alerts").await.frame().await.unwrap().name.is_some()).await;
    server.stop().await;

    open(socket, &receiver);
    let server = loaded(&home.file("skep.toml", closed)).await;
    server.publish("alerts", "fresh").await;
    assert_eq!(receiver.up_to(|post| post.message() == "fresh").await.len(), 1);
    server.logs("sink:closed fell behind").await;
}

#[tokio::test]
async fn a_sink_that_is_added_live_starts_from_then_and_may_take_binary_mode() {
    let (receiver, server) = (Receiver::start().await, loaded(&Home::new()).await);
    server.publish("alerts", "before its time").await;
    server.home.file("skep.toml", receiver.sink("pager", "alerts") + "mode = 'binary'");
    server.logs("reloaded").await;
    server.post(RPC, event("e", json!({ "subject": "alerts", "city": "Tromsø", "data": [1] }))).await;
    let post = receiver.up_to(|_| true).await.remove(0);
    assert_eq!(["ce-id", "ce-city"].map(|name| &post.headers[name]), ["e", "Troms%C3%B8"]);
    assert_eq!(post.json, json!([1]));
}
