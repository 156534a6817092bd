//! What the bus's tests share.

mod caller;
mod receiver;
mod socket;
mod sse;

use serde_json::{Value, json};

pub use caller::Bus;
pub use receiver::{Post, Receiver};
pub use socket::Socket;
pub use sse::Sse;

pub const RPC: &str = "/a2a/rpc";
pub const ASYNC: &str = "/a2a/rpc?mode=async";
pub const STRUCTURED: &str = "application/cloudevents+json";
pub const BATCH: &str = "application/cloudevents-batch+json";
pub const RESPONSE: &str = "org.apache.eventmesh.a2a.common.response";

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

pub fn response(id: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "result": result })
}

/// The params of a `message/send`.
pub fn to(agent: &str, message: &str) -> Value {
    json!({ "_agentId": agent, "message": message })
}

/// A structured CloudEvent, with these attributes besides the required ones.
pub fn event(id: &str, more: Value) -> Value {
    merged(json!({ "specversion": "1.0", "id": id, "source": "/tests", "type": "com.example.ping" }), more)
}

/// Checks that `received` is `sent`, with the time of its storing if it had none.
pub fn assert_stamped(received: &Value, sent: Value) {
    let time = received["time"].as_str().unwrap_or_default();
    if sent["time"].is_null() {
        assert!(humantime::parse_rfc3339(time).unwrap().elapsed().unwrap().as_secs() < 600, "{time}");
    }
    assert_eq!(*received, merged(json!({ "time": time }), sent));
}

pub fn merged(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

/// The text of a task's result.
#[track_caller]
pub fn text(result: &Value) -> String {
    let blocks = result["content"].as_array().unwrap_or_else(|| panic!("no content in {result}"));
    blocks.iter().map(|block| block["text"].as_str().unwrap()).collect()
}

/// What the fixture's `task` command says of its task.
#[track_caller]
pub fn described(result: &Value) -> Value {
    serde_json::from_str(&text(result)).unwrap()
}

#[track_caller]
pub fn task_id(result: &Value) -> String {
    result["taskId"].as_str().unwrap_or_else(|| panic!("no taskId in {result}")).to_owned()
}

/// Asserts that `value` has all that `expected` has. An expected null means "absent".
#[track_caller]
pub fn assert_has(value: &Value, expected: Value) {
    fn has(value: &Value, expected: &Value) -> bool {
        match (value, expected) {
            (Value::Object(_), Value::Object(fields)) => {
                fields.iter().all(|(name, field)| has(&value[name], field))
            }
            (Value::Array(items), Value::Array(wanted)) => {
                items.len() == wanted.len()
                    && items.iter().zip(wanted).all(|(item, wanted)| has(item, wanted))
            }
            _ => value == expected,
        }
    }
    assert!(has(value, &expected), "expected {expected}\n      in {value}");
}

#[track_caller]
pub fn assert_error(reply: &Value, code: i64, why: &str) {
    assert_has(reply, json!({ "jsonrpc": "2.0", "result": null, "error": { "code": code } }));
    crate::harness::assert_contains(reply["error"]["message"].as_str().unwrap(), why);
}
