//! Good requests in every protocol. None has a web address, so that no mutation reaches a host.

use serde_json::{Value, json};

use crate::bus::helpers::{event, merged, notification, request};

pub const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

fn parts() -> Value {
    json!([
        { "text": "parts", "metadata": { "k": 1 } },
        { "data": { "n": [1, 2] }, "mediaType": "application/json" },
        { "raw": "AP8=", "filename": "f", "mediaType": "image/png" },
        { "url": "urn:a" },
        { "kind": "file", "file": { "bytes": "AP8=", "mimeType": "a/b", "name": "f" } },
    ])
}

fn message(text: &str) -> Value {
    json!({ "messageId": "m", "role": "ROLE_USER", "contextId": "c", "parts": [{ "text": text }] })
}

fn to(more: Value) -> Value {
    merged(json!({ "_agentId": "fixture" }), more)
}

/// `task` is the id of a task of the fixture's.
pub fn rest(task: &str) -> Vec<Value> {
    vec![
        json!({ "targetAgent": "fixture", "message": "artifact", "contextId": "c", "parentTaskId": task }),
        json!({ "targetAgent": "echo", "parts": parts(), "skill": "s", "metadata": { "k": "v" } }),
        json!({ "taskId": task, "message": { "a": 1 } }),
    ]
}

pub fn bus(task: &str) -> Vec<Value> {
    let send = request(1, "message/send", to(json!({ "message": message("stream 2 0"), "_replyTo": "a.r" })));
    let more =
        json!({ "time": "2026-01-31T10:00:00Z", "dataschema": "urn:s", "traceparent": TRACE, "seq": 1 });
    let native = merged(event("e", more), json!({ "targetagent": "echo", "sessionid": "s", "data": [1] }));
    let published =
        event("e", json!({ "subject": "a.b", "datacontenttype": "text/plain", "data_base64": "AP8=" }));
    let identity = json!({ "org_id": "o", "unit_id": "u", "agent_id": "other" });
    vec![
        request("i", "message/send", to(json!({ "parts": parts(), "_seq": 1, "_streamId": "s" }))),
        request(
            1,
            "tools/call",
            to(json!({ "name": "t", "arguments": { "message": "ask", "_contextId": "c" } })),
        ),
        notification("news", json!({ "_topic": "a.b", "n": 1 })),
        request(1, "task/get", json!({ "taskId": task })),
        request(1, "task/subscribe", json!({ "taskId": task })),
        request(1, "task/list", json!({ "state": "FAILED", "agent": "echo", "limit": 2, "offset": 1 })),
        request(
            1,
            "notification/config/set",
            json!({ "taskId": task, "id": "h", "url": "urn:a", "token": "t" }),
        ),
        request(1, "agent/card/register", merged(identity, json!({ "card": { "name": "other" } }))),
        request(1, "methods/list", json!({ "agent": "fixture", "query": "echo text" })),
        request(1, "topic/subscribe", json!({ "topic": "quiet.>", "from": 1 })),
        request(1, "topic/unsubscribe", json!({ "subscription": "1" })),
        json!([send, notification("n", to(json!({})))]),
        json!([native, published]),
        event("e", json!({ "a2amethod": "message/send", "data": send })),
        send,
        native,
        published,
    ]
}

pub fn a2a_send() -> Value {
    let hook = json!({ "url": "urn:a", "authentication": { "scheme": "Bearer", "credentials": "c" } });
    let full = json!({ "parts": parts(), "metadata": { "skill": "s" }, "referenceTaskIds": ["t"], "extensions": [] });
    let configuration = json!({ "historyLength": 1, "returnImmediately": false, "unused": hook });
    json!({ "message": merged(message(""), full), "configuration": configuration })
}

pub fn a2a(task: &str) -> Vec<Value> {
    let filters = json!({
        "contextId": "c", "status": "TASK_STATE_COMPLETED", "pageSize": 2, "pageToken": format!("9999999999999.{task}"),
        "statusTimestampAfter": "2026-01-31T12:00:00Z", "includeArtifacts": true, "historyLength": 1,
    });
    let hook = json!({ "id": "h", "url": "urn:a", "authentication": { "schemes": ["Basic"] } });
    vec![
        request(1, "SendMessage", a2a_send()),
        request(1, "message/send", a2a_send()),
        request(1, "SendStreamingMessage", json!({ "message": message("stream 2 0") })),
        request(1, "message/stream", json!({ "message": merged(message("ask"), json!({ "taskId": task })) })),
        request(1, "GetTask", json!({ "id": task, "historyLength": "2" })),
        request(1, "ListTasks", filters),
        request(1, "CancelTask", json!({ "id": task })),
        request(
            1,
            "tasks/pushNotificationConfig/set",
            json!({ "taskId": task, "pushNotificationConfig": hook }),
        ),
        request(1, "ListTaskPushNotificationConfigs", json!({ "taskId": task })),
    ]
}

pub fn mcp_meta() -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
        "progressToken": 1,
        "traceparent": TRACE,
    })
}

/// The methods and params of requests, less the `_meta` of the 2026-07-28 style.
pub fn mcp(task: &str) -> Vec<(&'static str, Value)> {
    let call =
        |more| ("tools/call", merged(json!({ "name": "echo__echo", "arguments": { "message": "a" } }), more));
    let answer = json!({ "answer": { "action": "accept", "content": { "answer": "yes" } } });
    vec![
        call(json!({})),
        call(json!({ "arguments": { "message": "a", "_taskId": task, "_contextId": "c" } })),
        call(json!({ "requestState": format!("{task}.2"), "inputResponses": answer })),
        ("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {} })),
        ("tools/list", json!({ "cursor": "ZWNob19fZWNobw" })),
        ("resources/read", json!({ "uri": "urn:a" })),
        ("prompts/get", json!({ "name": "p", "arguments": { "a": "b" } })),
        ("notifications/cancelled", json!({ "requestId": 1 })),
    ]
}

pub fn card() -> Value {
    let schema = json!({
        "type": "object",
        "properties": { "a": { "$ref": "#/$defs/a", "x-mcp-header": "A" }, "b": true },
        "required": ["a"],
        "$defs": { "a": { "type": "array", "items": { "type": "string", "pattern": "^a+$" } } },
    });
    let skill =
        json!({ "id": "s", "tags": ["t"], "inputSchema": schema, "annotations": { "readOnlyHint": true } });
    let listed = json!({ "type": "array", "items": { "$ref": "#" } });
    json!({
        "name": "worker",
        "skills": [skill, { "name": "list", "inputSchema": listed, "outputSchema": schema }],
        "capabilities": { "extensions": [{ "uri": "urn:e", "params": {} }] },
        "provider": { "organization": "o", "url": "urn:o" },
        "defaultInputModes": ["text/*"],
        "resources": [{ "uri": "urn:a", "name": "a", "size": 1 }],
        "resourceTemplates": [{ "uriTemplate": "urn:{a}:b" }],
        "prompts": [{ "name": "p", "arguments": [{ "name": "a", "required": true }] }],
    })
}

/// What a worker may answer, less the id.
pub fn answers() -> Vec<Value> {
    let blocks = json!([
        { "type": "text", "text": "a" },
        { "type": "image", "data": "AP8=", "mimeType": "image/png" },
        { "type": "resource", "resource": { "uri": "urn:a", "blob": "AP8=" } },
    ]);
    vec![
        json!({ "result": { "content": blocks, "structuredContent": { "a": 1 }, "isError": false } }),
        json!({ "result": { "outcome": "completed", "parts": parts(), "artifacts": [{ "name": "a", "parts": parts() }] } }),
        json!({ "result": { "outcome": "input-required", "parts": [{ "text": "which?" }] } }),
        json!({ "error": { "code": -32000, "message": "no", "data": { "errorCode": "rejected" } } }),
    ]
}
