//! Remote agents, over their inbox.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::helpers::*;
use crate::harness::{Home, Server, until};

async fn with_pager(home: Home) -> Server {
    let server = home.serve().await;
    server.register("pager").await;
    server
}

fn progress(job: &Value, news: Value) -> Value {
    notification("task/progress", merged(json!({ "id": job["id"] }), news))
}

#[tokio::test]
async fn a_worker_polls_reports_progress_and_answers() {
    let server = with_pager(Home::with_fixture("")).await;
    let empty = server.get("/a2a/inbox/pager?timeout=1").await;
    assert_eq!((empty.status, empty.text.as_str()), (204, ""));
    server.get("/a2a/inbox/nobody?timeout=1").await.assert_refused(404, "");
    server.get("/a2a/inbox/pager?timeout=soon").await.assert_refused(400, "timeout");
    assert!((400..500).contains(&server.get("/a2a/inbox/echo?timeout=1").await.status));

    let parts = json!([{ "text": "wake " }, { "data": [1] }]);
    let submit = server.stream(json!({ "targetAgent": "pager", "skill": "page", "parts": parts }));
    let (job, mut frames) = tokio::join!(server.take("pager"), submit);
    let id = task_id(&frames.next().await.unwrap());
    let params =
        json!({ "taskId": id, "message": "wake [1]", "parts": parts, "skill": "page", "history": null });
    assert_has(&job, json!({ "jsonrpc": "2.0", "method": "message/send", "params": params }));
    assert!(job["params"]["contextId"].is_string() && job["id"] != id, "{job}");
    for (kind, data) in [("status", "dialling"), ("chunk", "ring ")] {
        assert_eq!(server.post(RPC, progress(&job, json!({ kind: data }))).await.status, 202);
        while frames.next().await.is_some_and(|frame| frame["kind"] != kind || frame["data"] != data) {}
    }
    assert_eq!(server.finish(&job, json!("awake")).await, 202);
    assert_eq!(frames.outline().await.last().unwrap(), "end completed ring awake");
}

#[tokio::test]
async fn each_form_of_answer_ends_the_task_its_way() {
    let server = with_pager(Home::new()).await;
    let (parts, artifacts) =
        (json!([{ "text": "hi" }]), json!([{ "name": "log", "parts": [{ "raw": "AQID" }] }]));
    let completed = |result: &str| json!({ "state": "COMPLETED", "result": result });
    #[rustfmt::skip]
    let cases = [
        (json!({ "result": "hi" }), completed("hi")),
        (json!({ "result": { "content": [{ "type": "text", "text": "hi" }] } }), completed("hi")),
        (json!({ "result": { "n": u64::MAX } }), completed(r#"{"n":18446744073709551615}"#)),
        (json!({ "result": { "content": "mine" } }), completed(r#"{"content":"mine"}"#)),
        (json!({ "result": null }), json!({ "state": "COMPLETED" })),
        (json!({ "result": { "outcome": "completed", "parts": parts, "artifacts": artifacts } }), json!({ "result": "hi", "artifacts": artifacts })),
        (json!({ "result": { "outcome": "rejected", "parts": parts } }), json!({ "errorCode": "rejected", "error": "hi" })),
        (json!({ "error": { "code": 1, "message": "no signal" } }), json!({ "errorCode": "agent_error", "error": "no signal" })),
    ];
    for (answer, record) in cases {
        let id = server.start("pager", "").await;
        let answer = merged(json!({ "jsonrpc": "2.0", "id": server.take("pager").await["id"] }), answer);
        assert_eq!(server.post(RPC, answer).await.status, 202);
        assert_has(&server.wait(&id).await.json, record);
    }
}

#[tokio::test]
async fn a_question_comes_back_with_its_history() {
    let server = with_pager(Home::new()).await;
    let id = server.start("pager", "wake someone").await;
    let first = server.take("pager").await;
    server.finish(&first, json!({ "outcome": "input-required", "parts": [{ "text": "Who?" }] })).await;
    assert_eq!(server.wait(&id).await["result"], "Who?");
    server.begin("message/send", json!({ "taskId": id, "message": "ops" })).await;
    let second = server.take("pager").await;
    let history = json!([
        { "role": "ROLE_USER", "parts": [{ "text": "wake someone" }] },
        { "role": "ROLE_AGENT", "parts": [{ "text": "Who?" }] },
    ]);
    let context = &first["params"]["contextId"];
    assert_has(
        &second["params"],
        json!({ "taskId": id, "contextId": context, "message": "ops", "history": history }),
    );
    assert_eq!(server.finish(&first, json!("stale")).await, 409);
    assert_eq!(server.finish(&second, json!("woken")).await, 202);
}

#[tokio::test]
async fn a_worker_learns_that_its_task_has_ended() {
    let server = with_pager(Home::new()).await;
    let id = server.start("pager", "").await;
    let job = server.take("pager").await;
    server.cancel(&id).await;
    assert_eq!(server.post(RPC, progress(&job, json!({ "status": "busy" }))).await.status, 409);
    assert_eq!(server.finish(&job, json!("late")).await, 409);
    for guess in [json!(id), json!("guess"), json!(1)] {
        assert_eq!(server.finish(&json!({ "id": guess }), json!("forged")).await, 404);
    }
    server.cancel(&server.start("pager", "never taken").await).await;
    assert_eq!(server.get("/a2a/inbox/pager?timeout=20").await.status, 204);
}

#[tokio::test]
async fn an_acknowledged_answer_outlives_a_crash() {
    let server = with_pager(Home::new()).await;
    let id = server.start("pager", "").await;
    assert_eq!(server.finish(&server.take("pager").await, json!("kept")).await, 202);
    assert_eq!(server.crash_and_restart().await.task(&id).await["result"], "kept");
}

#[tokio::test]
async fn workers_share_an_inbox_and_each_task_goes_to_one() {
    let server = with_pager(Home::new()).await;
    let (jobs, ids) = tokio::join!(
        join_all((0..30).map(|_| server.take("pager"))),
        join_all((0..30).map(|_| server.start("pager", "")))
    );
    assert_eq!(BTreeSet::from_iter(jobs.iter().map(|job| task_id(&job["params"]))), BTreeSet::from_iter(ids));
}

#[tokio::test]
async fn tasks_wait_for_an_offline_agent_and_a_poll_is_a_heartbeat() {
    let home = Home::new()
        .file("skep.toml", "cards.ttl = '1s'")
        .file("agents/hasty.toml", "limits.queue_wait = '50ms'");
    let server = with_pager(home).await;
    server.register("hasty").await;
    assert_eq!(server.wait(&server.start("hasty", "").await).await["errorCode"], "deadline");

    let status = async || server.get("/a2a/cards/card/acme/ops/pager").await.string("status");
    until("it is offline", async || status().await == "offline").await;
    let id = server.start("pager", "").await;
    assert_eq!(server.take("pager").await["params"]["taskId"], id);
    assert_eq!(status().await, "online");
    server.get("/a2a/inbox/pager?timeout=1500").await;
    assert_eq!(status().await, "online", "a poll longer than the ttl counts throughout");
}

#[tokio::test]
async fn a_silent_workers_task_is_interrupted_or_offered_again() {
    let home =
        Home::new().file("skep.toml", "cards.ttl = '1s'").file("agents/again.toml", "idempotent = true");
    let server = with_pager(home).await;
    server.register("again").await;
    let (once, again) = (server.start("pager", "").await, server.start("again", "").await);
    let (_, first) = (server.take("pager").await, server.take("again").await);
    let second = server.take("again").await;
    assert!(second["params"]["taskId"] == again && second["id"] != first["id"], "{second}");
    assert_eq!(
        [server.finish(&first, json!("stale")).await, server.finish(&second, json!("fresh")).await],
        [409, 202]
    );
    assert_eq!(server.wait(&again).await["result"], "fresh");
    assert_eq!(server.wait(&once).await["errorCode"], "interrupted");
}
