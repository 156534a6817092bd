//! Requests that are malformed, oversized, slow or from the wrong place.

use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::{Home, Reply, Server, TIMEOUT, assert_contains, until};

/// Sends `bytes` and no more, and returns all that comes back before the gateway hangs up.
async fn exchange(server: &Server, bytes: &[u8]) -> String {
    let mut socket = TcpStream::connect(&server.address).await.unwrap();
    socket.write_all(bytes).await.unwrap();
    let mut reply = String::new();
    tokio::time::timeout(TIMEOUT, socket.read_to_string(&mut reply)).await.unwrap().unwrap();
    reply
}

#[tokio::test]
async fn a_bad_body_is_a_400_that_names_the_cause() {
    let server = Home::with_fixture("").serve().await;
    let many_parts =
        json!({ "targetAgent": "echo", "parts": vec![json!({ "text": "" }); 10_001] }).to_string();
    let long_context = json!({ "targetAgent": "echo", "contextId": "x".repeat(257) }).to_string();
    let cases: &[(&[u8], &str)] = &[
        (b"", "empty"),
        (b"[\"echo\"]", "JSON object"),
        (b"'{targetAgent:echo}'", "shell"),
        (b"{\"targetAgent\": \"echo\",}", "not valid JSON"),
        (b"{\"targetAgent\": \"echo\"} x", "trailing"),
        (b"{\"targetAgent\": \"caf\xe9\"}", "UTF-8"),
        (br#"{"message": "hi"}"#, "targetAgent is required"),
        (br#"{"targetAgent": 7}"#, "targetAgent: invalid type"),
        (br#"{"targetAgent": "echo", "message": "\ud800"}"#, "message"),
        (br#"{"targetAgent": "echo", "metadata": []}"#, "metadata must be an object"),
        (br#"{"targetAgent": "echo", "parts": [{}]}"#, "exactly one of"),
        (br#"{"targetAgent": "echo", "parts": [{"raw": "!"}]}"#, "base64"),
        (br#"{"targetAgent": "echo", "message": "a", "parts": [{"text": "b"}]}"#, "not both"),
        (many_parts.as_bytes(), "10000 parts"),
        (long_context.as_bytes(), "contextId may be 256 bytes"),
    ];
    for (body, why) in cases {
        server.post_bytes("/a2a/tasks?mode=async", *body).await.assert_refused(400, why);
    }
    server
        .post("/a2a/tasks?mode=later", json!({ "targetAgent": "echo" }))
        .await
        .assert_refused(400, "unknown mode");
    server.get("/a2a/task").await.assert_refused(404, "the nearest is /a2a/tasks");
    server.get("/a2a/tasks/%ff").await.assert_refused(400, "UTF-8");
    server.delete("/a2a/agents").await.assert_refused(405, "DELETE");
    assert_eq!(server.get("/a2a/tasks").await["total"], 0);
}

#[tokio::test]
async fn a_body_as_windows_saves_it_reads_the_same() {
    let server = Home::with_fixture("").serve().await;
    let body = "\u{feff}{\r\n\"targetAgent\": \"echo\", \"message\": \"Zürich\", \"unknown\": 1\r\n}\r\n";
    for bytes in [body.into(), body.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()] {
        assert_eq!(server.post_bytes("/a2a/tasks", bytes).await.data(), "Zürich");
    }
}

#[tokio::test]
async fn deeply_nested_json_passes_through() {
    let server = Home::with_fixture("").serve().await;
    let deep = "[".repeat(200_000) + &"]".repeat(200_000);
    let reply =
        server.post_bytes("/a2a/tasks", format!(r#"{{"targetAgent": "echo", "message": {deep}}}"#)).await;
    assert_contains(&reply.text, &format!(r#""state":"COMPLETED","data":"{deep}""#));
}

#[tokio::test]
async fn an_oversized_request_is_refused_before_it_is_all_sent() {
    let server = Home::with_fixture("").file("skep.toml", "[limits]\nbody = '1KiB'").serve().await;
    let padded = |length| format!("{:length$}", r#"{"targetAgent": "echo"}"#);
    assert_eq!(server.post_bytes("/a2a/tasks", padded(1024)).await.status, 200);
    let refused = server.post_bytes("/a2a/tasks", padded(1025)).await;
    refused.assert_refused(413, "limits.body");
    assert_eq!(refused.headers["connection"], "close");
    let head = "POST /a2a/tasks HTTP/1.1\r\nHost: localhost\r\n";
    for (rest, status) in [
        ("Content-Length: 99999999999\r\n\r\n".to_owned(), "413"),
        (format!("Transfer-Encoding: chunked\r\n\r\n800\r\n{}\r\n", padded(2048)), "413"),
        (format!("X-Long: {}\r\n\r\n", "x".repeat(200_000)), "431"),
    ] {
        assert_contains(
            &exchange(&server, (head.to_owned() + &rest).as_bytes()).await,
            &format!("HTTP/1.1 {status}"),
        );
    }
    assert_contains(&exchange(&server, b"\x16\x03\x01 not HTTP\r\n\r\n").await, "HTTP/1.1 400");
}

#[tokio::test]
async fn a_stalled_request_is_a_408() {
    let server = Home::new().file("skep.toml", "[limits]\nread_timeout = '500ms'").serve().await;
    let head = "POST /a2a/tasks HTTP/1.1\r\nHost: localhost\r\n";
    for (rest, why) in
        [("", "headers came too slowly"), ("Content-Length: 9\r\n\r\n{", "body came too slowly")]
    {
        let reply = exchange(&server, (head.to_owned() + rest).as_bytes()).await;
        assert!(reply.starts_with("HTTP/1.1 408") && reply.contains(why), "{reply}");
    }
    assert_eq!(exchange(&server, b"").await, "", "an idle connection is just closed");
}

#[tokio::test]
async fn past_the_limit_a_connection_is_turned_away_until_there_is_room() {
    let server =
        Home::new().file("skep.toml", "[limits]\nconnections = 1\nread_timeout = '1h'").serve().await;
    let holder = TcpStream::connect(&server.address).await.unwrap();
    assert_contains(&exchange(&server, b"").await, "too many connections");
    drop(holder);
    let is_served = async || {
        Reply::try_of(server.request(Method::GET, "/a2a/health")).await.is_ok_and(|reply| reply.status == 200)
    };
    until("there is room", is_served).await;
}

#[tokio::test]
async fn only_the_gateways_own_pages_and_listed_origins_may_call() {
    let settings = "public_url = 'https://agents.example.com/'\ncors_origins = ['https://App.example.com/']";
    let server = Home::new().file("skep.toml", settings).serve_with(&["--no-auth"]).await;
    let status =
        async |host, origin| server.with("Host", host).with("Origin", origin).get("/a2a/health").await.status;
    for (host, origin, expected) in [
        ("localhost:8", "http://localhost:8", 200),
        ("[::1]:8", "http://[::1]:8", 200),
        ("agents.example.com", "https://agents.example.com", 200),
        ("localhost:8", "https://app.example.com", 200),
        ("localhost:8", "http://localhost:9", 403),
        ("localhost:8", "http://app.example.com", 403),
        ("localhost:8", "null", 403),
        ("rebound.example.org", "http://rebound.example.org", 403),
    ] {
        assert_eq!(status(host, origin).await, expected, "{host} {origin}");
    }
    let page = server.with("Origin", "https://app.example.com").with("Access-Control-Request-Method", "POST");
    let preflight = Reply::of(page.request(Method::OPTIONS, "/a2a/tasks")).await;
    assert_eq!(
        (preflight.status, preflight.headers["access-control-allow-origin"].to_str().unwrap()),
        (200, "https://app.example.com")
    );
}

#[tokio::test]
async fn a_foreign_host_is_refused_on_loopback() {
    let server = Home::new().serve().await;
    for host in ["rebound.example.org", "localhost.example.org:80", "127.0.0.1.example.org"] {
        server.with("Host", host).get("/a2a/health").await.assert_refused(403, "public_url");
    }
    for host in ["LOCALHOST", "127.0.0.1:1", "[::1]"] {
        assert_eq!(server.with("Host", host).get("/a2a/health").await.status, 200, "{host}");
    }
}
