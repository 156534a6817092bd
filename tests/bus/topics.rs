//! Publishing, and reading topics over SSE.

use reqwest::Method;
use serde_json::json;

use super::helpers::*;
use crate::harness::{Home, assert_contains, until};

#[tokio::test]
async fn a_filter_picks_its_topics_from_one_sequence() {
    let server = Home::new().serve().await;
    let topics = ["a", "a.b", "a.b.c", "a.x.c", "ab", "é ü/1.b"];
    let mut offsets = Vec::new();
    for topic in topics.iter().chain(&topics) {
        offsets.push(server.publish(topic, topic).await);
    }
    assert!(offsets.is_sorted_by(|a, b| a < b), "{offsets:?}");
    for (filter, expected) in [
        ("a", &["a"][..]),
        ("*", &["a", "ab"]),
        ("a.*", &["a.b"]),
        ("a.>", &["a.b", "a.b.c", "a.x.c"]),
        ("a.*.c", &["a.b.c", "a.x.c"]),
        ("*.b", &["a.b", "é ü/1.b"]),
        (">", &topics),
    ] {
        let mut events = server.replay(filter).await;
        // The second round shows that nothing else came in the first.
        for topic in expected.iter().chain(expected) {
            assert_eq!(events.next().await["subject"], *topic, "{filter}");
        }
    }
}

#[tokio::test]
async fn a_bad_topic_or_filter_is_refused() {
    let server = Home::new().serve().await;
    server.publish(&"x".repeat(255), "the longest").await;
    for topic in ["", "a..b", "a.", "a.*", "a.>", &"é".repeat(128)] {
        assert_error(&server.attempt("message/send", json!({ "_topic": topic })).await, -32602, "topic");
    }
    for (query, why) in [("", "topic"), ("topic=a.%3E.b", ">"), ("topic=a&from=soon", "from")] {
        server.get(&format!("/a2a/events?{query}")).await.assert_refused(400, why);
    }
}

#[tokio::test]
async fn a_reader_starts_from_now_from_the_earliest_or_where_it_stopped() {
    let server = Home::new().serve().await;
    let first = server.publish("news", "one").await;
    let second = server.publish("news", "two").await;
    let server = server.crash_and_restart().await;
    // A browser reconnects to the same URL, so the header has to win over `from`.
    let resume = server.with("Last-Event-ID", &first.to_string());
    let readers = [
        (server.listen("news").await, 2),
        (server.replay("news").await, 0),
        (resume.listen("news").await, 1),
        (resume.replay("news").await, 1),
    ];
    let all = [(first, "one"), (second, "two"), (server.publish("news", "three").await, "three")];
    for (mut reader, start) in readers {
        for (offset, message) in &all[start..] {
            let frame = reader.frame().await.unwrap();
            assert_eq!(
                (frame.id, &frame.data["data"]["params"]["message"]),
                (Some(*offset), &json!(message))
            );
        }
    }
}

#[tokio::test]
async fn a_stalled_reader_holds_nobody_up_and_misses_nothing() {
    let server = Home::new().serve().await;
    let (mut stalled, mut live) = (server.listen("big").await, server.listen("big").await);
    // More than the sockets between them can hold.
    let (message, mut offsets) = ("x".repeat(64 << 10), Vec::new());
    for _ in 0..120 {
        offsets.push(server.publish("big", &message).await);
        assert_eq!(live.frame().await.unwrap().id.as_ref(), offsets.last());
    }
    for offset in offsets {
        assert_eq!(stalled.frame().await.unwrap().id, Some(offset));
    }
}

#[tokio::test]
async fn a_reader_that_retention_overtook_is_told_of_the_gap() {
    let server =
        Home::new().file("skep.toml", "topics.retention = '50ms'\ntasks.sweep = '20ms'").serve().await;
    let seen = server.publish("news", "seen").await;
    let missed = server.publish("news", "missed").await;
    let resume = server.with("Last-Event-ID", &seen.to_string());
    until("there is a gap", async || {
        resume.listen("news").await.frame().await.unwrap().name.as_deref() == Some("gap")
    })
    .await;
    let server = server.crash_and_restart().await;
    let mut reader = server.with("Last-Event-ID", &seen.to_string()).listen("news").await;
    assert_eq!(reader.frame().await.unwrap().name.as_deref(), Some("gap"));
    assert!(server.publish("news", "fresh").await > missed);
    assert_eq!(reader.message().await, "fresh");
}

#[tokio::test]
async fn the_gateways_topics_tell_of_agents_and_tasks() {
    let server =
        Home::with_fixture("").file("skep.toml", "cards.ttl = '300ms'\ntasks.sweep = '50ms'").serve().await;
    let (mut everything, mut wild) = (server.listen(">").await, server.listen("*.agents.*").await);
    let mut agents = server.listen("skep.agents.pager").await;
    server.register("pager").await;
    for status in ["online", "offline"] {
        assert_contains(&agents.next().await["data"].to_string(), status);
    }

    server.call("echo", "unheard").await;
    let mut tasks = server.replay("skep.tasks.echo").await;
    server.post(RPC, request("r1", "message/send", to("echo", "heard"))).await;
    let (asked, answered) = (tasks.next().await, tasks.next().await);
    let kind = "org.apache.eventmesh.a2a.message.send.req";
    assert_has(&asked, json!({ "type": kind, "mcptype": "request", "targetagent": "echo" }));
    assert_contains(&asked["data"].to_string(), "\"heard\"");
    assert_has(&answered, json!({ "type": RESPONSE, "mcptype": "response", "collaborationid": asked["id"] }));
    assert_eq!(text(&answered["data"]["result"]), "heard");

    server.publish("my.agents.pager", "mine").await;
    assert_eq!([everything.message().await, wild.message().await], ["mine", "mine"]);
}

#[tokio::test]
async fn nobody_else_publishes_under_skep() {
    let server = Home::with_fixture("allow.publish = ['>']").serve().await;
    for params in [json!({ "_topic": "skep.x" }), json!({ "_agentId": "echo", "_replyTo": "skep.x" })] {
        assert_error(&server.attempt("message/send", params).await, -32003, "skep.");
    }
    server.post(RPC, event("e", json!({ "subject": "skep.x" }))).await.assert_refused(403, "skep.");
    assert_contains(&server.call("fixture", "publish skep.x hi").await.data(), "denied");
}

#[tokio::test]
async fn an_agent_publishes_where_it_may() {
    let server = Home::with_fixture("allow.publish = ['alerts.*']").serve().await;
    assert_contains(&server.call("fixture", "publish news hi").await.data(), "`publish = [\"news\"]`");
    assert_eq!(server.call("fixture", "publish alerts.disk full").await.data(), "published");
    let mut events = Sse::of(server.request(Method::GET, "/a2a/events?topic=%3E&from=earliest")).await;
    assert_has(
        &events.next().await,
        json!({ "specversion": "1.0", "subject": "alerts.disk", "data": "full" }),
    );
}

#[tokio::test]
async fn another_systems_wildcard_is_pointed_out() {
    let sink = Receiver::start().await.sink("pager", "alerts*");
    let server = Home::with_fixture("subscribe = ['news.#']").file("skep.toml", sink).serve().await;
    for filter in ["alerts*", "news.#"] {
        server.logs(&format!("\"{filter}\" is taken as plain text")).await;
    }
}
