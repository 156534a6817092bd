//! A failed or cancelled task keeps what it had sent, where nobody can take it for a result.

use serde_json::json;

use crate::bus::Bus;
use crate::bus::helpers::{RPC, assert_has, notification};
use crate::harness::Home;

#[tokio::test]
async fn the_output_of_every_turn_outlasts_a_cancel_a_failure_and_a_crash() {
    let server = Home::with_fixture("").serve().await;
    server.register("w").await;
    let mut ids = Vec::new();
    for _ in 0..3 {
        let id = server.start("w", "hi").await;
        let say = async |job: &serde_json::Value, chunk: &str| {
            server.post(RPC, notification("task/progress", json!({ "id": job["id"], "chunk": chunk }))).await
        };
        let job = server.take("w").await;
        say(&job, "first ").await;
        let artifacts = json!([{ "name": "draft", "parts": [{ "text": "so far" }] }]);
        let question =
            json!({ "outcome": "input-required", "parts": [{ "text": "?" }], "artifacts": artifacts });
        assert_eq!(server.finish(&job, question).await, 202);
        server.post("/a2a/tasks?mode=async", json!({ "taskId": id, "message": "go on" })).await;
        let job = server.take("w").await;
        say(&job, "second").await;
        ids.push((id, job));
    }
    server.cancel(&ids[0].0).await;
    server
        .post(RPC, json!({ "jsonrpc": "2.0", "id": ids[1].1["id"], "error": { "code": 1, "message": "no" } }))
        .await;

    let server = server.crash_and_restart().await;
    let ends = [("CANCELLED", "first second"), ("FAILED", "first second"), ("FAILED", "first ")];
    for ((id, _), (state, text)) in ids.iter().zip(ends) {
        let partial =
            json!({ "text": text, "artifacts": [{ "name": "draft", "parts": [{ "text": "so far" }] }] });
        let record = json!({ "state": state, "partialOutput": partial, "result": null, "artifacts": null });
        assert_has(&server.wait(id).await.json, record);
        let task = server.with("A2A-Version", "1.0").get(&format!("/agents/w/tasks/{id}")).await;
        assert_has(&task.json, json!({ "metadata": { "partialOutput": partial } }));
        assert!(task["artifacts"].as_array().is_none_or(Vec::is_empty), "{}", task.text);
    }
}

#[tokio::test]
async fn a_sync_caller_gets_it_beside_the_error_and_not_as_data() {
    let server = Home::with_fixture("limits.deadline = '1s'").serve().await;
    let reply = server.call("fixture", "stream 2 600000").await;
    assert_has(
        &reply.json,
        json!({ "errorCode": "deadline", "data": "", "partialOutput": { "text": "0 " } }),
    );
    assert!(server.call("fixture", "fail early").await["partialOutput"].is_null());
}
