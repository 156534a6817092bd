//! `wasi:http` servers, and components whose functions become skills.

use serde_json::{Value, json};

use super::{assert_failed, mcp, send_parts};
use crate::harness::{Home, assert_contains};

#[tokio::test]
async fn a_server_is_sent_the_message_and_its_response_is_the_result() {
    let server = Home::new().agent("web", "server").serve().await;
    assert_eq!(server.call("web", "describe").await.data(), "Method::Post / text/plain; charset=utf-8");
    let described =
        send_parts(&server, "web", json!([{ "text": "describe", "mediaType": "text/csv" }])).await;
    assert_eq!(described.data(), "Method::Post / text/csv");
    let long = "é".repeat(500_000) + "!";
    assert!(server.call("web", &long).await.data() == long);
    let image = json!([{ "raw": "AP8=", "mediaType": "image/png" }]);
    assert_eq!(send_parts(&server, "web", image.clone()).await["parts"], image);
    for (message, why) in [
        ("teapot", "418 I'm a teapot: short and stout"),
        ("nothing", "no response"),
        ("unfinished", "broke off"),
    ] {
        assert_failed(&server.call("web", message).await, "agent_error", why);
    }
}

#[tokio::test]
async fn each_function_of_a_component_is_a_skill() {
    let home = Home::new().agent("shop", "functions");
    let server = home.serve().await;
    server.logs("\"[constructor]session\" is no skill").await;
    let tools = mcp(&server, "shop", "tools/list", json!({})).await["tools"].clone();
    let mut names =
        Vec::from_iter(tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()));
    names.sort();
    assert_eq!(names, ["carts-name", "greet", "labels-name", "reverse", "total"]);

    let call = async |skill: &str, message: Value| {
        server.post("/a2a/tasks", json!({ "targetAgent": "shop", "skill": skill, "message": message })).await
    };
    let cart = |discount| json!({ "items": [{ "unit-price": 100, "count": 3 }, { "unit-price": 100 }], "discount": discount });
    assert_eq!(call("total", cart(json!({ "none": null }))).await.data(), "400");
    assert_eq!(call("total", cart(json!({ "percent": 25 })).to_string().into()).await.data(), "300");
    assert_failed(&call("total", cart(json!({ "percent": 200 }))).await, "agent_error", "too generous");
    call("total", cart(json!({ "percent": 256 }))).await.assert_refused(400, "don't fit the skill");
    for message in [json!("42"), json!({ "first-name": "42" }), json!(r#"{"first-name": "42"}"#)] {
        assert_eq!(call("greet", message).await.data(), "Hello, 42!");
    }
    assert_eq!(call("labels-name", json!("any")).await.data(), "labels");
    assert_eq!(call("reverse", json!({ "data": "AQID" })).await.data(), r#""AwIB""#);
    assert_failed(&server.call("shop", "hi").await, "rejected", "total(items, discount)");

    let arguments = cart(json!({ "percent": 50 }));
    let called = mcp(&server, "shop", "tools/call", json!({ "name": "total", "arguments": arguments })).await;
    assert_eq!(called["content"][0]["text"], "200");
    assert_eq!(
        home.run(&["run", "agents/shop.wasm", "--skill", "greet", "Ada"]).await.output(),
        "Hello, Ada!\n"
    );
    assert_contains(home.run(&["inspect", "agents/shop.wasm"]).await.output(), "unit-price");
}
