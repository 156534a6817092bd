//! Ordered streams.

use serde_json::{Value, json};

use super::helpers::*;
use crate::harness::{Client, Home};

fn member(agent: &str, stream: &str, seq: u64) -> Value {
    json!({ "_agentId": agent, "_streamId": stream, "_seq": seq, "message": format!("{stream}{seq}") })
}

/// Serves these messages, each of which must be alone in the inbox, and returns their context.
async fn serve_in_order(client: &Client, messages: &[&str]) -> Value {
    let mut contexts = Vec::new();
    for message in messages {
        let job = client.take("pager").await;
        assert_eq!(job["params"]["message"], *message);
        assert_eq!(client.get("/a2a/inbox/pager?timeout=20").await.status, 204);
        client.finish(&job, json!("ok")).await;
        contexts.push(job["params"]["contextId"].clone());
    }
    contexts.dedup();
    assert_eq!(contexts.len(), 1, "{contexts:?}");
    contexts.remove(0)
}

#[tokio::test]
async fn members_run_one_at_a_time_in_one_context_whatever_their_key() {
    let server = Home::new().serve().await;
    server.register("pager").await;
    let by_stream_id = |seq| {
        request(seq, "message/sendStream", merged(member("pager", "m", seq), json!({ "_streamId": "s" })))
    };
    let by_request_id = |seq| {
        request(
            "m",
            "message/send",
            merged(to("pager", &format!("m{seq}")), json!({ "_seq": format!("{seq}") })),
        )
    };
    let by_session = |seq| {
        let stream = json!({ "targetagent": "pager", "sessionid": "n", "seq": format!("{seq}") });
        event(
            &format!("e{seq}"),
            merged(stream, json!({ "datacontenttype": "text/plain", "data": format!("m{seq}") })),
        )
    };
    let mut contexts = Vec::new();
    for form in [&by_stream_id as &dyn Fn(u64) -> Value, &by_request_id, &by_session] {
        for seq in [3, 2, 1] {
            assert!(server.post(ASYNC, form(seq)).await.text.contains("taskId"));
        }
        let context = serve_in_order(&server, &["m1", "m2", "m3"]).await;
        assert!(!contexts.contains(&context));
        contexts.push(context);
    }
}

#[tokio::test]
async fn a_repeat_is_the_same_task_unless_its_body_differs() {
    let server = Home::with_fixture("").serve().await;
    let early = server.begin("message/send", member("echo", "s", 2)).await;
    assert_eq!(server.begin("message/send", member("echo", "s", 2)).await, early);
    let first = server.rpc("message/send", member("echo", "s", 1)).await;
    assert_eq!(server.rpc("message/send", member("echo", "s", 1)).await, first);
    let changed = merged(member("echo", "s", 1), json!({ "message": "another" }));
    assert_error(&server.attempt("message/send", changed).await, -32602, "");
    assert_ne!(server.begin("message/send", member("fixture", "s", 1)).await, task_id(&first));
    for seq in [json!(0), json!(-1), json!(1.5), json!("first")] {
        let params = merged(member("echo", "t", 1), json!({ "_seq": seq }));
        assert_error(&server.attempt("message/send", params).await, -32602, "start at 1");
    }
}

#[tokio::test]
async fn a_batch_in_any_order_runs_in_order_and_past_a_failure() {
    let server = Home::with_fixture("").serve().await;
    let member = |seq: u64| {
        let message = if seq == 3 { "trap" } else { "increment n" };
        request(seq, "message/send", merged(member("fixture", "s", seq), json!({ "message": message })))
    };
    let counted = |count: &str| json!({ "result": { "content": [{ "text": count }] } });
    let expected =
        json!([counted("4"), counted("2"), { "error": { "code": -32000 } }, counted("3"), counted("1")]);
    assert_has(&server.post(RPC, json!([5, 2, 3, 4, 1].map(member))).await.json, expected);
}

#[tokio::test]
async fn a_stream_keeps_its_order_and_its_place_across_a_crash() {
    let server = Home::new().serve().await;
    server.register("pager").await;
    let first = server.begin("message/send", member("pager", "s", 1)).await;
    let context = serve_in_order(&server, &["s1"]).await;
    server.wait(&first).await;
    for seq in [4, 3] {
        server.begin("message/send", member("pager", "s", seq)).await;
    }
    let server = server.crash_and_restart().await;
    assert_eq!(server.get("/a2a/inbox/pager?timeout=20").await.status, 204);
    assert_eq!(server.begin("message/send", member("pager", "s", 1)).await, first);
    server.begin("message/send", member("pager", "s", 2)).await;
    assert_eq!(serve_in_order(&server, &["s2", "s3", "s4"]).await, context);

    // Now with nothing unfinished to remember it by.
    server.wait(&server.begin("message/send", member("pager", "s", 4)).await).await;
    let server = server.crash_and_restart().await;
    server.begin("message/send", member("pager", "s", 5)).await;
    assert_eq!(serve_in_order(&server, &["s5"]).await, context);
}
