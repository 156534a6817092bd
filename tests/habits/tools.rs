//! MCP's tools, as frameworks need them.

use std::ops::Deref;

use serde_json::{Value, json};

use crate::harness::{Client, Home, Ran, assert_contains};

const CARD: &str = "/a2a/cards/card/o/u/far";

/// The remote agent `far`, which has asked for work.
pub async fn register(client: &Client, skills: Value) {
    assert_eq!(client.post(CARD, json!({ "name": "Far", "skills": skills })).await.status, 204);
    client.get("/a2a/inbox/far?timeout=0").await;
}

fn request(id: u32, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

async fn mcp(client: &Client, method: &str, params: Value) -> Value {
    client.post("/mcp", request(1, method, params)).await["result"].clone()
}

/// Calls a tool of `far`, which answers with `parts`. Gives what the agent got, and the result.
async fn call_far(client: &Client, params: Value, parts: Value) -> (Value, Value) {
    let serve = async {
        let taken = client.get("/a2a/inbox/far").await;
        let result = json!({ "outcome": "completed", "parts": parts });
        client.post("/a2a/rpc", json!({ "jsonrpc": "2.0", "id": taken["id"], "result": result })).await;
        taken["params"].clone()
    };
    tokio::join!(serve, mcp(client, "tools/call", params))
}

#[tokio::test]
async fn every_name_is_one_that_clients_take_and_the_agent_gets_its_own() {
    let server = Home::new().serve().await;
    let (id, schema) = ("find.".repeat(20), json!({ "properties": { "_id": { "type": "integer" } } }));
    let annotations = json!({ "readOnlyHint": true, "openWorldHint": "no", "cost": 2 });
    register(
        &server,
        json!([{ "id": id, "inputSchema": schema, "annotations": annotations, "_meta": { "a": 1 } }]),
    )
    .await;
    let tools = mcp(&server, "tools/list", json!({})).await;
    let tool = tools["tools"].as_array().unwrap().iter().find(|tool| tool["_meta"]["a"] == 1).unwrap();
    assert_eq!(tool["annotations"], json!({ "readOnlyHint": true, "cost": 2 }));
    assert_eq!(tool["name"].as_str().unwrap().len(), 52);
    let names: Vec<_> = tool["inputSchema"]["properties"].as_object().unwrap().keys().collect();
    assert_eq!(names[1..], ["skep_answer", "skep_context_id", "skep_task_id"]);
    assert!(names[0].starts_with("id__"));
    server.logs("openWorldHint").await;

    let arguments =
        json!({ names[0]: 7, "skep_context_id": "talk", "skep_task_id": null, "skep_answer": "" });
    let params = json!({ "name": tool["name"], "arguments": arguments, "_meta": { "user": "ann", "progressToken": 1 } });
    let (task, result) = call_far(&server, params, json!([])).await;
    assert_eq!(
        [&task["parts"], &task["metadata"]],
        [&json!([{ "data": { "_id": 7 } }]), &json!({ "user": "ann" })]
    );
    assert_eq!(result["_meta"]["_contextId"], "talk");
}

#[tokio::test]
async fn a_question_is_answered_under_the_advertised_names() {
    let server = Home::with_fixture("").serve().await;
    let id = server.call("fixture", "ask").await.string("taskId");
    let call = async |arguments| {
        mcp(&server, "tools/call", json!({ "name": "fixture__add", "arguments": arguments })).await
    };
    assert_contains(&call(json!({ "skep_answer": "Oslo" })).await.to_string(), "leave it out");
    let answered = call(json!({ "a": 1, "b": 2, "skep_task_id": id, "skep_answer": "Oslo" })).await;
    assert_contains(&answered.to_string(), "You said Oslo");
}

#[tokio::test]
async fn structured_content_never_says_less_than_the_result() {
    let server = Home::new().serve().await;
    let row = json!({ "type": "object", "properties": { "row": { "type": "integer" } }, "additionalProperties": false });
    register(&server, json!([{ "id": "free" }, { "id": "typed", "outputSchema": row }])).await;
    let tools = mcp(&server, "tools/list", json!({})).await;
    let typed = tools["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == "far__typed").unwrap();
    let (one, two) = (json!({ "data": { "row": 1 } }), json!({ "data": { "row": 2 } }));
    let mixed = json!([{ "text": "Payment failed." }, one, two]);
    for (tool, parts, expected) in [
        ("far__free", json!([two]), json!({ "row": 2 })),
        ("far__free", mixed.clone(), Value::Null),
        ("far__typed", json!([{ "text": "Payment failed." }]), Value::Null),
        ("far__free", json!([two, { "url": "https://example.com/a" }]), Value::Null),
        ("far__typed", mixed, json!({ "row": 2, "skep_other_content": ["Payment failed.", { "row": 1 }] })),
    ] {
        let params = json!({ "name": tool, "arguments": { "message": "go" } });
        let (_, result) = call_far(&server, params, parts.clone()).await;
        assert_eq!(result["structuredContent"], expected, "{parts}");
        assert_eq!(result["isError"], tool == "far__typed" && expected.is_null());
        assert_eq!(result["content"].as_array().unwrap().len(), parts.as_array().unwrap().len());
        assert!(expected.is_null() || jsonschema::is_valid(&typed["outputSchema"], &expected));
    }
}

#[tokio::test]
async fn a_card_is_refused_rather_than_partly_read() {
    let server = Home::new().serve().await;
    let post = async |skill: Value| server.post(CARD, json!({ "name": "Far", "skills": [skill] })).await;
    post(json!({ "description": "Nameless" })).await.assert_refused(400, "skills[0]: a skill needs an `id`");
    post(json!({ "id": "a", "inputSchema": [] })).await.assert_refused(400, "skills[0].inputSchema");
    register(&server, json!([{ "id": "a", "inputSchema": r#"{"required": ["n"]}"# }])).await;
    let result = mcp(&server, "tools/call", json!({ "name": "far__a", "arguments": {} })).await;
    assert_contains(&result.to_string(), "is a required property");
}

#[tokio::test]
async fn a_batch_is_answered_in_the_versions_that_have_batches() {
    let home = Home::with_fixture("");
    let server = home.serve().await;
    let add = request(2, "tools/call", json!({ "name": "fixture__add", "arguments": { "a": 1, "b": 2 } }));
    let notice = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    let batch = json!([request(1, "ping", json!({})), notice, add, 7]);
    let check = |text: &str| {
        let mut responses: Vec<Value> = serde_json::from_str(text).unwrap();
        responses.sort_by_key(|response| response["id"].as_u64());
        assert_eq!([&responses[0]["error"]["code"], &responses[1]["result"]], [&json!(-32600), &json!({})]);
        assert_eq!((responses.len(), &responses[2]["result"]["content"][0]["text"]), (3, &json!("3")));
    };
    for client in [server.deref(), &server.with("MCP-Protocol-Version", "2025-03-26")] {
        check(&client.post("/mcp", batch.clone()).await.text);
        assert_eq!(client.post("/mcp", json!([notice])).await.status, 202);
    }
    assert_eq!(
        server.with("MCP-Protocol-Version", "2025-06-18").post("/mcp", batch.clone()).await.status,
        400
    );
    let on_stdio = Ran::of(home.command(&["mcp"]), &format!("{batch}\n")).await;
    check(on_stdio.output().lines().find(|line| line.starts_with('[')).unwrap());
}
