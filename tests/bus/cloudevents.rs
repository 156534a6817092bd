//! CloudEvents on `/a2a/rpc`: detection, the three modes, and JSON-RPC as events.

use serde_json::{Value, json};

use super::helpers::*;
use crate::harness::{Client, Home};

fn binary(client: &Client, id: &str, content_type: &str) -> Client {
    let required =
        [("ce-specversion", "1.0"), ("ce-id", id), ("ce-source", "/tests"), ("ce-type", "com.example.ping")];
    required
        .iter()
        .fold(client.with("Content-Type", content_type), |client, (name, value)| client.with(name, value))
}

fn for_agent(id: &str, agent: &str, text: &str) -> Value {
    event(id, json!({ "targetagent": agent, "datacontenttype": "text/plain", "data": text }))
}

fn answer_to(id: &str, text: &str) -> Value {
    json!({ "specversion": "1.0", "type": RESPONSE, "collaborationid": id, "data": text })
}

#[tokio::test]
async fn the_content_type_decides_then_the_header_then_the_body() {
    let server = Home::with_fixture("").serve().await;
    let (call, native) = (request(1, "message/send", to("echo", "hi")), for_agent("e", "echo", "hi"));
    let (called, answered) = (json!({ "jsonrpc": "2.0", "id": 1, "error": null }), answer_to("e", "hi"));
    for (content_type, body, expected) in [
        ("application/json", call.clone(), called.clone()),
        ("application/x-www-form-urlencoded", json!([call]), json!([called])),
        ("application/json", native.clone(), answered.clone()),
        ("text/plain", json!([native]), json!([answered])),
        (STRUCTURED, native.clone(), answered.clone()),
        ("Application/CloudEvents+JSON; charset=utf-8", native.clone(), answered.clone()),
        (BATCH, json!([native]), json!([answered])),
    ] {
        assert_has(&server.send_as(content_type, RPC, &body).await.json, expected);
    }
    for (content_type, body) in [(STRUCTURED, &call), (STRUCTURED, &json!([native])), (BATCH, &native)] {
        server.send_as(content_type, RPC, body).await.assert_refused(400, "");
    }
    assert_has(&binary(&server, "ignored", STRUCTURED).post(RPC, native).await.json, answered);
    // Without `mcptype`, this body is only data.
    let wrapped = binary(&server, "b", "application/json").with("ce-targetagent", "echo");
    assert_eq!(wrapped.post(RPC, call.clone()).await.json, call);
}

#[tokio::test]
async fn an_event_for_an_agent_is_answered_in_its_own_mode() {
    let server = Home::with_fixture("").serve().await;
    let with_subject = merged(for_agent("e1", "fixture", "task"), json!({ "subject": "news" }));
    let reply = server.send_as(STRUCTURED, RPC, &with_subject).await;
    assert!(reply.headers["content-type"].to_str().unwrap().starts_with(STRUCTURED));
    let seen =
        json!({ "method": "com.example.ping", "extra": { "event": { "id": "e1", "source": "/tests" } } });
    assert_has(&reply["data"], seen);

    let reply = binary(&server, "e2", "text/plain").with("ce-targetagent", "echo").post_bytes(RPC, "é").await;
    let headers = ["ce-specversion", "ce-type", "ce-collaborationid"].map(|name| &reply.headers[name]);
    assert_eq!(headers, ["1.0", RESPONSE, "e2"]);
    assert_eq!((reply.status, reply.text.as_str()), (200, "é"));

    let reply = server.send_as(STRUCTURED, ASYNC, &for_agent("e3", "echo", "later")).await;
    assert_eq!(reply.status, 202);
    assert_eq!(server.wait(&reply.string("taskId")).await["result"], "later");

    server.publish("news", "the first there").await;
    assert_eq!(server.replay("news").await.message().await, "the first there");
}

#[tokio::test]
async fn an_events_data_is_a_part_by_its_content_type() {
    let server = Home::new().serve().await;
    server.register("probe").await;
    for (content_type, body, part) in [
        ("application/json", &br#"{"n":18446744073709551615}"#[..], json!({ "data": { "n": u64::MAX } })),
        ("application/ld+json", b"[1]", json!({ "data": [1] })),
        ("text/plain; charset=utf-8", "é".as_bytes(), json!({ "text": "é" })),
        ("image/png", b"\xff\x00\x01", json!({ "raw": "/wAB", "mediaType": "image/png" })),
    ] {
        let sender = binary(&server, "e", content_type).with("ce-targetagent", "probe");
        assert_eq!(sender.post_bytes(ASYNC, body).await.status, 202);
        let job = server.take("probe").await;
        assert_has(&job, json!({ "method": "com.example.ping", "params": { "parts": [part] } }));
    }
    for (data, part) in [
        (json!({ "data": { "a": 1 } }), json!({ "data": { "a": 1 } })),
        (json!({ "data_base64": "/wAB", "datacontenttype": "image/png" }), json!({ "raw": "/wAB" })),
    ] {
        server.post(ASYNC, event("e", merged(data, json!({ "targetagent": "probe" })))).await;
        assert_has(&server.take("probe").await["params"]["parts"], json!([part]));
    }
}

#[tokio::test]
async fn an_event_with_only_a_subject_is_published_untouched() {
    let server = Home::new().serve().await;
    let mut news = server.listen("news").await;
    for data in [
        json!({ "data": { "n": u64::MAX }, "time": "2030-01-02T03:04:05.678+02:00", "seq": "9" }),
        json!({ "data_base64": "/wAB", "datacontenttype": "image/png", "city": "Tromsø", "urgent": true, "rank": 3 }),
        json!({ "data": "<a/>", "datacontenttype": "text/xml", "dataschema": "https://example.com/s" }),
        json!({}),
    ] {
        let sent = event("e", merged(data, json!({ "subject": "news" })));
        assert_eq!(server.send_as(STRUCTURED, RPC, &sent).await.status, 202);
        assert_stamped(&news.next().await, sent);
    }
    let sender =
        binary(&server, "b", "image/png").with("ce-subject", "news").with("ce-city", "Troms%C3%B8%20%25");
    assert_eq!(sender.post_bytes(RPC, b"\xff\x00\x01").await.status, 202);
    let data = json!({ "subject": "news", "city": "Tromsø %", "datacontenttype": "image/png", "data_base64": "/wAB" });
    assert_stamped(&news.next().await, event("b", data));
}

#[tokio::test]
async fn json_rpc_is_mapped_onto_an_event() {
    let server = Home::new().serve().await;
    let mut news = server.listen("news").await;
    let routed = json!({ "_topic": "news", "_agentId": "echo", "_seq": 5, "_replyTo": "replies" });
    let mut sources = Vec::new();
    for (message, attributes) in [
        (
            request(7, "tools/call", routed),
            json!({ "id": "7", "type": "org.apache.eventmesh.a2a.tools.call.req", "seq": "5", "replyto": "replies" }),
        ),
        (
            request(7, "message/sendStream", json!({ "_topic": "news" })),
            json!({ "id": "7", "type": "org.apache.eventmesh.a2a.message.sendStream.stream", "seq": null }),
        ),
        (
            notification("a/b/c", json!({ "_topic": "news" })),
            json!({ "type": "org.apache.eventmesh.a2a.a.b.c.req" }),
        ),
    ] {
        let reply = server.post(RPC, message.clone()).await;
        let frame = news.frame().await.unwrap();
        let common = json!({
            "specversion": "1.0", "protocol": "A2A", "protocolversion": "2.0", "mcptype": "request",
            "a2amethod": message["method"], "subject": "news", "datacontenttype": "application/json",
        });
        assert_has(&frame.data, merged(common, attributes));
        assert_eq!(frame.data["data"], message);
        assert_ne!(frame.data["id"].as_str().unwrap(), "");
        if message.get("id").is_some() {
            assert_eq!(reply["result"], json!({ "eventId": frame.data["id"], "offset": frame.id }));
        }
        let source = frame.data["source"].as_str().unwrap().to_owned();
        assert!(source.starts_with("eventmesh-a2a/") && !sources.contains(&source), "{source}");
        sources.push(source);
    }
}

#[tokio::test]
async fn an_event_that_wraps_json_rpc_is_that_message() {
    let server = Home::with_fixture("").serve().await;
    let call = request(7, "tools/call", json!({ "_agentId": "fixture", "name": "add", "a": 2, "b": 3 }));
    let sum = json!({ "jsonrpc": "2.0", "id": 7, "result": { "content": [{ "text": "5" }] } });
    let reply = server.post(RPC, event("7", json!({ "mcptype": "request", "data": call }))).await;
    let attributes =
        json!({ "type": RESPONSE, "mcptype": "response", "collaborationid": "7", "protocol": "A2A" });
    assert_has(&reply.json, merged(attributes, json!({ "data": sum })));

    let wrapper = binary(&server, "7", "application/json").with("ce-mcptype", "request");
    let reply = wrapper.post(RPC, call).await;
    assert_eq!(reply.headers["ce-collaborationid"], "7");
    assert_has(&reply.json, sum);
    assert_error(
        &wrapper.post(RPC, request(7, "task/get", json!({ "taskId": "no" }))).await.json,
        -32001,
        "",
    );
}

#[tokio::test]
async fn a_batch_of_events_is_checked_whole_and_answered_with_its_responses() {
    let server = Home::with_fixture("").serve().await;
    let published = |id| event(id, json!({ "subject": "news" }));
    let spoiled =
        json!([published("lost"), for_agent("e", "echo", "lost"), { "specversion": "1.0", "id": "bad" }]);
    server.send_as(BATCH, RPC, &spoiled).await.assert_refused(400, "");
    assert_eq!(server.get("/a2a/tasks").await["total"], 0);

    for batch in [json!([]), json!([published("a"), published("b")])] {
        assert_eq!(server.send_as(BATCH, RPC, &batch).await.status, 202);
    }
    let mixed = json!([for_agent("x", "fixture", "trap"), published("c"), for_agent("y", "echo", "fine")]);
    let reply = server.send_as(BATCH, RPC, &mixed).await;
    assert!(reply.headers["content-type"].to_str().unwrap().starts_with(BATCH));
    assert_has(&reply.json, json!([{ "type": RESPONSE, "collaborationid": "x" }, answer_to("y", "fine")]));
    let mut news = server.replay("news").await;
    for id in ["a", "b", "c"] {
        assert_eq!(news.next().await["id"], id);
    }
}

#[tokio::test]
async fn a_bad_event_gets_400_and_the_cause() {
    let server = Home::with_fixture("").serve().await;
    let good = event("e", json!({ "subject": "news" }));
    for required in ["id", "source", "type", "specversion"] {
        let mut bad = good.clone();
        bad.as_object_mut().unwrap().remove(required);
        server.send_as(STRUCTURED, RPC, &bad).await.assert_refused(400, required);
    }
    for (change, why) in [
        (json!({ "specversion": "9.0" }), "9.0"),
        (json!({ "id": "" }), "id"),
        (json!({ "time": "yesterday" }), "time"),
        (json!({ "data_base64": "%%%" }), "base64"),
        (json!({ "subject": null }), "targetagent"),
        (json!({ "subject": "news.*" }), "news.*"),
        (json!({ "targetagent": "ecko" }), "did you mean"),
        (json!({ "targetagent": "echo", "seq": "first" }), "start at 1"),
    ] {
        server.send_as(STRUCTURED, RPC, &merged(good.clone(), change)).await.assert_refused(400, why);
    }
    server.with("Content-Type", STRUCTURED).post_bytes(RPC, "{").await.assert_refused(400, "");
    server
        .with("ce-specversion", "1.0")
        .with("ce-subject", "news")
        .post_bytes(RPC, "")
        .await
        .assert_refused(400, "id");
    let for_echo = binary(&server, "e", "application/json").with("ce-targetagent", "echo");
    for_echo.post_bytes(RPC, "{").await.assert_refused(400, "JSON");
}

#[tokio::test]
async fn a_batch_of_events_keeps_its_order() {
    let server = Home::new().serve().await;
    let batch = (0..1000).map(|id| event(&id.to_string(), json!({ "subject": "news" }))).collect();
    assert_eq!(server.post(RPC, batch).await.status, 202);
    let mut news = server.replay("news").await;
    for id in 0..1000 {
        assert_eq!(news.next().await["id"], id.to_string());
    }
}
