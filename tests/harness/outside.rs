//! A web API and a model, on loopback.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Barrier, Semaphore};

use super::serve_http;

/// The word `unpacked`.
const GZIPPED: &[u8] =
    b"\x1f\x8b\x08\0\0\0\0\0\x02\x03\x2b\xcd\x2b\x48\x4c\xce\x4e\x4d\x01\0\x96\x62\x2f\xca\x08\0\0\0";

pub struct Outside {
    pub origin: String,
    seen: Arc<Seen>,
}

struct Seen {
    requests: Mutex<Vec<(HeaderMap, Value)>>,
    gate: Semaphore,
    /// Holds each request for `together` until there are ten.
    together: Barrier,
    /// Each open request to `/silent` has a reference.
    silent: Arc<()>,
}

impl Outside {
    pub async fn start() -> Self {
        let seen = Arc::new(Seen {
            requests: Mutex::default(),
            gate: Semaphore::new(0),
            together: Barrier::new(10),
            silent: Arc::default(),
        });
        let piece = || Ok::<_, std::io::Error>(Bytes::from(vec![b'x'; 1024]));
        let routes = Router::new()
            .route("/echo", any(echo))
            .route("/redirect", any(redirect))
            .route("/together/{n}", get(together))
            .route("/drip", get(drip))
            .route("/more", get(async |State(seen): State<Arc<Seen>>| seen.gate.add_permits(1)))
            .route("/gzip", get(async || ([("content-encoding", "gzip")], GZIPPED)))
            .route("/latin-1", get(async || [("x-name", &b"caf\xe9"[..])]))
            .route("/endless", get(async move || Body::from_stream(stream::repeat_with(piece))))
            .route("/silent", any(silent))
            .route(
                "/stalls",
                get(async move || Body::from_stream(stream::iter([piece()]).chain(stream::pending()))),
            )
            .route(
                "/breaks",
                get(async move || {
                    Body::from_stream(stream::iter([piece(), Err(std::io::Error::other("cut"))]))
                }),
            )
            .route("/v1/chat/completions", post(chat))
            .route("/v1/embeddings", post(embeddings));
        Self { origin: serve_http(routes.with_state(seen.clone())).await, seen }
    }

    pub fn port(&self) -> &str {
        self.origin.rsplit(':').next().unwrap()
    }

    /// The `[llm.default]` table for this server.
    pub fn model(&self) -> String {
        format!("[llm.default]\nurl = '{}/v1/'\nmodel = 'small'\n", self.origin)
    }

    /// Each request's headers and JSON body.
    pub fn requests(&self) -> Vec<(HeaderMap, Value)> {
        self.seen.requests.lock().clone()
    }

    pub fn silent_requests(&self) -> usize {
        Arc::strong_count(&self.seen.silent) - 1
    }

    /// Lets the model's answer to `gated` go on.
    pub fn open_gate(&self) {
        self.seen.gate.add_permits(1);
    }
}

async fn echo(State(seen): State<Arc<Seen>>, method: Method, headers: HeaderMap, body: String) -> String {
    seen.requests.lock().push((headers, Value::Null));
    format!("{method}:{body}")
}

async fn redirect(Query(query): Query<HashMap<String, String>>) -> Response {
    match query.get("to") {
        Some(to) => (StatusCode::FOUND, [("location", to)]).into_response(),
        None => Redirect::temporary("/echo").into_response(),
    }
}

async fn together(State(seen): State<Arc<Seen>>, Path(n): Path<String>) -> String {
    seen.together.wait().await;
    n
}

/// Its second half comes after a request to `/more`.
async fn drip(State(seen): State<Arc<Seen>>) -> Body {
    let second = async move { seen.gate.acquire().await.map(|permit| permit.forget()).map(|()| "two") };
    Body::from_stream(stream::iter([Ok("one")]).chain(stream::once(second)))
}

async fn silent(State(seen): State<Arc<Seen>>, _: String) {
    let _open = seen.silent.clone();
    std::future::pending().await
}

async fn embeddings(
    State(seen): State<Arc<Seen>>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Json<Value> {
    seen.requests.lock().push((headers, request));
    let usage = json!({ "prompt_tokens": 3, "total_tokens": 3 });
    Json(json!({ "data": [{ "index": 0, "embedding": [0.5, 0.25] }], "usage": usage }))
}

/// The last message says how to answer. Only the model `metered` reports its usage.
async fn chat(State(seen): State<Arc<Seen>>, headers: HeaderMap, Json(request): Json<Value>) -> Response {
    seen.requests.lock().push((headers.clone(), request.clone()));
    let tries = seen.requests.lock().iter().filter(|(_, earlier)| *earlier == request).count();
    let last = request["messages"].as_array().unwrap().last().unwrap();
    let said = last["content"].as_str().unwrap_or_default();
    let refuse = |status: u16, error: Value| {
        (StatusCode::from_u16(status).unwrap(), [("retry-after-ms", "1")], Json(json!({ "error": error })))
            .into_response()
    };
    let words = |text: &str| text.split_inclusive(' ').map(|word| json!({ "content": word })).collect();
    let (message, deltas): (Value, Vec<Value>) = match said.split_once(' ').unwrap_or((said, "")) {
        _ if last["role"] == "tool" => {
            (json!({ "content": format!("It is {said}") }), words(&format!("It is {said}")))
        }
        ("use", call) => {
            let (name, arguments) = call.split_once(' ').unwrap();
            let mut offered =
                request["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]["name"]);
            let name = offered.find(|offered| offered.as_str().unwrap().ends_with(name)).unwrap();
            let call = |arguments| json!([{ "index": 0, "id": "c1", "type": "function", "function": { "name": name, "arguments": arguments } }]);
            let more =
                |piece: char| json!({ "tool_calls": [{ "index": 0, "function": { "arguments": piece } }] });
            let deltas = [json!({ "tool_calls": call("") })].into_iter().chain(arguments.chars().map(more));
            (json!({ "content": null, "tool_calls": call(arguments) }), deltas.collect())
        }
        ("busy", times) if tries <= times.parse().unwrap() => {
            return refuse(429, json!({ "message": "Slow down" }));
        }
        ("unpaid", _) => return refuse(429, json!({ "message": "No credit", "code": "insufficient_quota" })),
        ("unknown-key", _) => {
            return refuse(401, json!({ "message": format!("{:?} is wrong", headers["authorization"]) }));
        }
        ("together", n) => {
            seen.together.wait().await;
            (json!({ "content": n }), words(n))
        }
        ("fickle", _) => (Value::Null, words(&format!("Try {tries}"))),
        ("html", _) => return "<html>".into_response(),
        ("silent", _) => std::future::pending().await,
        _ => (json!({ "content": format!("You said {said}") }), words(&format!("You said {said}"))),
    };
    let usage =
        (request["model"] == "metered").then(|| json!({ "prompt_tokens": 10, "completion_tokens": 5 }));
    if request["stream"] != true {
        let mut message = message;
        message["role"] = "assistant".into();
        return Json(json!({ "choices": [{ "index": 0, "message": message, "finish_reason": "stop" }], "usage": usage }))
            .into_response();
    }
    let frame = |json: Value| format!("data: {json}\r\n\r\n");
    let mut frames = vec![": keep-alive\n\n".to_owned(), frame(json!({ "choices": [] }))];
    frames.extend(
        deltas.into_iter().map(|delta| frame(json!({ "choices": [{ "index": 0, "delta": delta }] }))),
    );
    let end = match said {
        "cut" => String::new(),
        "long" => frame(json!({ "choices": [{ "index": 0, "finish_reason": "length" }] })),
        "overloaded" => frame(json!({ "error": { "message": "Overloaded" } })),
        _ => {
            frame(json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": "stop" }] }))
                + &frame(json!({ "choices": [], "usage": usage }))
                + "data: [DONE]\n\n"
        }
    };
    let gated = said == "gated" || (said == "fickle" && tries == 1);
    let end = async move {
        if gated {
            seen.gate.acquire().await.unwrap().forget();
        }
        end
    };
    let body = stream::iter(frames).chain(stream::once(end)).map(Ok::<_, std::io::Error>);
    ([("content-type", "text/event-stream; charset=utf-8")], Body::from_stream(body)).into_response()
}
