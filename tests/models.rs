//! `llm`, and the assistant that is built on it, against a server that speaks OpenAI's wire.

use serde_json::json;

use crate::harness::{Home, Outside, Server, assert_contains};

async fn gateway(outside: &Outside, more: &str) -> Server {
    let home = Home::new().file("skep.toml", format!("{}key_env = 'KEY'\n{more}", outside.model()));
    home.conformance("rust", "allow.llm = ['default']").serve_in(&[("KEY", "sk-hush")]).await
}

#[tokio::test]
async fn the_operator_picks_the_model_and_the_agent_never_sees_the_key() {
    let outside = Outside::start().await;
    let server = gateway(&outside, "").await;
    assert_eq!(server.call("it", "chat default hi").await.data(), "You said hi");
    let (headers, body) = &outside.requests()[0];
    assert_eq!(
        (headers["authorization"].to_str().unwrap(), &body["model"]),
        ("Bearer sk-hush", &json!("small"))
    );
    let refused = server.call("it", "chat default unknown-key").await.data();
    assert!(refused.contains("401") && !refused.contains("hush"), "{refused}");
    assert_contains(
        &server.call("it", "chat large hi").await.data(),
        r#"put `llm = ["large"]` under [allow]"#,
    );
}

#[tokio::test]
async fn tokens_reach_a_watcher_before_the_reply_has_ended() {
    let outside = Outside::start().await;
    let server = gateway(&outside, "").await;
    let mut frames = server.stream(json!({ "targetAgent": "it", "message": "relay default gated" })).await;
    while frames.next().await.unwrap()["data"] != "gated" {}
    outside.open_gate();
    assert_eq!(frames.outline().await, ["end completed You said gated"]);
}

#[tokio::test]
async fn rate_limits_are_retried_and_other_trouble_fails_the_call() {
    let outside = Outside::start().await;
    let server = gateway(&outside, &outside.model().replace("default]", "hasty]\ntimeout = '50ms'")).await;
    for (command, expected, requests) in [
        ("chat default busy 2", "You said busy 2", 3),
        ("relay default busy 3", "429 Too Many Requests: Slow down", 3),
        ("chat default unpaid", "No credit", 1),
        ("chat default html", "is not a chat completion", 1),
        ("relay default cut", "broke off before the end", 1),
        ("relay default long", "ran out of tokens", 1),
        ("relay default overloaded", "broke off: Overloaded", 1),
    ] {
        let before = outside.requests().len();
        assert_contains(&server.call("it", command).await.data(), expected);
        assert_eq!(outside.requests().len() - before, requests, "{command}");
    }
    server.home.file("agents/it.toml", "allow.llm = ['*']");
    server.logs("reloaded it").await;
    assert_contains(
        &server.call("it", "chat hasty silent").await.data(),
        "`timeout` in [llm.hasty] allows more",
    );
}

#[tokio::test]
async fn the_starter_assistant_says_how_to_set_a_model_then_uses_peers_and_remembers() {
    let outside = Outside::start().await;
    let server = Home::empty().serve_in(&[]).await;
    let say = async |context: &str, message: &str| {
        server
            .post(
                "/a2a/tasks",
                json!({ "targetAgent": "assistant", "message": message, "contextId": context }),
            )
            .await
    };
    assert_contains(&say("a", "hi").await.text, "[llm.default]");
    server.home.file("skep.toml", outside.model());
    server.logs("reloaded").await;

    let weather = say("a", r#"use get-weather {"city": "Oslo"}"#).await.data();
    assert_eq!(weather, "It is The weather in Oslo is sunny, 25°C");
    for (context, remembers) in [("a", true), ("b", false)] {
        assert_eq!(say(context, "again").await.data(), "You said again");
        let sent = outside.requests().pop().unwrap().1;
        assert_eq!(
            (sent["messages"].to_string().contains("Oslo"), &sent["stream"]),
            (remembers, &json!(true))
        );
    }
}
