//! Tokens, their limits, and the calls that an agent's owners see.

use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::{World, home};
use crate::harness::{Home, Outside, assert_contains, key_entry, serve_http, until};

#[tokio::test]
async fn tokens_are_counted_for_the_task_its_parent_and_its_agent() {
    let world = World::start().await;
    let server = home(&world, "").serve().await;
    let id = server.call("fixture", "each chat one; call 2 fixture chat two").await.string("taskId");
    assert_eq!(server.task(&id).await["usage"], json!({ "inputTokens": 30, "outputTokens": 15 }));
    assert_contains(
        &server.get("/metrics").await.text,
        r#"skep_llm_tokens_total{agent="fixture",type="input"} 30"#,
    );
    let plain = server.call("fixture", "echo hi").await.string("taskId");
    assert_eq!(server.task(&plain).await["usage"], Value::Null);
}

#[tokio::test]
async fn a_replay_counts_no_token_twice() {
    let world = World::start().await;
    let server = home(&world, "").serve().await;
    let id = server.call("fixture", "each chat one; confirm Sure?; chat two").await.string("taskId");
    let server = server.crash_and_restart().await;
    server.answer(&id, "yes").await.data();
    assert_eq!(server.task(&id).await["usage"], json!({ "inputTokens": 20, "outputTokens": 10 }));
}

#[tokio::test]
async fn both_limits_hold_and_the_days_survives_a_crash() {
    let world = World::start().await;
    let server = home(&world, "limits = { tokens = 30, tokens_per_day = 45 }").serve().await;
    let first = server.call("fixture", "each chat a; chat b; chat c").await.data();
    assert_contains(&first, "#0|#1|over-limit: the task has used its 30 tokens");
    let server = server.crash_and_restart().await;
    let second = server.call("fixture", "each chat d; chat e").await.data();
    assert_contains(&second, "#2|over-limit: the agent has used its 45 tokens");
    assert_eq!(world.arrivals().len(), 3);
}

#[tokio::test]
async fn a_tasks_limit_holds_for_all_the_tasks_below_it() {
    let world = World::start().await;
    let home = home(&world, "limits.tokens = 45").agent("helper", "fixture");
    let server = home.file("agents/helper.toml", world.grants()).serve().await;
    let steps =
        "each chat a; call 1 helper chat b; call 1 helper call 1 helper chat c; call 1 helper chat d; chat e";
    let ended = server.call("fixture", steps).await;
    let id = ended.string("taskId");
    assert_contains(&ended.data(), &format!("#0|#1|#2|over-limit: task {id}, which this one is a part of"));
    assert_contains(&ended.data(), "|over-limit: the task has used its 45 tokens");
    assert_eq!(server.task(&id).await["usage"], json!({ "inputTokens": 30, "outputTokens": 15 }));
}

#[tokio::test]
async fn a_child_that_nobody_waits_for_is_counted() {
    let world = World::start().await;
    let server = home(&world, "").serve().await;
    let id = server.call("fixture", "each start 1 fixture chat a; confirm Sure?").await.string("taskId");
    until("the child has ended", async || server.get("/a2a/tasks?state=completed").await["total"] == 1).await;
    server.cancel(&id).await;
    assert_eq!(server.task(&id).await["usage"], json!({ "inputTokens": 10, "outputTokens": 5 }));
}

#[tokio::test]
async fn a_call_that_is_cancelled_counts_by_an_estimate() {
    let world = World::start().await;
    let server = home(&world, "limits.tokens_per_day = 1000").serve().await;
    let message = format!("hang {}", "word ".repeat(1000));
    let id = server.start("fixture", &format!("chat {message}")).await;
    world.receives_in_all(1).await;
    server.cancel(&id).await;
    assert_eq!(server.details(&id).await["calls"][0]["outcome"], "unfinished");

    let mut tries = 0;
    let refused = loop {
        let reply = server.call("fixture", "chat hi").await;
        if reply.data().starts_with("over-limit") {
            break reply;
        }
        tries += 1;
        assert!(tries < 30, "only the finished calls were counted");
    };
    assert_eq!(server.details(&refused.string("taskId")).await["calls"][0]["outcome"], "over-limit");
}

#[tokio::test]
async fn a_secret_that_a_server_sends_back_is_not_shown() {
    let mirror = async |headers: HeaderMap| format!("{:?} is wrong", headers["authorization"]);
    let origin = serve_http(axum::Router::new().fallback(mirror)).await;
    let outside = Outside::start().await;
    let settings = format!(
        "allow = {{ http = ['{origin}'], llm = ['*'] }}\n\
         secrets = [{{ origin = '{origin}', header = 'Authorization', env = 'TOKEN' }}]"
    );
    let home = Home::with_fixture(&settings).file("skep.toml", outside.model() + "key_env = 'KEY'");
    let server = home.serve_in(&[("TOKEN", "Bearer hush-hush-1"), ("KEY", "hush-hush-2")]).await;
    let id =
        server.call("fixture", &format!("each fetch GET {origin}; chat unknown-key")).await.string("taskId");
    let calls = server.details(&id).await["calls"].to_string();
    assert_eq!(calls.matches("is wrong").count(), 2, "{calls}");
    assert!(!calls.contains("hush"), "{calls}");
}

#[tokio::test]
async fn only_owners_see_the_calls() {
    let world = World::start().await;
    let keys = key_entry("ann", "") + &key_entry("team", "deploy = true\nagents = ['*']");
    let server = home(&world, "").file("skep.toml", world.model() + &keys).serve().await;
    let ann = server.bearing("ann-secret");
    let steps = format!("each chat hi; fetch GET {}/a; call 1 echo hi; publish t hi; pause 1", world.origin);
    let id = ann.call("fixture", &steps).await.string("taskId");
    assert_eq!(ann.details(&id).await["calls"], Value::Null);

    let details = server.bearing("team-secret").details(&id).await;
    let calls = details["calls"].as_array().unwrap();
    let mut kinds: Vec<_> = calls.iter().map(|call| call["kind"].as_str().unwrap()).collect();
    kinds.dedup();
    assert_eq!(kinds, ["llm", "http", "agent", "publish", "sleep"]);
    assert!(calls.iter().all(|call| call["outcome"] == "ok" && call["millis"].is_u64()), "{calls:?}");
    assert_eq!(calls[0]["usage"], json!({ "inputTokens": 10, "outputTokens": 5 }));
    assert_contains(calls[0]["request"].as_str().unwrap(), r#""content":"hi""#);
    assert_eq!(calls[3]["response"], "hi");
    assert_eq!((&calls[1]["status"], &calls[1]["response"]), (&200.into(), &"#1".into()));
}
