//! `traceparent`, and the export of spans.

use std::sync::Arc;

use axum::routing::post;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::{Home, Outside, Ran, Server, assert_contains, serve_http, until};
use crate::resume::World;

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const SPAN: &str = "00f067aa0ba902b7";

fn traceparent(flags: &str) -> String {
    format!("00-{TRACE}-{SPAN}-{flags}")
}

#[tokio::test]
async fn a_trace_goes_through_children_events_and_every_kind_of_outbound_call() {
    let outside = Outside::start().await;
    let (origin, model) = (&outside.origin, outside.model());
    let grants = format!("[allow]\nagents = ['*']\npublish = ['>']\nllm = ['*']\nhttp = ['{origin}']");
    let settings = format!(
        "webhooks.allow = ['{origin}']\n{model}[[sinks]]\nname = 's'\ntopic = 'out'\nurl = '{origin}/echo'"
    );
    let home = Home::with_fixture(&grants).file("skep.toml", settings);
    let server = home
        .agent("ear", "fixture")
        .file("agents/ear.toml", format!("subscribe = ['in']\n{grants}"))
        .serve()
        .await;
    let traced = server.with("traceparent", &traceparent("01")).with("tracestate", "bee=1");
    let fetch = format!("wasi-http {origin}/echo");
    for message in [
        &fetch,
        "try llm",
        &format!("call 1 fixture {fetch}"),
        "publish out hi",
        &format!("publish in {fetch}"),
    ] {
        traced.call("fixture", message).await.data();
    }
    let asking = traced.call("fixture", "ask").await.string("taskId");
    let hook = json!({ "url": format!("{origin}/echo") });
    server.post(&format!("/agents/fixture/tasks/{asking}/pushNotificationConfigs"), hook).await;
    server.cancel(&asking).await;

    until("all have arrived", async || outside.requests().len() >= 6).await;
    for (headers, _) in outside.requests() {
        let fields: Vec<_> = headers["traceparent"].to_str().unwrap().split('-').collect();
        assert!(fields[1] == TRACE && fields[2] != SPAN && fields[3] == "01", "{fields:?}");
        assert_eq!(headers["tracestate"], "bee=1");
    }
}

#[tokio::test]
async fn each_protocol_names_a_trace_in_its_own_way_and_a_malformed_one_is_ignored() {
    let server = Home::with_fixture("").serve().await;
    let latest = async || {
        let page = server.get("/a2a/tasks?limit=1").await;
        server.details(page["tasks"][0]["taskId"].as_str().unwrap()).await["traceId"].clone()
    };
    let params = json!({ "name": "fixture__add", "arguments": { "a": 1, "b": 2 }, "_meta": { "traceparent": traceparent("00") } });
    let mcp =
        server.with("accept", "application/json, text/event-stream").with("content-type", "application/json");
    mcp.post("/mcp", json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params })).await;
    assert_eq!(latest().await, TRACE);

    assert_eq!(server.with("traceparent", "nonsense").call("echo", "hi").await.data(), "hi");
    assert_eq!(latest().await, Value::Null);

    let event = json!({
        "specversion": "1.0", "id": "1", "source": "s", "type": "t", "targetagent": "echo", "data": "hi",
        "traceparent": traceparent("01"),
    });
    let other = format!("00-{}-{SPAN}-01", "1".repeat(32));
    server
        .with("content-type", "application/cloudevents+json")
        .with("traceparent", &other)
        .post("/a2a/rpc", event)
        .await;
    assert_eq!(latest().await, TRACE);
}

/// A gateway, and the batches of spans that it exports.
async fn exporting(home: Home) -> (Server, Arc<Mutex<Vec<Value>>>) {
    let batches = Arc::new(Mutex::new(Vec::new()));
    let received = batches.clone();
    let collect = async move |axum::Json(batch): axum::Json<Value>| received.lock().push(batch);
    let collector = serve_http(axum::Router::new().route("/v1/traces", post(collect))).await;
    let variables =
        [("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector), ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")];
    (home.serve_in(&variables).await, batches)
}

fn spans(batches: &[Value]) -> Vec<&Value> {
    batches
        .iter()
        .flat_map(|batch| batch["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap())
        .collect()
}

#[tokio::test]
async fn a_model_call_is_a_span_of_its_task_and_a_replay_adds_none() {
    let world = World::start().await;
    let (mut server, batches) =
        exporting(Home::with_fixture(&world.grants()).file("skep.toml", world.model())).await;
    let id = server.call("fixture", "each chat private; confirm Sure?").await.string("taskId");
    server.answer(&id, "yes").await.data();
    server.stop().await;

    let batches = batches.lock();
    let [call, task] = spans(&batches)[..] else { panic!("{batches:?}") };
    assert_eq!((&call["name"], &call["parentSpanId"]), (&json!("chat small"), &task["spanId"]));
    let attribute = |key: &str| {
        let found = call["attributes"].as_array().unwrap().iter().find(|it| it["key"] == key).unwrap();
        found["value"].as_object().unwrap().values().next().unwrap().to_string().replace('"', "")
    };
    let keys = ["operation.name", "request.model", "usage.input_tokens", "usage.output_tokens"];
    assert_eq!(keys.map(|key| attribute(&format!("gen_ai.{key}"))), ["chat", "small", "10", "5"]);
    assert!(!call.to_string().contains("private"));
}

#[tokio::test]
async fn sampled_spans_are_exported_as_a_tree_by_the_time_the_gateway_has_stopped() {
    let (mut server, batches) = exporting(Home::with_fixture("allow.agents = ['*']")).await;
    server.with("traceparent", &traceparent("01")).call("fixture", "call 1 fixture fail private").await;
    server.with("traceparent", &traceparent("00")).call("echo", "not sampled").await;
    server.call("echo", "a root").await;
    server.stop().await;

    let batches = batches.lock();
    let [child, parent, root] = spans(&batches)[..] else { panic!("{batches:?}") };
    assert_eq!(
        json!([parent["traceId"], parent["parentSpanId"], child["traceId"]]),
        json!([TRACE, SPAN, TRACE])
    );
    assert_eq!(
        (&child["parentSpanId"], &child["status"]["message"]),
        (&parent["spanId"], &json!("agent_error"))
    );
    assert!(root["traceId"] != TRACE && root["name"] == "invoke_agent echo");
    let text = json!(*batches).to_string();
    assert!(
        text.contains(r#"{"key":"service.name","value":{"stringValue":"skep"}}"#)
            && !text.contains("private"),
        "{text}"
    );
}

#[tokio::test]
async fn an_export_that_cant_work_is_explained() {
    for (endpoint, protocol, why) in
        [("http://127.0.0.1:1", "grpc", "over HTTP"), ("collector:4318", "", "a full URL")]
    {
        let home = Home::new();
        let mut command = home.command(&["serve", "--listen", "0"]);
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint).env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol);
        assert_contains(Ran::of(command, "").await.error(), why);
    }
}
