//! Submitting, reading, answering, listing and cancelling tasks.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Home, Server, assert_contains, guest, until};

/// What the fixture says that it was given.
async fn as_the_agent_sees(server: &Server, mut body: Value) -> Value {
    (body["targetAgent"], body["message"]) = ("fixture".into(), "task".into());
    serde_json::from_str(&server.post("/a2a/tasks", body).await.data()).unwrap()
}

#[tokio::test]
async fn the_starters_answer_both_as_committed_and_as_freshly_built() {
    let fresh = Home::new().agent("echo", "echo").agent("weather-agent", "weather-agent");
    for home in [Home::empty(), fresh] {
        let server = home.serve().await;
        let weather = "The weather in Beijing is sunny, 25°C";
        assert_eq!(server.call("weather-agent", "Beijing").await.data(), weather);
        for skill in ["get-weather", "any-other"] {
            let body =
                json!({ "targetAgent": "weather-agent", "skill": skill, "message": { "city": "Beijing" } });
            assert_eq!(server.post("/a2a/tasks?mode=SYNC", body).await.data(), weather);
        }
        assert_eq!(server.call("default/default/echo", "héllo\n\"").await.data(), "héllo\n\"");
    }
}

#[tokio::test]
async fn an_async_task_has_a_record_and_can_be_waited_for() {
    let server = Home::with_fixture("").serve().await;
    let body = json!({ "targetAgent": "fixture", "message": "sleep 50", "parentTaskId": "task-1", "contextId": "chat" });
    let accepted = server.post("/a2a/tasks?mode=async", body).await;
    assert_eq!((accepted.status, accepted.string("status")), (202, "accepted".into()));
    let id = accepted.string("taskId");
    let record = server.wait(&id).await.json;
    let (created, updated) = (record["createdAt"].as_u64().unwrap(), record["updatedAt"].as_u64().unwrap());
    let expected = json!({
        "taskId": id, "state": "COMPLETED", "targetAgent": "fixture", "gatewayId": "skep", "parentTaskId": "task-1",
        "createdAt": created, "updatedAt": updated, "contextId": "chat", "result": "slept",
    });
    assert_eq!((&record, &server.task(&id).await.json), (&expected, &expected));
    assert!(created > 1_700_000_000_000 && updated >= created + 50);
}

#[tokio::test]
async fn a_slow_task_times_out_for_its_caller_and_goes_on() {
    let server = Home::with_fixture("").file("skep.toml", "[tasks]\nsync_wait = '20ms'").serve().await;
    let reply = server.call("fixture", "sleep 600000").await;
    assert_eq!((reply.status, reply.string("state")), (202, "TIMEOUT".into()));
    let id = reply.string("taskId");
    server.reaches(&id, "WORKING").await;
    let waited = server.get(&format!("/a2a/tasks/{id}/wait?timeout=10")).await;
    let expected =
        json!({ "error": "Task still in progress. State: WORKING", "taskId": id, "state": "WORKING" });
    assert_eq!((waited.status, waited.json), (200, expected));
}

#[tokio::test]
async fn cancel_stops_a_spinning_guest_and_frees_its_slot() {
    let server = Home::with_fixture("[limits]\nconcurrency = 1\ncpu = '1h'").serve().await;
    let (spinning, queued) =
        (server.start("fixture", "spin").await, server.start("fixture", "echo next").await);
    assert_eq!(server.task(&queued).await["state"], "SUBMITTED");
    assert_eq!(server.cancel(&spinning).await.json, json!({ "taskId": spinning, "state": "CANCELLED" }));
    assert_eq!(server.wait(&queued).await["result"], "next");
    assert_eq!(server.task(&spinning).await["state"], "CANCELLED");
    server.cancel(&spinning).await.assert_refused(404, "already ended");
    server.cancel("no-such-task").await.assert_refused(404, "no such task");
}

#[tokio::test]
async fn a_question_is_answered_and_the_agent_sees_the_history() {
    let server = Home::with_fixture("").serve().await;
    let asked = server.call("fixture", "ask").await;
    assert_eq!(
        (asked.string("state"), asked.string("data")),
        ("INPUT_REQUIRED".into(), "Which city?".into())
    );
    let id = asked.string("taskId");
    assert_eq!(server.wait(&id).await["result"], "Which city?");
    assert_eq!(server.answer(&id, "again").await["state"], "INPUT_REQUIRED");
    let seen: Value =
        serde_json::from_str(server.answer(&id, "task").await.data().strip_prefix("before ").unwrap())
            .unwrap();
    let roles: Vec<_> =
        seen["history"].as_array().unwrap().iter().map(|message| message["role"].clone()).collect();
    assert_eq!(roles, ["user", "agent", "user", "agent"]);
    server.answer(&id, "late").await.assert_refused(409, "it is COMPLETED");
    server.answer("no-such-task", "hi").await.assert_refused(404, "no such task");
}

#[tokio::test]
async fn the_agent_sees_the_request_and_a_context_of_its_own() {
    let server = Home::with_fixture("").serve().await;
    let first = as_the_agent_sees(
        &server,
        json!({ "contextId": "chat", "metadata": { "a": 1 }, "parentTaskId": "p" }),
    )
    .await;
    assert_eq!(first["method"], "message/send");
    assert_eq!(first["extra"], json!({ "caller": "anonymous", "metadata": { "a": 1 }, "parentTaskId": "p" }));
    assert_eq!(
        as_the_agent_sees(&server, json!({ "contextId": "chat" })).await["contextId"],
        first["contextId"]
    );
    assert_ne!(as_the_agent_sees(&server, json!({})).await["contextId"], first["contextId"]);
}

#[tokio::test]
async fn every_kind_of_part_and_every_digit_survives() {
    let server = Home::with_fixture("").serve().await;
    let parts = json!([
        { "text": "a", "mediaType": "text/markdown" },
        { "data": { "n": u64::MAX }, "metadata": { "k": 1 } },
        { "raw": "AQL/", "filename": "f.bin" },
        { "url": "https://example.com/x" },
    ]);
    let reply = server.post("/a2a/tasks", json!({ "targetAgent": "echo", "parts": parts })).await;
    assert_eq!((reply.data(), &reply["parts"]), (r#"a{"n":18446744073709551615}"#.into(), &parts));
    let sum = json!({ "targetAgent": "fixture", "skill": "add", "message": { "a": 1i64 << 62, "b": 1 } });
    assert_eq!(server.post("/a2a/tasks", sum).await.data(), "4611686018427387905");
    assert_eq!(server.post("/a2a/tasks", json!({ "targetAgent": "echo", "message": null })).await.data(), "");
    let made = server.call("fixture", "artifact").await;
    assert_eq!(made["artifacts"], json!([{ "name": "report", "parts": [{ "text": "contents" }] }]));
    assert_eq!((&made["metadata"], &made["parts"]), (&json!({ "k": "v" }), &Value::Null));
}

#[tokio::test]
async fn the_list_is_newest_first_filtered_and_paged() {
    let server = Home::with_fixture("").serve().await;
    let mut ids = Vec::new();
    for (agent, message) in [("echo", "a"), ("fixture", "reject no"), ("fixture", "fail no"), ("echo", "b")] {
        ids.push(server.call(agent, message).await.string("taskId"));
    }
    let listed = async |query: &str| {
        let page = server.get(&format!("/a2a/tasks?{query}")).await.json;
        let place = |task: &Value| ids.iter().position(|id| task["taskId"] == *id).unwrap();
        assert!(page["tasks"].as_array().unwrap().iter().all(|task| task.get("result").is_none()));
        json!([
            page["tasks"].as_array().unwrap().iter().map(place).collect::<Vec<_>>(),
            page["total"],
            page["limit"],
            page["hasMore"]
        ])
    };
    assert_eq!(listed("state=&limit=").await, json!([[3, 2, 1, 0], 4, 100, false]));
    assert_eq!(listed("state=failed").await, json!([[2, 1], 2, 100, false]));
    assert_eq!(listed("agent=echo&limit=5000").await, json!([[3, 0], 2, 1000, false]));
    assert_eq!(listed("limit=-3&offset=1").await, json!([[2], 4, 1, true]));
    server.get("/a2a/tasks?state=done").await.assert_refused(400, "COMPLETED");
    server.get("/a2a/tasks?limit=ten").await.assert_refused(400, "limit must be a whole number");
}

#[tokio::test]
async fn the_list_pages_by_cursor_in_order_of_start_or_of_end() {
    let server = Home::with_fixture("").serve().await;
    let slow = server.start("fixture", "sleep 600000").await;
    let quick = server.call("echo", "a").await.string("taskId");
    let running = server.start("fixture", "sleep 600000").await;
    let quick_end = server.task(&quick).await["updatedAt"].clone();
    until("the clock has moved on", async || {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
        quick_end.as_u64().unwrap() < now
    })
    .await;
    server.cancel(&slow).await;

    let mut late = Vec::new();
    for (order, expected) in [("ended", vec![&slow, &quick]), ("started", vec![&running, &quick, &slow])] {
        let mut seen = Vec::new();
        let mut cursor = String::new();
        loop {
            let page = server.get(&format!("/a2a/tasks?order={order}&limit=1&cursor={cursor}")).await;
            seen.push(page["tasks"][0]["taskId"].as_str().unwrap().to_owned());
            assert_eq!(page["hasMore"], page["nextCursor"].is_string());
            let Some(next) = page["nextCursor"].as_str() else { break };
            cursor = next.to_owned();
            // A task that arrives between two pages shifts nothing.
            late.push(server.start("fixture", "sleep 600000").await);
        }
        seen.retain(|id| *id != late[0]);
        assert_eq!(Vec::from_iter(&seen), expected, "{order}");
    }
    let cursor = server.get("/a2a/tasks?limit=1").await.string("nextCursor");
    server
        .get(&format!("/a2a/tasks?order=ended&cursor={cursor}"))
        .await
        .assert_refused(400, "the same `order`");
    server.get("/a2a/tasks?order=newest").await.assert_refused(400, "`started` or `ended`");
    server.get("/a2a/tasks?order=ended&state=working").await.assert_refused(400, "has not ended");
}

#[tokio::test]
async fn repeats_of_a_key_share_one_task_even_when_sent_at_once() {
    let server = Home::with_fixture("").serve().await;
    let keyed = server.with("Idempotency-Key", "order-17");
    let replies = join_all((0..20).map(|_| keyed.call("fixture", "random"))).await;
    assert!(replies.iter().all(|reply| reply.status == 200 && reply.json == replies[0].json));
    assert_eq!(keyed.start("fixture", "random").await, replies[0].string("taskId"));
    keyed.call("fixture", "echo other").await.assert_refused(409, "Idempotency-Key");
    assert_eq!(server.get("/a2a/tasks").await["total"], 1);
}

#[tokio::test]
async fn a_full_queue_is_a_503_with_retry_after() {
    let server = Home::with_fixture("[limits]\nconcurrency = 1")
        .file("skep.toml", "[limits]\nqueued = 1")
        .serve()
        .await;
    for _ in 0..2 {
        server.start("fixture", "sleep 600000").await;
    }
    let refused = server.call("fixture", "echo").await;
    refused.assert_refused(503, "queue is full");
    assert_eq!(refused.headers["retry-after"], "1");
}

#[tokio::test]
async fn finished_tasks_are_swept_and_live_ones_stay() {
    let server =
        Home::with_fixture("").file("skep.toml", "[tasks]\nttl = '1ms'\nsweep = '10ms'").serve().await;
    let waiting = server.call("fixture", "ask").await.string("taskId");
    let finished = server.call("echo", "hi").await.string("taskId");
    until("the task is swept", async || server.task(&finished).await.status == 404).await;
    assert_eq!(server.task(&waiting).await["state"], "INPUT_REQUIRED");
    let health = server.get("/a2a/health").await;
    let expected = json!({
        "status": "UP", "gatewayId": "skep", "namespace": "global", "taskCount": 1, "agentCount": 2,
        "timestamp": health["timestamp"].as_u64().unwrap(),
    });
    assert_eq!(health.json, expected);
}

#[tokio::test]
async fn a_component_runs_like_a_core_module() {
    let module = std::fs::read(guest("plain")).unwrap();
    let component = wit_component::ComponentEncoder::default().module(&module).unwrap().encode().unwrap();
    let server =
        Home::new().file("agents/core.wasm", module).file("agents/component.wasm", component).serve().await;
    for agent in ["core", "component"] {
        assert_contains(&server.call(agent, "both").await.data(), "both");
    }
}

#[tokio::test]
async fn a_task_is_found_by_the_start_of_its_id_in_either_store() {
    for store in ["sqlite", "memory"] {
        let server = Home::new().agent("echo", "echo").serve_with(&["--store", store]).await;
        server.call("echo", "before").await;
        let id = server.call("echo", "this").await.string("taskId");
        server.call("echo", "after").await;
        for prefix in [&id[..18], &id[..23], &id.replace('-', "").to_uppercase()] {
            let page = server.get(&format!("/a2a/tasks?id={prefix}&state=failed,completed")).await;
            assert_eq!((&page["total"], &page["tasks"][0]["taskId"]), (&json!(1), &json!(id)));
        }
        assert_eq!(server.get(&format!("/a2a/tasks?id={}0", &id[..19])).await["total"], 0);
        server.get("/a2a/tasks?id=01").await.assert_refused(400, "8 digits");
    }
}
