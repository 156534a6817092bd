//! Mutated requests in every protocol. Each must get a well-formed reply that names any fault, and
//! leave nothing stored that can't be read back.

mod samples;

use std::collections::BTreeSet;

use reqwest::header::HeaderValue;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::bus::helpers::{Bus, RPC, Socket, merged, request};
use crate::harness::{Home, Mutator, Server, assert_contains, rounds};

const SETTINGS: &str = "tasks.sync_wait = '50ms'\nroutes = [{ match = { source = 'x*' }, to = 'echo' }]";
const AGENT: &str = "limits = { deadline = '500ms', queue_wait = '2s' }";

struct Target {
    server: Server,
    /// A task that asked a question.
    task: String,
    /// Whether requests were taken and whether they were refused. A run must see both.
    verdicts: BTreeSet<bool>,
}

/// Replies may hold callers' JSON that no `Value` can, so only their form is checked.
fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

impl Target {
    async fn start() -> Self {
        let home = Home::with_fixture(AGENT).file("skep.toml", SETTINGS);
        let server = home.file("agents/echo.toml", AGENT).serve().await;
        let task = server.start("fixture", "ask").await;
        server.reaches(&task, "INPUT_REQUIRED").await;
        Self { server, task, verdicts: BTreeSet::new() }
    }

    fn post(&self, path: &str, body: Vec<u8>) -> RequestBuilder {
        self.server.request(Method::POST, path).body(body)
    }

    /// Of a stream, only the first piece is read, since some never end.
    async fn check(&mut self, request: RequestBuilder) {
        let (client, request) = request.build_split();
        let request = request.unwrap();
        let body = request.body().and_then(|body| body.as_bytes()).unwrap_or_default();
        let sent = format!("{} {:?} {}", request.url(), request.headers(), String::from_utf8_lossy(body));
        let response = client.execute(request).await.unwrap_or_else(|error| panic!("{error:?} for {sent}"));
        let (status, headers) = (response.status().as_u16(), response.headers());
        assert!(status < 500 || status == 503, "{status} for {sent}");
        if headers.get("content-type").is_some_and(|kind| kind == "text/event-stream") {
            return;
        }
        let is_event = headers.contains_key("ce-id");
        let text = response.text().await.unwrap_or_else(|error| panic!("{error:?} for {sent}"));
        assert!(
            is_json(&text) || is_event || (text.is_empty() && status < 300),
            "{status} {text} for {sent}"
        );
        assert!(status < 400 || text.contains("\"error\""), "{status} {text} for {sent}");
        self.verdicts.insert(status < 300 && !text.contains("\"error\""));
    }

    async fn read(&mut self, path: &str) {
        let reply = self.server.get(path).await;
        assert!(reply.status == 200 && is_json(&reply.text), "{path}: {} {}", reply.status, reply.text);
    }

    async fn read_task(&mut self, id: &str, agent: &str) {
        for path in ["/a2a/tasks/ID", "/a2a/tasks/ID/details", &format!("/agents/{agent}/tasks/ID")] {
            self.read(&path.replace("ID", id)).await;
        }
        let legacy = request(1, "tasks/get", json!({ "id": id }));
        self.check(self.post(&format!("/agents/{agent}"), legacy.to_string().into())).await;
    }

    async fn finish(mut self) {
        assert_eq!(self.verdicts.len(), 2, "the requests were all taken or all refused");
        assert!(!self.server.log().contains("panicked"));
        self.server = self.server.crash_and_restart().await;
        for task in self.server.get("/a2a/tasks?limit=200").await["tasks"].as_array().unwrap() {
            self.read_task(task["taskId"].as_str().unwrap(), task["targetAgent"].as_str().unwrap()).await;
        }
        self.read("/a2a/agents").await;
        assert!(!self.server.log().contains("panicked"));
    }
}

#[tokio::test]
async fn mutated_bodies_get_well_formed_replies() {
    let mut target = Target::start().await;
    let routes = [
        ("/a2a/tasks", samples::rest(&target.task)),
        (RPC, samples::bus(&target.task)),
        ("/agents/fixture/", samples::a2a(&target.task)),
        ("/agents/echo/message:send", vec![samples::a2a_send()]),
    ];
    let all: Vec<_> =
        routes.iter().flat_map(|(path, bodies)| bodies.iter().map(move |it| (path, it))).collect();
    let mut mutator = Mutator::new(all.iter().map(|(_, body)| *body));
    for _ in rounds(1500) {
        let (path, sample) = mutator.pick(&all);
        target.check(target.post(path, mutator.json(sample))).await;
    }
    target.finish().await;
}

#[tokio::test]
async fn mutated_mcp_requests_get_well_formed_replies() {
    let mut target = Target::start().await;
    let (calls, meta) = (samples::mcp(&target.task), json!({ "_meta": samples::mcp_meta() }));
    let mut mutator = Mutator::new(calls.iter().map(|(_, params)| params).chain([&meta]));
    for round in rounds(600) {
        let (method, params) = mutator.pick(&calls);
        let (params, version) = match round % 2 {
            0 => (params.clone(), "2025-11-25"),
            _ => (merged(params.clone(), meta.clone()), "2026-07-28"),
        };
        let name = params["name"].as_str().or(params["uri"].as_str()).unwrap_or_default().to_owned();
        let post = target.post("/mcp", mutator.json(&request(1, method, params)));
        let post = post.header("mcp-protocol-version", version).header("mcp-method", *method);
        target.check(post.header("mcp-name", name)).await;
    }
    target.finish().await;
}

fn protobuf_field(number: u8, content: &[u8]) -> Vec<u8> {
    let mut field = vec![number << 3 | 2];
    prost::encode_length_delimiter(content.len(), &mut field).unwrap();
    [&field, content].concat()
}

/// The status of a gRPC `SendMessage` to `echo`, with any message. Success is in the trailers.
async fn grpc_refusal(target: &Target, client: &reqwest::Client, request: &[u8]) -> Option<String> {
    let frame = [&[0][..], &(request.len() as u32).to_be_bytes(), request].concat();
    let url = format!("http://{}/lf.a2a.v1.A2AService/SendMessage", target.server.address);
    let response =
        client.post(url).header("content-type", "application/grpc").body(frame).send().await.unwrap();
    assert_eq!(response.status(), 200);
    let refusal = response.headers().get("grpc-message").map(|why| why.to_str().unwrap().to_owned());
    assert_eq!(refusal.is_some(), response.bytes().await.unwrap().is_empty(), "{request:?}");
    refusal
}

#[tokio::test]
async fn mutated_protobuf_gets_a_task_or_a_status_and_a_costly_request_is_refused() {
    let mut target = Target::start().await;
    let client = reqwest::Client::builder().http2_prior_knowledge().no_proxy().build().unwrap();
    let field = protobuf_field;
    let send = |parts: &[u8]| {
        let role_user = vec![4 << 3, 1];
        [field(1, b"echo"), field(2, &[field(1, b"id"), role_user, parts.to_vec()].concat())].concat()
    };
    let list_part = |values: &[u8]| field(5, &field(4, &field(6, values)));
    let entry = field(1, &[field(1, b"key"), field(2, &field(3, b"value"))].concat());
    let sample = send(&[field(5, &field(1, b"hello")), list_part(&field(1, &field(5, &entry)))].concat());
    assert_eq!(grpc_refusal(&target, &client, &sample).await, None);
    for (parts, limit) in
        [(field(5, b"").repeat(20_000), "10000"), (list_part(&field(1, b"").repeat(1 << 20)), "1000000")]
    {
        assert_contains(&grpc_refusal(&target, &client, &send(&parts)).await.unwrap(), limit);
    }
    let mut mutator = Mutator::new([]);
    for _ in rounds(500) {
        let refusal = grpc_refusal(&target, &client, &mutator.bytes(&sample)).await;
        target.verdicts.insert(refusal.is_none());
    }
    target.finish().await;
}

#[tokio::test]
async fn mutated_headers_and_queries_get_well_formed_replies() {
    let mut target = Target::start().await;
    let headers = [
        ("ce-specversion", "1.0"),
        ("ce-id", "\"e\""),
        ("ce-source", "/caf%C3%A9"),
        ("ce-type", "ping"),
        ("ce-time", "2026-01-31T10:00:00Z"),
        ("ce-subject", "a.b"),
        ("ce-traceparent", samples::TRACE),
        ("traceparent", samples::TRACE),
        ("tracestate", "a=b"),
        ("content-type", "application/json"),
        ("idempotency-key", "k"),
        ("a2a-version", "1.0"),
    ];
    let queries = [
        ("/a2a/events", &[("topic", "a.*.>"), ("from", "1")][..]),
        ("/a2a/tasks", &[("state", "FAILED"), ("agent", "echo"), ("limit", "2"), ("offset", "1")]),
        ("/agents/echo/tasks", &[("pageSize", "2"), ("statusTimestampAfter", "2026-01-31T12:00:00Z")]),
    ];
    let mut mutator = Mutator::new([]);
    for round in rounds(500) {
        let (odd, mut event) = (mutator.pick(&headers).0, target.post(RPC, "[1]".into()));
        let routing =
            [("ce-targetagent", "echo"), ("ce-replyto", "a.r")].into_iter().filter(|_| round % 2 == 0);
        for (name, usual) in headers.into_iter().chain(routing) {
            let value = if name == odd { mutator.text(usual) } else { usual.into() };
            let value = if name == "idempotency-key" { format!("{value}{round}") } else { value };
            event = event.header(name, HeaderValue::try_from(value).unwrap_or(HeaderValue::from_static("")));
        }
        target.check(event).await;

        let (path, usual) = *mutator.pick(&queries);
        let odd = mutator.pick(usual).0;
        let value =
            |&(name, usual): &(_, &str)| (name, if name == odd { mutator.text(usual) } else { usual.into() });
        let query: Vec<_> = usual.iter().map(value).collect();
        target.check(target.server.request(Method::GET, path).query(&query)).await;
    }
    target.finish().await;
}

#[tokio::test]
async fn mutated_frames_leave_a_socket_working() {
    use futures_util::{SinkExt, StreamExt};
    use tokio_tungstenite::tungstenite::Message;

    let target = Target::start().await;
    let frames = samples::bus(&target.task);
    let mut mutator = Mutator::new(&frames);
    for _ in rounds(10) {
        let mut socket = Socket::open(&target.server).await;
        for _ in 0..50 {
            let sample = mutator.pick(&frames);
            socket.stream.send(Message::binary(mutator.json(sample))).await.unwrap();
        }
        socket.send(request("last", "task/get", json!({ "taskId": target.task }))).await;
        let mut text = String::new();
        while !text.contains(r#""id":"last""#) {
            text = socket.stream.next().await.unwrap().unwrap().to_string();
            assert!(text.is_empty() || is_json(&text), "{text}");
        }
    }
    assert!(!target.server.log().contains("panicked"));
}

#[tokio::test]
async fn no_card_spoils_a_list() {
    let (mut target, card) = (Target::start().await, samples::card());
    let mut mutator = Mutator::new([&card]);
    target.server.register("worker").await;
    for _ in rounds(200) {
        target.check(target.post("/a2a/cards/card/acme/ops/worker", mutator.json(&card))).await;
        target.server.get("/a2a/inbox/worker?timeout=0").await;
        for path in ["/a2a/agents", "/agents/worker/.well-known/agent-card.json"] {
            target.read(path).await;
        }
        for list in ["tools/list", "resources/list", "resources/templates/list", "prompts/list"] {
            let reply = target.server.post("/mcp", request(1, list, json!({}))).await;
            assert!(is_json(&reply.text) && reply.text.contains(r#""result":"#), "{list}: {}", reply.text);
        }
    }
    target.finish().await;
}

#[tokio::test]
async fn any_answer_of_a_worker_can_be_read_in_every_protocol() {
    let (mut target, answers) = (Target::start().await, samples::answers());
    let mut mutator = Mutator::new(&answers);
    target.server.register("worker").await;
    for _ in rounds(200) {
        let task = target.server.start("worker", "work").await;
        let id: Value = target.server.take("worker").await["id"].take();
        let sample = mutator.pick(&answers);
        let answer = mutator.json(sample);
        let head = format!(r#"{{"jsonrpc":"2.0","id":{id},"#);
        target.check(target.post(RPC, [head.as_bytes(), answer.get(1..).unwrap_or_default()].concat())).await;
        target.read_task(&task, "worker").await;
        target.server.cancel(&task).await;
    }
    target.finish().await;
}
