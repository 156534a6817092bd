//! A web API and a model that never give the same answer twice, and that remember what they were sent.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::State;
use axum::http::{Method, Uri};
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::{TIMEOUT, serve_http, until};

type Arrivals = Arc<Mutex<Vec<String>>>;

/// A request arrives as `METHOD /PATH`, or as `CHAT TEXT`. Its answer is `#` and its index among them.
///
/// The first to arrive with a given text that has `hang` in it is never answered.
pub struct World {
    pub origin: String,
    arrivals: Arrivals,
}

impl World {
    pub async fn start() -> Self {
        let arrivals = Arrivals::default();
        let routes = Router::new().route("/v1/chat/completions", post(chat)).fallback(api);
        Self { origin: serve_http(routes.with_state(arrivals.clone())).await, arrivals }
    }

    pub fn model(&self) -> String {
        format!("[llm.default]\nurl = '{}/v1'\nmodel = 'small'\n", self.origin)
    }

    pub fn grants(&self) -> String {
        format!("[allow]\nagents = ['*']\npublish = ['>']\nllm = ['*']\nhttp = ['{}']\n", self.origin)
    }

    pub fn arrivals(&self) -> Vec<String> {
        self.arrivals.lock().clone()
    }

    /// Returns as soon as that many have arrived.
    pub async fn receives_in_all(&self, count: usize) {
        let began = Instant::now();
        while self.arrivals.lock().len() < count {
            assert!(began.elapsed() < TIMEOUT, "gave up waiting for {count} requests");
            tokio::task::yield_now().await;
        }
    }

    pub async fn receives(&self, request: &str) {
        until(request, async || self.arrivals.lock().iter().any(|it| it == request)).await;
    }
}

async fn arrive(arrivals: &Arrivals, request: String) -> String {
    let (index, hangs) = {
        let mut arrivals = arrivals.lock();
        let hangs = request.contains("hang") && !arrivals.contains(&request);
        arrivals.push(request);
        (arrivals.len() - 1, hangs)
    };
    if hangs {
        std::future::pending::<()>().await;
    }
    format!("#{index}")
}

async fn api(State(arrivals): State<Arrivals>, method: Method, uri: Uri) -> String {
    arrive(&arrivals, format!("{method} {}", uri.path())).await
}

/// Each reply takes 10 tokens in and 5 out. With tools, it behaves as `settle_ticket` says.
async fn chat(State(arrivals): State<Arrivals>, Json(request): Json<Value>) -> Json<Value> {
    let messages = request["messages"].as_array().unwrap();
    let said = messages.last().unwrap()["content"].as_str().unwrap_or_default();
    let answer = arrive(&arrivals, format!("CHAT {said}")).await;
    let mut message = match request.get("tools") {
        Some(_) => settle_ticket(messages.len(), arrivals.lock().len()),
        None => json!({ "content": answer }),
    };
    message["role"] = "assistant".into();
    Json(json!({
        "choices": [{ "index": 0, "message": message, "finish_reason": "stop" }],
        "usage": { "prompt_tokens": 10, "completion_tokens": 5 },
    }))
}

/// Adds a note, and refunds 42. If it is asked all over again, it refunds 420.
fn settle_ticket(messages: usize, requests: usize) -> Value {
    let amount = if requests > 2 { 420 } else { 42 };
    let (name, arguments) = match messages {
        1 => ("annotate", json!({ "note": "sorry" })),
        3 => ("refund", json!({ "amount": amount })),
        _ => return json!({ "content": "Settled" }),
    };
    let function = json!({ "name": name, "arguments": arguments.to_string() });
    json!({ "content": null, "tool_calls": [{ "id": name, "type": "function", "function": function }] })
}
