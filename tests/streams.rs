//! The task stream.

use serde_json::{Value, json};

use crate::harness::Home;

fn to_fixture(message: &str) -> Value {
    json!({ "targetAgent": "fixture", "message": message })
}

#[tokio::test]
async fn a_stream_shows_a_task_from_its_very_start() {
    let server = Home::with_fixture("").serve().await;
    let expected = [
        "snapshot SUBMITTED ",
        "status working -",
        "chunk working 0 ",
        "chunk working 1 ",
        "end completed 0 1 done",
    ];
    assert_eq!(server.stream(to_fixture("stream 2 0")).await.outline().await, expected);
    let failing = server.stream(to_fixture("reject not\ntoday")).await.rest().await;
    let end = failing.last().unwrap();
    assert_eq!(
        json!([end["state"], end["data"], end["errorCode"]]),
        json!(["failed", "not\ntoday", "rejected"])
    );
}

#[tokio::test]
async fn frames_arrive_while_the_task_runs_and_a_cancel_ends_every_stream() {
    let server = Home::with_fixture("").serve().await;
    let mut first = server.stream(to_fixture("stream 2 600000")).await;
    let id = first.next().await.unwrap()["taskId"].as_str().unwrap().to_owned();
    while first.next().await.unwrap()["kind"] != "chunk" {}
    let second = server.follow(&id).await;
    server.cancel(&id).await;
    assert_eq!(first.outline().await, ["end cancelled "]);
    assert_eq!(second.outline().await, ["snapshot WORKING 0 ", "end cancelled "]);
}

#[tokio::test]
async fn a_client_that_hangs_up_and_reconnects_loses_nothing() {
    let server = Home::with_fixture("").serve().await;
    let id = server.stream(to_fixture("stream 300 2")).await.next().await.unwrap()["taskId"]
        .as_str()
        .unwrap()
        .to_owned();
    let frames = server.follow(&id).await.rest().await;
    let sent = frames.iter().filter(|frame| frame["kind"] == "snapshot" || frame["kind"] == "chunk");
    let text: String = sent.map(|frame| frame["data"].as_str().unwrap()).collect();
    assert_eq!(text.trim_end_matches("done"), (0..300).map(|n| format!("{n} ")).collect::<String>());
}

#[tokio::test]
async fn a_settled_task_sends_its_snapshot_and_any_question() {
    let server = Home::with_fixture("").serve().await;
    let outline_after = async |message| {
        server.follow(&server.call("fixture", message).await.string("taskId")).await.outline().await
    };
    assert_eq!(outline_after("echo hi").await, ["snapshot COMPLETED hi"]);
    assert_eq!(outline_after("fail oops").await, ["snapshot FAILED oops"]);
    assert_eq!(
        outline_after("ask").await,
        ["snapshot INPUT_REQUIRED before ", "end input_required Which city?"]
    );
    server.get("/a2a/tasks/nothing/stream").await.assert_refused(404, "no such task");
}

#[tokio::test]
async fn an_answer_can_be_streamed() {
    let server = Home::with_fixture("").serve().await;
    let asked = server.stream(to_fixture("ask")).await.rest().await;
    assert_eq!(asked.last().unwrap()["state"], "input_required");
    let answered =
        server.stream(json!({ "taskId": asked[0]["taskId"], "message": "Oslo" })).await.outline().await;
    assert_eq!(
        answered,
        ["snapshot WORKING before ", "status working -", "end completed before You said Oslo"]
    );
}

#[tokio::test]
async fn a_frame_is_one_line_whatever_the_data() {
    let server = Home::with_fixture("").serve().await;
    let id = server
        .post_bytes("/a2a/tasks", "{\"targetAgent\": \"echo\", \"message\": {\r\n\n\"a\": 1}}")
        .await
        .string("taskId");
    assert_eq!(server.follow(&id).await.rest().await[0]["parts"], json!([{ "data": { "a": 1 } }]));
}

#[tokio::test]
async fn a_quiet_stream_gets_a_heartbeat() {
    let server = Home::with_fixture("").serve().await;
    let mut frames = server.stream(to_fixture("sleep 600000")).await;
    while frames.next().await.unwrap()["data"] != "sleeping" {}
    assert_eq!(frames.next_block().await.unwrap(), ": heartbeat");
}

#[tokio::test]
async fn the_streaming_example_streams_once_it_is_copied_in() {
    let server = Home::new().serve().await;
    server.get("/a2a/health").await;
    server.home.agent("countdown", "countdown");
    let frames = server.stream(json!({ "targetAgent": "countdown", "message": "2" })).await.rest().await;
    assert_eq!(frames.iter().filter(|frame| frame["kind"] == "chunk").count(), 2);
    assert_eq!(frames.last().unwrap()["state"], "completed");
}
