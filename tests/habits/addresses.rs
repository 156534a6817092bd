//! Paths, metadata and streams, as clients really use them.

use reqwest::Method;
use serde_json::{Value, json};

use crate::bus::Bus;
use crate::harness::{Home, assert_contains, key_entry};

fn send(method: &str, text: &str, more: Value) -> Value {
    let message = json!({ "messageId": "1", "role": "ROLE_USER", "parts": [{ "text": text }] });
    let mut params = json!({ "message": message, "_agentId": "fixture", "metadata": more["request"] });
    params["message"]["metadata"] = more["message"].clone();
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

#[tokio::test]
async fn equivalent_paths_are_one_path_with_one_guard() {
    let server = Home::with_fixture("").file("skep.toml", key_entry("k", "")).serve().await;
    let ping = json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" });
    for path in ["/mcp/", "//mcp", "/%6Dcp", "/agents/echo/mcp/", "/agents//echo//mcp", "/a2a/rpc/"] {
        assert_eq!(server.bearing("k-secret").post(path, ping.clone()).await["result"], json!({}), "{path}");
        assert_eq!(server.post(path, ping.clone()).await.status, 401, "{path}");
    }
    for path in ["/a2a/health/", "/agents/echo//%2Ewell-known/agent-card.json/"] {
        assert_eq!(server.get(path).await.status, 200, "{path}");
    }
    assert_eq!(server.get("/console%2F..%2Fa2a/tasks").await.status, 401);
}

#[tokio::test]
async fn a_request_and_its_message_both_keep_their_metadata() {
    let server = Home::with_fixture("").serve().await;
    let both = json!({ "request": { "tenant": "t1", "lang": "hidden" }, "message": { "lang": "de" } });
    for (path, method) in [("/agents/fixture/", "SendMessage"), ("/a2a/rpc", "message/send")] {
        let seen = server.post(path, send(method, "task", both.clone())).await.text.replace('\\', "");
        assert_contains(&seen, r#"{"lang":"de","tenant":"t1"}"#);
        assert_contains(&seen, r#""requestMetadata":{"lang":"hidden","tenant":"t1"}"#);
    }
    let mut twice = send("message/send", "echo a", json!({}));
    twice["params"]["parts"] = json!([{ "text": "echo b" }]);
    assert_contains(&server.post("/a2a/rpc", twice).await.text, "not both");
}

#[tokio::test]
async fn the_last_chunk_of_a_stream_is_the_whole_result() {
    let server = Home::with_fixture("").serve().await;
    let stream =
        server.post("/agents/fixture", send("SendStreamingMessage", "stream 3 5", json!({}))).await.text;
    let events =
        stream.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
    let last = events.filter_map(|event| event["result"].get("artifactUpdate").cloned()).next_back().unwrap();
    let texts =
        last["artifact"]["parts"].as_array().unwrap().iter().map(|part| part["text"].as_str().unwrap());
    assert_eq!(texts.collect::<String>(), "0 1 2 done");
    assert_eq!([&last["append"], &last["lastChunk"]], [false, true]);
}

#[tokio::test]
async fn no_stream_holds_a_character_that_python_ends_a_line_at() {
    let server = Home::with_fixture("").serve().await;
    let (text, escaped) = ("a\u{2028}b\u{2029}c\u{85}d", r"a\u2028b\u2029c\u0085d");
    let rest = server.post("/a2a/tasks?mode=stream", json!({ "targetAgent": "echo", "message": text })).await;
    let a2a = server
        .post("/agents/fixture", send("SendStreamingMessage", &format!("echo {text}"), json!({})))
        .await;
    server.publish("t", text).await;
    let mut events = server.request(Method::GET, "/a2a/events?topic=t&from=earliest").send().await.unwrap();
    let mut topic = String::new();
    while !topic.contains("data: ") {
        topic += std::str::from_utf8(&events.chunk().await.unwrap().unwrap()).unwrap();
    }
    for stream in [rest.text, a2a.text, topic] {
        assert!(stream.contains(escaped) && !stream.contains(['\u{2028}', '\u{2029}', '\u{85}']), "{stream}");
    }
}
