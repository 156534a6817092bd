//! The Python and JavaScript examples in `agents/`, with the settings that they ship with.

use std::sync::Arc;

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::{Home, assert_contains, built, repository, serve_http, until};

const TOKEN: &str = "Bearer open-sesame";

fn with_example(name: &str, edit_settings: impl Fn(String) -> String) -> Home {
    let settings = std::fs::read_to_string(repository().join(format!("agents/{name}/{name}.toml"))).unwrap();
    Home::new()
        .file(&format!("agents/{name}.wasm"), built(&format!("agents/{name}"), name))
        .file(&format!("agents/{name}.toml"), edit_settings(settings))
}

async fn list_issues(headers: HeaderMap) -> Result<Json<Value>, StatusCode> {
    if headers.get("authorization").is_none_or(|token| token != TOKEN) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    Ok(Json(json!([
        { "number": 8, "title": "Fix it", "html_url": "https://example.com/8", "pull_request": {} },
        { "number": 7, "title": "Crash on ß", "html_url": "https://example.com/7" },
    ])))
}

#[tokio::test]
async fn github_agent_calls_its_api_with_the_gateways_secret() {
    let routes = axum::Router::new()
        .route("/repos/acme/anvil/issues", get(list_issues))
        .route("/repos/acme/broken/issues", get(async || (StatusCode::BAD_GATEWAY, "try later")));
    let origin = serve_http(routes).await;
    let home = with_example("github-agent", |settings| {
        assert_contains(&settings, "api_url = \"https://api.github.com\"");
        settings.replace("https://api.github.com", &origin)
    });
    let server = home.serve_in(&[("GITHUB_AUTH", TOKEN)]).await;

    let issues: Value =
        serde_json::from_str(&server.call("github-agent", "acme/anvil").await.data()).unwrap();
    assert_eq!(issues, json!([{ "number": 7, "title": "Crash on ß", "url": "https://example.com/7" }]));

    for (repository, code, why) in [
        ("acme/absent", "rejected", "there is no repository acme/absent"),
        ("../user", "rejected", "OWNER/NAME"),
        ("acme/broken", "agent_error", "502: try later"),
    ] {
        let reply = server.call("github-agent", repository).await;
        assert_eq!(reply["errorCode"], code, "{}", reply.text);
        assert_contains(&reply.string("error"), why);
    }
    assert!(!server.log().contains("open-sesame"));
}

#[tokio::test]
async fn trip_planner_asks_its_peers_then_its_caller() {
    let home = with_example("trip-planner", |settings| settings);
    let server = home.agent("weather-agent", "weather-agent").agent("echo", "echo").serve_in(&[]).await;

    let asked = server.call("trip-planner", "Oslo, São Paulo").await;
    assert_eq!(asked["state"], "INPUT_REQUIRED", "{}", asked.text);
    assert_eq!(
        asked["data"],
        "The weather in Oslo is sunny, 25°C\nThe weather in São Paulo is sunny, 25°C\n\
         Where shall I book: Oslo or São Paulo?"
    );
    let id = asked.string("taskId");
    let forecasts = server.get("/a2a/tasks?agent=weather-agent").await;
    let parents: Vec<_> =
        forecasts["tasks"].as_array().unwrap().iter().map(|task| &task["parentTaskId"]).collect();
    assert_eq!(parents, [&json!(id); 2]);

    assert_eq!(server.answer(&id, "Paris").await["state"], "INPUT_REQUIRED");
    assert_eq!(server.answer(&id, "são paulo").await.data(), "Book a trip to São Paulo");
}

#[tokio::test]
async fn triage_refunds_only_after_approval() {
    let refunds = Arc::new(Mutex::new(Vec::new()));
    let seen = refunds.clone();
    let model = async |Json(request): Json<Value>| {
        let function = json!({ "name": "request_refund", "arguments": r#"{"ticket": 7, "dollars": 42}"# });
        let message = match request["messages"].as_array().unwrap().last().unwrap() {
            last if last["role"] == "tool" => json!({ "role": "assistant", "content": last["content"] }),
            _ => {
                json!({ "role": "assistant", "tool_calls": [{ "id": "1", "type": "function", "function": function }] })
            }
        };
        Json(json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }))
    };
    let routes = axum::Router::new()
        .route("/tickets", get(async || Json(json!([{ "id": 7, "text": "I paid $42 twice" }]))))
        .route("/tickets/7/refund", post(async move |Json(body): Json<Value>| seen.lock().push(body)))
        .route("/v1/chat/completions", post(model));
    let origin = serve_http(routes).await;
    let home = with_example("triage", |settings| settings.replace("https://desk.example.com", &origin));
    let server = home
        .file("skep.toml", format!("llm.default = {{ url = '{origin}/v1', model = 'm' }}"))
        .serve_in(&[])
        .await;
    assert_eq!(server.get("/a2a/schedules").await["schedules"][0]["skill"], "triage");

    let started =
        server.post("/a2a/tasks?mode=async", json!({ "targetAgent": "triage", "skill": "triage" })).await;
    let pending = async || server.get("/a2a/approvals").await["approvals"][0].clone();
    until("the refund waits", async || !pending().await.is_null()).await;
    assert!(refunds.lock().is_empty());
    let refund = pending().await["taskId"].as_str().unwrap().to_owned();
    server.post(&format!("/a2a/tasks/{refund}/approval"), json!({ "approve": true })).await;
    assert_eq!(server.wait(&started.string("taskId")).await.result(), "Refunded $42");
    assert_eq!(*refunds.lock(), [json!({ "dollars": 42 })]);
}
