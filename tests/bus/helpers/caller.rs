//! The bus's requests, as methods of the harness's client.

use reqwest::Method;
use serde_json::{Value, json};

use super::{ASYNC, RPC, Sse, request, response, task_id};
use crate::harness::{Client, Reply};

pub trait Bus {
    /// The whole JSON-RPC reply.
    async fn attempt(&self, method: &str, params: Value) -> Value;
    /// The result of a call that must succeed.
    async fn rpc(&self, method: &str, params: Value) -> Value;
    /// Starts a task, and returns its id.
    async fn begin(&self, method: &str, params: Value) -> String;
    async fn send_as(&self, content_type: &str, path: &str, body: &Value) -> Reply;
    /// Publishes a `message/send`, and returns its offset.
    async fn publish(&self, topic: &str, message: &str) -> u64;
    async fn listen(&self, filter: &str) -> Sse;
    async fn replay(&self, filter: &str) -> Sse;
    async fn register(&self, agent: &str);
    /// The next request in an agent's inbox.
    async fn take(&self, agent: &str) -> Value;
    /// Answers a request from an inbox, and returns the HTTP status.
    async fn finish(&self, job: &Value, result: Value) -> u16;
}

impl Bus for Client {
    async fn attempt(&self, method: &str, params: Value) -> Value {
        let reply = self.post(RPC, request(1, method, params)).await;
        assert_eq!((reply.status, &reply["id"]), (200, &json!(1)), "{method}: {}", reply.text);
        reply.json
    }

    async fn rpc(&self, method: &str, params: Value) -> Value {
        let mut reply = self.attempt(method, params).await;
        assert!(reply.get("result").is_some(), "{method}: {reply}");
        reply["result"].take()
    }

    async fn begin(&self, method: &str, params: Value) -> String {
        let reply = self.post(ASYNC, request(1, method, params)).await;
        assert!(reply["error"].is_null(), "{}", reply.text);
        task_id(&reply["result"])
    }

    async fn send_as(&self, content_type: &str, path: &str, body: &Value) -> Reply {
        self.with("Content-Type", content_type).post_bytes(path, body.to_string()).await
    }

    async fn publish(&self, topic: &str, message: &str) -> u64 {
        self.rpc("message/send", json!({ "_topic": topic, "message": message })).await["offset"]
            .as_u64()
            .unwrap()
    }

    async fn listen(&self, filter: &str) -> Sse {
        Sse::of(self.request(Method::GET, "/a2a/events").query(&[("topic", filter)])).await
    }

    async fn replay(&self, filter: &str) -> Sse {
        Sse::of(self.request(Method::GET, "/a2a/events").query(&[("topic", filter), ("from", "earliest")]))
            .await
    }

    async fn register(&self, agent: &str) {
        let reply = self.post(&format!("/a2a/cards/card/acme/ops/{agent}"), json!({ "name": agent })).await;
        assert_eq!(reply.status, 204, "{}", reply.text);
    }

    async fn take(&self, agent: &str) -> Value {
        let reply = self.get(&format!("/a2a/inbox/{agent}?timeout=20000")).await;
        assert_eq!(reply.status, 200, "{}", reply.text);
        reply.json
    }

    async fn finish(&self, job: &Value, result: Value) -> u16 {
        self.post(RPC, response(&job["id"], result)).await.status
    }
}
