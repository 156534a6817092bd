//! JSON-RPC on `/a2a/rpc`: tasks, parts, errors, notifications, batches and streamed replies.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::helpers::*;
use crate::harness::{Home, until};

#[tokio::test]
async fn a_task_is_answered_when_it_ends_or_at_once() {
    let server = Home::with_fixture("").serve().await;
    let result = server.rpc("message/send", to("fixture", "echo héllo")).await;
    assert_has(&result, json!({ "state": "COMPLETED", "content": [{ "type": "text", "text": "héllo" }] }));
    assert_eq!(server.task(&task_id(&result)).await["result"], "héllo");

    let early = server.post(ASYNC, request(1, "message/send", to("fixture", "sleep 600000"))).await;
    assert!(early.status == 200 && early["result"]["state"].is_string(), "{}", early.text);
    server.reaches(&task_id(&early["result"]), "WORKING").await;

    let question = server.rpc("message/send", to("fixture", "ask")).await;
    assert_eq!(question["state"], "INPUT_REQUIRED");
    let answer = json!({ "taskId": question["taskId"], "message": "Oslo" });
    assert_eq!(text(&server.rpc("message/send", answer).await), "before You said Oslo");
}

#[tokio::test]
async fn a_task_outlives_sync_wait() {
    let server = Home::new().file("skep.toml", "tasks.sync_wait = '20ms'").serve().await;
    server.register("pager").await;
    let result = server.rpc("message/send", to("pager", "hi")).await;
    assert_has(&result, json!({ "state": "SUBMITTED", "content": null }));
    server.finish(&server.take("pager").await, json!("late")).await;
    assert_eq!(server.wait(&task_id(&result)).await["result"], "late");
}

#[tokio::test]
async fn an_id_keeps_its_type_and_is_never_a_key() {
    let server = Home::with_fixture("").serve().await;
    for id in [json!(7), json!("7"), json!(""), json!(-1.5), json!(u64::MAX), json!("é\n")] {
        let ask = async |word: usize| {
            let body = request(id.clone(), "message/send", to("echo", &word.to_string()));
            let reply = server.post(RPC, body).await;
            assert_has(
                &reply.json,
                json!({ "id": id, "result": { "content": [{ "text": word.to_string() }] } }),
            );
        };
        join_all((0..4).map(ask)).await;
    }
}

#[tokio::test]
async fn the_agent_gets_the_method_and_its_parts() {
    let server = Home::new().serve().await;
    let skills = json!([{ "id": "typed", "name": "typed", "inputSchema": { "type": "object" } }, { "id": "plain", "name": "plain" }]);
    server.post("/a2a/cards/card/acme/ops/probe", json!({ "name": "probe", "skills": skills })).await;
    let a2a =
        json!({ "role": "ROLE_USER", "messageId": "m", "parts": [{ "text": "a" }, { "data": { "b": 1 } }] });
    #[rustfmt::skip]
    let cases = [
        ("message/send", json!({ "message": "hi" }), None, json!([{ "text": "hi" }])),
        ("message/sendStream", json!({ "message": "hi" }), None, json!([{ "text": "hi" }])),
        ("message/send", json!({ "message": a2a }), None, a2a["parts"].clone()),
        ("message/send", json!({ "city": "Oslo" }), None, json!([{ "data": { "city": "Oslo" } }])),
        ("tools/call", json!({ "name": "typed", "arguments": { "a": 1 }, "b": 2 }), Some("typed"), json!([{ "data": { "a": 1 } }])),
        ("tools/call", json!({ "name": "typed", "a": 1, "_replyTo": "r" }), Some("typed"), json!([{ "data": { "a": 1 } }])),
        ("tools/call", json!({ "name": "typed", "message": "hi" }), Some("typed"), json!([{ "data": { "message": "hi" } }])),
        ("tools/call", json!({ "name": "plain", "arguments": { "message": "hi" } }), Some("plain"), json!([{ "text": "hi" }])),
        ("tools/call", json!({ "name": "plain", "message": "hi", "a": 1 }), Some("plain"), json!([{ "data": { "message": "hi", "a": 1 } }])),
        ("tools/call", json!({ "name": "unlisted", "a": 1 }), Some("unlisted"), json!([{ "data": { "a": 1 } }])),
        ("orders/place", json!({ "n": u64::MAX, "_own": 1, "_seq": 1, "_streamId": "s" }), None, json!([{ "data": { "n": u64::MAX, "_own": 1 } }])),
    ];
    for (method, params, skill, parts) in cases {
        let id = server.begin(method, merged(params, json!({ "_agentId": "probe" }))).await;
        let job = server.take("probe").await;
        assert_has(&job, json!({ "method": method, "params": { "taskId": id, "skill": skill } }));
        assert_eq!(job["params"]["parts"], parts, "{method}");
    }
}

#[tokio::test]
async fn a_message_goes_to_its_topic_then_the_gateway_then_its_agent() {
    let server = Home::with_fixture("").serve().await;
    for method in ["message/send", "task/list"] {
        let result = server.rpc(method, json!({ "_topic": "news", "_agentId": "echo" })).await;
        assert!(result["eventId"].is_string() && result["offset"].is_u64(), "{result}");
    }
    assert_has(&server.rpc("task/list", json!({ "_agentId": "echo" })).await, json!({ "total": 0 }));
}

#[tokio::test]
async fn lists_come_from_the_agents_card() {
    let server = Home::with_fixture("").serve().await;
    let of_fixture = async |method| server.rpc(method, json!({ "_agentId": "fixture" })).await;
    let tool = json!({ "name": "add", "description": "Adds two integers.", "inputSchema": { "required": ["a", "b"] } });
    assert_has(&of_fixture("tools/list").await, json!({ "tools": [tool] }));
    assert_has(&of_fixture("resources/list").await, json!({ "resources": [] }));
    assert_has(&of_fixture("prompts/list").await, json!({ "prompts": [] }));
    assert_eq!(server.get("/a2a/tasks").await["total"], 0);
}

#[tokio::test]
async fn a_malformed_message_gets_its_code() {
    let server = Home::new().serve().await;
    #[rustfmt::skip]
    let cases = [
        ("", -32700, Value::Null),
        (r#"{"jsonrpc": "2.0", "id": 1, "method""#, -32700, Value::Null),
        ("[]", -32600, Value::Null),
        ("7", -32600, Value::Null),
        ("{}", -32600, Value::Null),
        (r#"{"jsonrpc": "1.0", "id": 1, "method": "task/list"}"#, -32600, json!(1)),
        (r#"{"jsonrpc": "2.0", "id": 1}"#, -32600, json!(1)),
        (r#"{"jsonrpc": "2.0", "id": 1, "method": 7}"#, -32600, json!(1)),
        (r#"{"jsonrpc": "2.0", "id": {}, "method": "task/list"}"#, -32600, Value::Null),
    ];
    for (body, code, id) in cases {
        let reply = server.post_bytes(RPC, body).await;
        assert_eq!((reply.status, reply.json.get("id")), (200, Some(&id)), "{body}: {}", reply.text);
        assert_error(&reply.json, code, "");
    }
}

#[tokio::test]
async fn a_call_that_cannot_be_made_gets_its_code_and_cause() {
    let server = Home::with_fixture("").serve().await;
    let ended = task_id(&server.rpc("message/send", to("echo", "hi")).await);
    #[rustfmt::skip]
    let cases = [
        ("orders/place", json!({}), -32601, "_agentId"),
        ("topic/subscribe", json!({ "topic": "news" }), -32601, ""),
        ("message/send", to("ecko", "hi"), -32602, "did you mean \"echo\""),
        ("message/send", json!({ "_agentId": 7 }), -32602, "_agentId"),
        ("message/send", json!({ "_topic": ["a"] }), -32602, "_topic"),
        ("message/send", json!({ "_agentId": "echo", "_replyTo": "a.*" }), -32602, "a.*"),
        ("tools/call", json!({ "_agentId": "fixture" }), -32602, "name"),
        ("task/get", json!({}), -32602, "taskId"),
("topic/subscribe", json!({ "topic": "a" }), -32601, "WebSocket"),
        ("task/list", json!({ "state": "sleepy" }), -32602, "state must be"),
        ("task/get", json!({ "taskId": "nope" }), -32001, "task"),
        ("task/cancel", json!({ "taskId": "nope" }), -32001, "task"),
        ("message/send", json!({ "taskId": "nope", "message": "hi" }), -32001, "task"),
        ("task/cancel", json!({ "taskId": ended }), -32002, ""),
        ("message/send", json!({ "taskId": ended, "message": "hi" }), -32004, "input"),
    ];
    for (method, params, code, why) in cases {
        assert_error(&server.attempt(method, params).await, code, why);
    }
    for (command, error_code) in
        [("fail no luck", "agent_error"), ("reject no", "rejected"), ("trap", "trap")]
    {
        let reply = server.attempt("message/send", to("fixture", command)).await;
        let record = server.task(&task_id(&reply["error"]["data"])).await;
        assert_error(&reply, -32000, &record.string("error"));
        assert_eq!(reply["error"]["data"]["errorCode"], error_code);
    }
}

#[tokio::test]
async fn notifications_are_stored_before_their_202() {
    let server = Home::new().serve().await;
    server.register("pager").await;
    let task = notification("message/send", to("pager", "hi"));
    let publish = notification("message/send", json!({ "_topic": "news", "message": "extra" }));
    for body in [task.clone(), json!([task, publish])] {
        let reply = server.post(RPC, body).await;
        assert_eq!((reply.status, reply.text.as_str()), (202, ""));
    }
    for params in [to("nobody", "hi"), json!({ "agentId": "pager", "message": "hi" })] {
        assert_eq!(
            server.post(RPC, notification("message/send", params)).await.status,
            400,
            "nothing was stored"
        );
    }
    let server = server.crash_and_restart().await;
    assert_eq!(server.get("/a2a/tasks?state=submitted").await["total"], 2);
    assert_eq!(server.replay("news").await.message().await, "extra");
}

#[tokio::test]
async fn a_batchs_members_run_side_by_side() {
    let server = Home::new().serve().await;
    server.register("pager").await;
    let batch = (0..20).map(|id| request(id, "message/send", to("pager", &id.to_string()))).collect();
    let answer_once_all_have_started = async {
        for job in join_all((0..20).map(|_| server.take("pager"))).await {
            server.finish(&job, job["params"]["message"].clone()).await;
        }
    };
    let (replies, ()) = tokio::join!(server.post(RPC, batch), answer_once_all_have_started);
    let expected = |id: i32| json!({ "id": id, "result": { "content": [{ "text": id.to_string() }] } });
    assert_has(&replies.json, (0..20).map(expected).collect());
}

#[tokio::test]
async fn a_bad_member_harms_no_other() {
    let server = Home::with_fixture("").file("skep.toml", "limits.batch = 6").serve().await;
    let batch = json!([
        request("a", "message/send", to("fixture", "trap")),
        7,
        notification("message/send", to("echo", "unanswered")),
        request("b", "message/send", to("nobody", "hi")),
        { "jsonrpc": "2.0", "id": "c", "method": 7 },
        request("d", "message/send", to("echo", "fine")),
    ]);
    let failed = |id: Value, code: i32| json!({ "id": id, "error": { "code": code } });
    let expected = json!([
        failed("a".into(), -32000),
        failed(Value::Null, -32600),
        failed("b".into(), -32602),
        failed("c".into(), -32600),
        { "id": "d", "result": { "content": [{ "text": "fine" }] } },
    ]);
    assert_has(&server.post(RPC, batch).await.json, expected);
    until("the notification has run", async || server.get("/a2a/tasks?agent=echo").await["total"] == 2).await;

    let too_many = server.post(RPC, json!(vec![request(1, "message/send", to("echo", "")); 7])).await;
    assert_error(&too_many.json, -32600, "limits.batch");
    assert_eq!(server.get("/a2a/tasks?agent=echo").await["total"], 2);
}

#[tokio::test]
async fn a_streamed_reply_is_updates_and_then_the_response() {
    let server = Home::with_fixture("").serve().await;
    let stream = async |method, command| {
        let body = request("s", method, to("fixture", command));
        Sse::of(server.request(Method::POST, RPC).json(&body)).await.rest().await
    };
    for method in ["message/send", "message/sendStream"] {
        let mut updates = stream(method, "stream 3 1").await;
        let last = updates.pop().unwrap();
        assert_has(&last, json!({ "id": "s", "result": { "state": "COMPLETED" } }));
        for update in &updates {
            let params = json!({ "taskId": last["result"]["taskId"] });
            assert_has(
                update,
                json!({ "jsonrpc": "2.0", "id": null, "method": "task/update", "params": params }),
            );
        }
        let chunks = updates.iter().map(|update| &update["params"]).filter(|frame| frame["kind"] == "chunk");
        let sent: String = chunks.map(|frame| frame["data"].as_str().unwrap()).collect();
        assert!(sent.starts_with("0 1 2 "), "{updates:?}");
    }
    assert_error(stream("message/send", "fail no luck").await.last().unwrap(), -32000, "no luck");
}

#[tokio::test]
async fn reply_to_gets_the_response_however_the_task_was_sent() {
    let server = Home::with_fixture("").serve().await;
    let mut replies = server.listen("replies").await;
    let params = |command| merged(to("fixture", command), json!({ "_replyTo": "replies" }));
    for (path, command, outcome) in [
        (RPC, "echo now", json!({ "result": { "content": [{ "text": "now" }] } })),
        (ASYNC, "sleep 20", json!({ "result": { "content": [{ "text": "slept" }] } })),
        (ASYNC, "fail no", json!({ "error": { "code": -32000 } })),
    ] {
        server.post(path, request(7, "message/send", params(command))).await;
        let attributes =
            json!({ "type": RESPONSE, "mcptype": "response", "collaborationid": "7", "subject": "replies" });
        let data = merged(json!({ "jsonrpc": "2.0", "id": 7 }), outcome);
        assert_has(&replies.next().await, merged(attributes, json!({ "data": data })));
    }
    server.post(RPC, notification("message/send", params("echo unasked"))).await;
    assert_eq!(text(&replies.next().await["data"]["result"]), "unasked");
}

#[tokio::test]
async fn reply_to_outlives_a_crash() {
    let server = Home::new().serve().await;
    server.register("pager").await;
    server.begin("message/send", merged(to("pager", "hi"), json!({ "_replyTo": "replies" }))).await;
    let server = server.crash_and_restart().await;
    server.finish(&server.take("pager").await, json!("paged")).await;
    assert_eq!(text(&server.replay("replies").await.next().await["data"]["result"]), "paged");
}

#[tokio::test]
async fn a_tool_called_by_its_mcp_name_keeps_the_buss_promises() {
    let server = Home::with_fixture("").serve().await;
    let bad = notification("tools/call", json!({ "name": "fixture__add", "arguments": { "a": "x" } }));
    assert_eq!(server.post(RPC, bad).await.status, 400);

    server.register("pager").await;
    server.get("/a2a/inbox/pager?timeout=0").await;
    let ask = |message: &str| json!({ "name": "pager__ask", "arguments": { "message": message } });
    let numbered = |seq: u64| merged(ask(&seq.to_string()), json!({ "_seq": seq, "_streamId": "s" }));
    assert_eq!(server.post(RPC, notification("tools/call", numbered(2))).await.status, 202);
    server.begin("tools/call", numbered(1)).await;
    for message in ["1", "2"] {
        let job = server.take("pager").await;
        assert_eq!(job["params"]["message"], message);
        server.finish(&job, json!("ok")).await;
    }
    let keyed = server.with("Idempotency-Key", "once");
    let call = json!({ "name": "echo__ask", "arguments": { "message": "hi" } });
    assert_eq!(
        task_id(&keyed.rpc("tools/call", call.clone()).await),
        task_id(&keyed.rpc("tools/call", call).await)
    );
}
