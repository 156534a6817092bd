//! `/a2a/ws`: dialogue, subscriptions and serving.

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use super::helpers::*;
use crate::harness::{Home, key_entry};

#[tokio::test]
async fn a_dialogue_stays_on_one_socket_while_other_requests_are_in_flight() {
    let server = Home::with_fixture("").serve().await;
    let mut socket = Socket::open(&server).await;
    socket.send(request(7, "message/send", to("fixture", "sleep 600000"))).await;
    let update = socket.next().await;
    assert_has(&update, json!({ "method": "task/update", "id": null, "params": { "requestId": 7 } }));

    socket.send(request("7", "message/send", to("fixture", "ask"))).await;
    let mut messages = vec![socket.next().await];
    while messages.last().unwrap().get("id").is_none() {
        messages.push(socket.next().await);
    }
    let question = messages.pop().unwrap();
    assert_has(&question, json!({ "id": "7", "result": { "state": "INPUT_REQUIRED" } }));
    let chunk = messages.iter().find(|update| update["params"]["kind"] == "chunk").unwrap();
    assert_has(&chunk["params"], json!({ "requestId": "7", "data": "before " }));
    let answer = json!({ "taskId": question["result"]["taskId"], "message": "Oslo" });
    assert_eq!(text(&socket.call("message/send", answer).await["result"]), "before You said Oslo");

    let sleeper = task_id(&update["params"]);
    socket.send(request("follow", "task/subscribe", json!({ "taskId": sleeper }))).await;
    while socket.next().await["params"]["requestId"] != "follow" {}
    server.cancel(&sleeper).await;
    let mut replies = [socket.reply().await, socket.reply().await];
    replies.sort_by_key(|reply| reply["id"] == 7);
    assert_eq!(replies[0], response(&json!("follow"), server.task(&sleeper).await.json));
    assert_eq!(replies[1]["id"], 7);
}

#[tokio::test]
async fn the_socket_carries_batches_and_events_and_outlives_bad_frames() {
    let server = Home::with_fixture("").serve().await;
    let mut socket = Socket::open(&server).await;
    for (frame, code) in [("{", -32700), ("[]", -32600), (r#"{"jsonrpc":"2.0","id":1,"method":"x"}"#, -32601)]
    {
        socket.send(frame).await;
        assert_error(&socket.next().await, code, "");
    }
    socket
        .send(json!([request(1, "message/send", to("echo", "hi")), request(2, "task/get", json!({}))]))
        .await;
    let expected =
        json!([{ "id": 1, "result": { "state": "COMPLETED" } }, { "id": 2, "error": { "code": -32602 } }]);
    assert_has(&socket.reply().await, expected);
    socket.send(event("e", json!({ "targetagent": "echo", "data": [1] }))).await;
    assert_has(&socket.reply().await, json!({ "type": RESPONSE, "collaborationid": "e" }));

    socket.stream.send(Message::Ping("there?".into())).await.unwrap();
    while socket.stream.next().await.unwrap().unwrap() != Message::Pong("there?".into()) {}
}

#[tokio::test]
async fn closing_the_socket_cancels_no_task() {
    let server = Home::new().serve().await;
    server.register("pager").await;
    let mut socket = Socket::open(&server).await;
    socket.send(request(1, "message/send", to("pager", "hi"))).await;
    let job = server.take("pager").await;
    socket.stream.close(None).await.unwrap();
    while socket.try_next().await.is_some() {}
    assert_eq!(server.finish(&job, json!("paged")).await, 202);
    assert_eq!(server.wait(&task_id(&job["params"])).await["result"], "paged");
}

#[tokio::test]
async fn subscriptions_deliver_until_they_are_ended() {
    let server = Home::new().serve().await;
    let old = server.publish("news.a", "old").await;
    let mut socket = Socket::open(&server).await;
    let delivery = |subscription: &serde_json::Value, offset: u64, topic: &str| {
        let params = json!({ "subscription": subscription, "offset": offset, "event": { "subject": topic } });
        notification("topic/event", params)
    };
    let all =
        socket.call("topic/subscribe", json!({ "topic": "news.*", "from": "earliest" })).await["result"]
            .take();
    assert_has(&socket.next().await, delivery(&all["subscription"], old, "news.a"));
    let live = socket.call("topic/subscribe", json!({ "topic": "*.a" })).await["result"].take();
    let offset = server.publish("news.b", "new").await;
    assert_has(&socket.next().await, delivery(&all["subscription"], offset, "news.b"));

    assert!(socket.call("topic/unsubscribe", all).await.get("result").is_some());
    server.publish("news.b", "unheard").await;
    let offset = server.publish("sport.a", "heard").await;
    assert_has(&socket.next().await, delivery(&live["subscription"], offset, "sport.a"));
    assert_error(&socket.call("topic/subscribe", json!({ "topic": "a.>.b" })).await, -32602, ">");
}

#[tokio::test]
async fn events_sent_down_one_socket_are_published_in_order() {
    let server = Home::new().serve().await;
    let (mut socket, mut news) = (Socket::open(&server).await, server.listen("news").await);
    for number in 0..200 {
        socket.send(notification("message/send", json!({ "_topic": "news", "message": number }))).await;
    }
    for number in 0..200 {
        assert_eq!(news.message().await, number);
    }
}

#[tokio::test]
async fn an_agent_is_served_on_the_socket() {
    let server = Home::new().serve().await;
    server.register("pager").await;
    let waiting = server.start("pager", "early").await;
    let mut socket = Socket::open(&server).await;
    assert_error(&socket.call("agent/serve", json!({ "agent": "nobody" })).await, -32602, "nobody");
    assert!(socket.call("agent/serve", json!({ "agent": "pager" })).await.get("result").is_some());
    let first = socket.next().await;
    let fresh = server.start("pager", "late").await;
    for (job, id, message) in [(socket.next().await, fresh, "late"), (first, waiting, "early")] {
        assert_has(&job, json!({ "method": "message/send", "params": { "taskId": id, "message": message } }));
        for chunk in 0..10 {
            socket
                .send(notification("task/progress", json!({ "id": job["id"], "chunk": chunk.to_string() })))
                .await;
        }
        socket.send(response(&job["id"], json!(" paged"))).await;
        assert_eq!(server.wait(&id).await["result"], "0123456789 paged");
    }
    socket.stream.close(None).await.unwrap();
    while socket.try_next().await.is_some() {}
    let after = server.start("pager", "for another worker").await;
    assert_eq!(server.take("pager").await["params"]["taskId"], after);
}

#[tokio::test]
async fn a_browser_passes_its_key_as_a_subprotocol() {
    let server = Home::with_fixture("").file("skep.toml", key_entry("owner", "")).serve().await;
    let offer = |protocols| ("Sec-WebSocket-Protocol", protocols);
    let good = offer("skep, bearer.owner-secret");
    for (headers, status) in [
        (&[][..], 401),
        (&[offer("skep, bearer.wrong")], 401),
        (&[good, ("Origin", "https://example.org")], 403),
    ] {
        assert_eq!(Socket::with(&server, headers).await.err(), Some(status));
    }
    let mut socket = Socket::with(&server, &[good]).await.unwrap();
    assert_eq!(socket.protocol.as_deref(), Some("skep"));
    let reply = socket.call("message/send", to("fixture", "task")).await;
    assert_eq!(described(&reply["result"])["extra"]["caller"], "key:owner");
}

#[tokio::test]
async fn events_sent_without_waiting_keep_their_order() {
    let server = Home::new().serve().await;
    let (mut news, mut socket) = (server.listen("news").await, Socket::open(&server).await);
    let numbered = |n: usize| notification("headline", json!({ "_topic": "news", "message": n.to_string() }));
    socket.send(Value::from_iter((0..500).map(numbered))).await;
    assert_eq!(news.message().await, "0");
    for n in 500..1000 {
        socket.send(numbered(n)).await;
    }
    for n in 1..1000 {
        assert_eq!(news.message().await, n.to_string());
    }
}
