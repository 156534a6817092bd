//! The assistant, against servers that bend OpenAI's wire as hosted ones do.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::{Home, Server, assert_contains, serve_http};

struct Model {
    url: String,
    requests: Arc<Mutex<Vec<(HeaderMap, Value)>>>,
}

impl Model {
    async fn start(answer: fn(&Value) -> Response) -> Self {
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let seen = requests.clone();
        let chat = async move |headers: HeaderMap, Json(request): Json<Value>| {
            seen.lock().push((headers, request.clone()));
            answer(&request)
        };
        Self { url: serve_http(Router::new().route("/chat/completions", post(chat))).await, requests }
    }

    fn table(&self, name: &str, more: &str) -> String {
        format!("[llm.{name}]\nurl = '{}'\nmodel = '{name}'\n{more}\n", self.url)
    }

    fn request(&self, place: usize) -> Value {
        self.requests.lock()[place].1.clone()
    }
}

fn last_message(request: &Value) -> &Value {
    request["messages"].as_array().unwrap().last().unwrap()
}

fn streamed(deltas: Value, reason: &str) -> Response {
    let choices = deltas.as_array().unwrap().iter().map(|delta| json!({ "delta": delta }));
    let frames = choices.chain([json!({ "finish_reason": reason })]).map(|it| json!({ "choices": [it] }));
    let text: String = frames.map(|frame| format!("data: {frame}\n\n")).collect();
    ([("content-type", "text/event-stream")], text + "data: [DONE]\n\n").into_response()
}

fn whole(message: Value, reason: &str) -> Response {
    Json(json!({ "choices": [{ "message": message, "finish_reason": reason }] })).into_response()
}

async fn assistant(tables: String) -> Server {
    let home = Home::empty();
    home.file("skep.toml", tables).serve_in(&[]).await
}

#[tokio::test]
async fn what_a_model_sends_goes_back_to_it() {
    fn thought() -> Value {
        json!({ "type": "thinking", "thinking": "Hm", "signature": "sig" })
    }
    fn call() -> Value {
        let function = json!({ "name": "weather-agent__get-weather", "arguments": { "city": "Oslo" } });
        json!({ "function": function, "extra_content": { "google": { "thought_signature": "sig" } } })
    }
    let model = Model::start(|request| {
        match (last_message(request)["content"].as_str(), request["messages"][2].is_null()) {
            (Some("streamed"), _) => streamed(
                json!([{ "content": [thought()], "reasoning_content": "so" }, { "tool_calls": [call()] }]),
                "stop",
            ),
            (_, true) => whole(
                json!({ "content": [thought()], "reasoning_content": "so", "tool_calls": [call()] }),
                "tool_calls",
            ),
            (said, false) if request["messages"][1]["content"] == "whole" => {
                whole(json!({ "content": [thought(), { "type": "text", "text": said }] }), "STOP")
            }
            (said, false) => streamed(json!([{ "content": [{ "type": "text", "text": said }] }]), "eos"),
        }
    })
    .await;
    let server = assistant(model.table("default", "")).await;
    for (style, second_round) in [("streamed", 1), ("whole", 3)] {
        assert_eq!(server.call("assistant", style).await.data(), "The weather in Oslo is sunny, 25°C");
        let messages = &model.request(second_round)["messages"];
        let mut call = call();
        call["function"]["arguments"] = r#"{"city":"Oslo"}"#.into();
        (call["type"], call["id"]) = ("function".into(), messages[3]["tool_call_id"].clone());
        assert_eq!(call["id"].as_str().unwrap().len(), 9);
        let expected = json!({ "role": "assistant", "content": [thought()], "reasoning_content": "so", "tool_calls": [call] });
        assert_eq!(messages[2], expected);
    }
}

#[tokio::test]
async fn only_a_reason_that_means_success_completes_a_task() {
    let model =
        Model::start(|request| match last_message(request)["content"].as_str().unwrap().split_once(' ') {
            Some(("whole", reason)) => whole(json!({ "content": "Half a" }), reason),
            other => streamed(json!([{ "content": "Half a" }]), other.unwrap().1),
        })
        .await;
    let server = assistant(model.table("default", "")).await;
    for style in ["whole", "streamed"] {
        for (reason, why) in [
            ("error", "\"error\""),
            ("insufficient_system_resource", "insufficient_system_resource"),
            ("some_new_reason", "some_new_reason"),
            ("length", "options = { max_tokens"),
        ] {
            let reply = server.call("assistant", &format!("{style} {reason}")).await;
            assert_eq!(reply["state"], "FAILED", "{}", reply.text);
            assert_contains(&reply.string("error"), why);
        }
    }
}

#[tokio::test]
async fn options_and_headers_are_sent_and_a_forced_choice_holds_for_one_round() {
    let model = Model::start(|request| match request["tool_choice"] == "required" {
        true => whole(json!({ "tool_calls": [{ "id": "a", "function": { "name": "none" } }] }), "tool_calls"),
        false => whole(json!({ "content": "Done" }), "stop"),
    })
    .await;
    let more =
        "options = { reasoning_effort = 'none', tool_choice = 'required' }\nheaders = { X-Title = 'skep' }";
    let server = assistant(model.table("default", more)).await;
    assert_eq!(server.call("assistant", "hi").await.data(), "Done");
    let requests = model.requests.lock();
    assert_eq!(requests.len(), 2);
    assert!(
        requests
            .iter()
            .all(|(headers, body)| headers["x-title"] == "skep" && body["reasoning_effort"] == "none")
    );
}

#[tokio::test]
async fn the_fallback_answers_only_for_a_model_that_is_down_and_has_said_nothing() {
    let model = Model::start(|request| match last_message(request)["content"].as_str().unwrap() {
        _ if request["model"] == "spare" => whole(json!({ "content": "The spare" }), "stop"),
        "down" => (StatusCode::SERVICE_UNAVAILABLE, [("retry-after-ms", "1")]).into_response(),
        "unpaid" => StatusCode::PAYMENT_REQUIRED.into_response(),
        "filtered" => streamed(json!([]), "content_filter: PROHIBITED_CONTENT"),
        "starved" => streamed(json!([]), "insufficient_system_resource"),
        "halfway" => streamed(json!([{ "content": "Half a" }]), "error"),
        _ => StatusCode::BAD_REQUEST.into_response(),
    })
    .await;
    let server = assistant(model.table("default", "fallback = 'spare'") + &model.table("spare", "")).await;
    for message in ["down", "unpaid", "starved"] {
        assert_eq!(server.call("assistant", message).await.data(), "The spare");
    }
    for message in ["halfway", "filtered", "malformed"] {
        assert_eq!(server.call("assistant", message).await["state"], "FAILED");
    }
    for (tables, why) in [
        (model.table("default", "fallback = 'gone'"), "there is no [llm.gone]"),
        (model.table("a", "fallback = 'b'") + &model.table("b", "fallback = 'a'"), "in a circle"),
        (model.table("a", "options.stream = true"), "take it out of `options`"),
        (model.table("a", "headers.'X Y' = 'z'"), "can't name a header"),
    ] {
        assert_contains(Home::new().file("skep.toml", tables).run(&["serve"]).await.error(), why);
    }
}

#[tokio::test]
async fn the_assistant_offers_at_most_128_tools_with_schemas_that_a_server_takes() {
    let model = Model::start(|_| whole(json!({ "content": "Done" }), "stop")).await;
    let server = assistant(model.table("default", "")).await;
    let pair = json!({ "type": "array", "prefixItems": [{ "type": "number" }], "maxItems": 1 });
    let schema = json!({ "anyOf": [{ "properties": { "at": pair } }, { "required": ["name"] }] });
    let skills = (0..140).map(|number| json!({ "id": format!("s{number}"), "inputSchema": schema }));
    super::tools::register(&server, skills.collect()).await;
    assert_eq!(server.call("assistant", "Use s139 for the weather").await.data(), "Done");
    let request = model.request(0);
    let tools: Vec<_> = request["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]).collect();
    let wanted = tools.iter().find(|tool| tool["name"] == "far__s139").unwrap();
    assert!(tools.len() == 128 && tools.iter().any(|tool| tool["name"] == "weather-agent__get-weather"));
    assert_eq!(wanted["parameters"]["properties"]["at"]["items"], json!({ "type": "number" }));
    assert!(wanted["parameters"].get("anyOf").is_none());
}
