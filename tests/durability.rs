//! What survives a crash, a stop and a full disk.

use rustix::process::{Resource, Rlimit, prlimit};
use serde_json::json;

use crate::harness::{Home, Server, until};

const ONE_AT_A_TIME: &str = "[limits]\nconcurrency = 1\n";

#[tokio::test]
async fn after_a_crash_each_task_goes_on_by_its_state() {
    let server = Home::with_fixture(ONE_AT_A_TIME).serve().await;
    let finished = server.call("fixture", "parts").await.string("taskId");
    let record = server.task(&finished).await.json;
    let asking = server.call("fixture", "ask").await.string("taskId");
    let answered = server.call("fixture", "ask").await.string("taskId");
    let running = server.start("fixture", "sleep 600000").await;
    let queued = server.start("fixture", "echo queued").await;
    let answer = json!({ "taskId": answered, "message": "Lima" });
    assert_eq!(server.post("/a2a/tasks?mode=async", answer).await.status, 202);

    let server = server.crash_and_restart().await;
    assert_eq!(server.task(&finished).await.json, record);
    until("it runs again", async || server.details(&running).await.text.matches("\"started\"").count() == 2)
        .await;
    assert_eq!(server.cancel(&running).await.status, 200);
    assert_eq!(server.wait(&queued).await["result"], "queued");
    assert_eq!(server.wait(&answered).await["result"], "before You said Lima");
    assert_eq!(server.task(&asking).await["result"], "Which city?");
    assert_eq!(server.answer(&asking, "Oslo").await.data(), "before You said Oslo");
}

#[tokio::test]
async fn an_idempotent_task_runs_again_without_its_earlier_chunks() {
    let server = Home::with_fixture("idempotent = true").serve().await;
    let mut frames = server.stream(json!({ "targetAgent": "fixture", "message": "stream 2 600000" })).await;
    let id = frames.next().await.unwrap()["taskId"].as_str().unwrap().to_owned();
    while frames.next().await.unwrap()["kind"] != "chunk" {}
    let server = server.crash_and_restart().await;
    until("it has sent its first chunk again", async || {
        server.follow(&id).await.next().await.unwrap()["data"] == "0 "
    })
    .await;
    assert_eq!(server.task(&id).await["state"], "WORKING");
}

#[tokio::test]
async fn a_stop_keeps_queued_and_idempotent_tasks_for_the_next_start() {
    // With `reuse`, neither agent's turns can be replayed.
    let home = Home::with_fixture(&format!("reuse = true\n{ONE_AT_A_TIME}"));
    home.file("skep.toml", "[tasks]\ngrace = '10ms'");
    let mut server = home
        .agent("safe", "fixture")
        .file("agents/safe.toml", "reuse = true\nidempotent = true")
        .serve()
        .await;
    let (running, safe) =
        (server.start("fixture", "sleep 600000").await, server.start("safe", "sleep 600000").await);
    let asking = server.call("safe", "ask").await.string("taskId");
    let (client, waiting) = (server.clone(), server.clone());
    let stop = async {
        until("the sync task is queued", async || {
            client.get("/a2a/tasks?state=submitted").await["total"] == 1
        })
        .await;
        server.stop().await;
    };
    let (queued, ()) = tokio::join!(waiting.call("fixture", "echo later"), stop);
    assert_eq!((queued.status, queued.string("state")), (202, "TIMEOUT".into()));
    assert!(!home.path(".skep/skep.db-wal").exists(), "a clean stop leaves one file to back up");

    let server = home.serve().await;
    assert_eq!(server.wait(&queued.string("taskId")).await["result"], "later");
    assert_eq!(server.task(&running).await["errorCode"], "interrupted");
    assert_eq!(
        [server.task(&safe).await.string("state"), server.task(&asking).await.string("state")],
        ["WORKING", "INPUT_REQUIRED"]
    );
}

#[tokio::test]
async fn tasks_wait_for_an_agent_that_is_missing_at_the_restart() {
    let mut server = Home::with_fixture(ONE_AT_A_TIME).serve().await;
    let (running, queued) =
        (server.start("fixture", "sleep 600000").await, server.start("fixture", "echo back").await);
    server.kill().await;
    let server = server.home.file("agents/fixture.wasm", "broken").serve().await;
    until("it is queued again", async || server.details(&running).await.text.contains("requeued")).await;
    assert_eq!(server.task(&queued).await["state"], "SUBMITTED");
    server.home.agent("fixture", "fixture");
    until("it runs again", async || server.details(&running).await.text.matches("\"started\"").count() == 2)
        .await;
    assert_eq!(server.cancel(&running).await.status, 200);
    assert_eq!(server.wait(&queued).await["result"], "back");
}

#[tokio::test]
async fn idempotency_keys_and_cards_hold_across_a_crash() {
    let server = Home::with_fixture("").file("skep.toml", "fsync = true").serve().await;
    let keyed = |server: &Server, key| server.with("Idempotency-Key", key);
    let (finished, asking) = (
        keyed(&server, "a").call("fixture", "random").await,
        keyed(&server, "b").call("fixture", "ask").await,
    );
    server.post("/a2a/cards/card/o/u/worker", json!({ "name": "Worker" })).await;

    let server = server.crash_and_restart().await;
    assert_eq!(keyed(&server, "a").call("fixture", "random").await.json, finished.json);
    assert_eq!(keyed(&server, "b").call("fixture", "ask").await.json, asking.json);
    keyed(&server, "a").call("fixture", "other").await.assert_refused(409, "Idempotency-Key");
    let entry = server.get("/a2a/cards/card/o/u/worker").await;
    assert_eq!([entry.string("name"), entry.string("status")], ["Worker", "offline"]);
}

#[tokio::test]
async fn the_memory_store_serves_the_same_api_and_writes_no_database() {
    let mut server = Home::with_fixture("").serve_with(&["--store", "memory"]).await;
    let id = server.call("fixture", "ask").await.string("taskId");
    assert_eq!(server.answer(&id, "Oslo").await.data(), "before You said Oslo");
    assert_eq!(server.get("/a2a/tasks").await["total"], 1);
    server.stop().await;
    assert!(!server.home.path(".skep/skep.db").exists());
}

/// A limit on the size of the gateway's files fails its writes as a full disk does, and needs no root.
fn limit_files(server: &Server, bytes: Option<u64>) {
    prlimit(Some(server.pid()), Resource::Fsize, Rlimit { current: bytes, maximum: None }).unwrap();
}

#[tokio::test]
async fn a_full_disk_refuses_new_work_loses_nothing_and_heals() {
    let server = Home::with_fixture(ONE_AT_A_TIME).serve().await;
    let finished = server.call("echo", "kept").await.string("taskId");
    let asking = server.call("fixture", "ask").await.string("taskId");
    let running = server.start("fixture", "sleep 600000").await;
    let queued = server.start("fixture", "echo queued").await;

    limit_files(&server, Some(1));
    for mode in ["sync", "async", "stream"] {
        let refused = server.post(&format!("/a2a/tasks?mode={mode}"), json!({ "targetAgent": "echo" })).await;
        refused.assert_refused(503, "disk is full");
        assert_eq!(refused.headers["retry-after"], "1");
    }
    server.answer(&asking, "lost").await.assert_refused(503, "disk is full");
    server.cancel(&running).await.assert_refused(503, "disk is full");
    server.post("/a2a/cards/card/o/u/a", json!({ "name": "a" })).await.assert_refused(503, "disk is full");
    assert_eq!(server.task(&finished).await["result"], "kept");
    assert_eq!(server.task(&running).await["state"], "WORKING", "what is not stored is not told");
    server.logs("disk is full").await;

    limit_files(&server, None);
    assert_eq!(server.wait(&running).await["state"], "CANCELLED");
    assert_eq!(server.wait(&queued).await["result"], "queued");
    assert_eq!(server.answer(&asking, "Oslo").await.data(), "before You said Oslo");
    assert_eq!(server.crash_and_restart().await.get("/a2a/tasks").await["total"], 4);
}
