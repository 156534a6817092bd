//! Files that were made without skep's WIT: commands, `wasi:http` servers, and other components.

mod commands;
mod components;
mod features;

use serde_json::{Value, json};

use crate::harness::{Client, Reply};

async fn send_parts(client: &Client, agent: &str, parts: Value) -> Reply {
    client.post("/a2a/tasks", json!({ "targetAgent": agent, "parts": parts })).await
}

async fn mcp(client: &Client, agent: &str, method: &str, params: Value) -> Value {
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let reply = client.post(&format!("/agents/{agent}/mcp"), request).await;
    assert!(reply["result"].is_object(), "{}", reply.text);
    reply["result"].clone()
}

#[track_caller]
fn assert_failed(reply: &Reply, code: &str, text: &str) {
    assert_eq!(reply["errorCode"], code, "{}", reply.text);
    crate::harness::assert_contains(&reply.string("error"), text);
}

/// A preview 1 command with these definitions, whose `_start` runs `body`. `(call $print ADDRESS LENGTH)`
/// writes to stdout.
fn command(definitions: &str, body: &str) -> Vec<u8> {
    let import = |name: &str, parameters: &str| {
        format!(
            r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param {parameters}) (result i32)))"#
        )
    };
    let imports = [
        import("fd_write", "i32 i32 i32 i32"),
        import("fd_read", "i32 i32 i32 i32"),
        import("args_sizes_get", "i32 i32"),
        import("args_get", "i32 i32"),
        import("environ_sizes_get", "i32 i32"),
        import("environ_get", "i32 i32"),
        import("random_get", "i32 i32"),
        import("poll_oneoff", "i32 i32 i32 i32"),
        import("path_open", "i32 i32 i32 i32 i32 i64 i64 i32 i32"),
    ];
    let text = format!(
        r#"(module {} (memory (export "memory") 1)
            (func $print (param i32 i32)
                (i32.store (i32.const 0) (local.get 0)) (i32.store (i32.const 4) (local.get 1))
                (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))
            {definitions}
            (func (export "_start") {body}))"#,
        imports.concat()
    );
    wat::parse_str(text).unwrap()
}
