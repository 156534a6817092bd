//! Agents that misbehave, and what an agent can reach.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Home, assert_contains};

#[tokio::test]
async fn each_misbehaviour_fails_its_own_task_with_its_own_code() {
    let home = Home::with_fixture("[limits]\nmemory = '64MiB'\noutput = '1MiB'\ncpu = '60s'");
    let server = home
        .agent("brief", "fixture")
        .file("agents/brief.toml", "[limits]\ncpu = '100ms'\ndeadline = '3s'")
        .serve()
        .await;
    let bystander = server.call("fixture", "ask").await.string("taskId");
    let cases = [
        ("brief", "spin", "cpu_limit", "limits.cpu"),
        ("brief", "sleep 600000", "deadline", "limits.deadline"),
        ("fixture", "hog", "memory_limit", "limits.memory"),
        ("fixture", "flood-handles", "memory_limit", "handles"),
        ("fixture", "recurse", "trap", "overflowed its stack"),
        ("fixture", "trap", "trap", "crashed"),
        ("fixture", "panic boom", "trap", "crashed"),
        ("fixture", "exit", "trap", "exited"),
        ("fixture", "random-bytes 4000000000", "trap", "exceeds"),
        ("fixture", "flood", "output_limit", "limits.output"),
        ("fixture", "flood-status", "output_limit", "sent more than"),
        ("fixture", "flood-empty", "output_limit", "chunks"),
        ("fixture", "flood-artifacts", "output_limit", "sent more than"),
        ("fixture", "flood-log", "output_limit", "logged more than"),
        ("fixture", "flood-stdout", "output_limit", "logged more than"),
        ("fixture", "big 1048577", "output_limit", "limits.output"),
        ("fixture", "big 40000000", "output_limit", "limits.output"),
        ("fixture", "bad-json", "agent_error", "invalid JSON"),
        ("fixture", "bad-json-chunk", "agent_error", "invalid JSON"),
        ("fixture", "fail my fault", "agent_error", "my fault"),
        ("fixture", "reject not mine", "rejected", "not mine"),
    ];
    for (agent, message, code, why) in cases {
        let record = server.wait(&server.start(agent, message).await).await;
        assert_eq!(
            json!([record["state"], record["errorCode"], record["result"]]),
            json!(["FAILED", code, null]),
            "{message}: {}",
            record.text
        );
        assert_contains(&record.string("error"), why);
    }
    assert_eq!(server.call("fixture", "big 1048576").await.data().len(), 1 << 20);
    assert_eq!(server.answer(&bystander, "Oslo").await.data(), "before You said Oslo");
    assert!(server.log().len() < 3 << 20, "the log is bounded");
}

#[tokio::test]
async fn waiting_does_not_count_as_computing() {
    let server = Home::with_fixture("[limits]\ncpu = '100ms'").serve().await;
    assert_eq!(server.call("fixture", "sleep 400").await.data(), "slept");
}

#[tokio::test]
async fn other_agents_answer_beside_a_crowd_of_spinners() {
    let server = Home::with_fixture("[limits]\ncpu = '1h'").serve().await;
    let spinners = join_all((0..200).map(|_| server.start("fixture", "spin"))).await;
    assert_eq!(server.call("echo", "still here").await.data(), "still here");
    for id in spinners {
        assert_eq!(server.cancel(&id).await.status, 200);
    }
}

#[tokio::test]
async fn each_turn_gets_a_fresh_instance_with_nothing_granted() {
    let server = Home::with_fixture("[config]\ngreeting = 'hej'").serve().await;
    let data = async |message: &str| server.call("fixture", message).await.data();
    assert_eq!([data("count").await, data("count").await], ["1", "1"]);
    assert_ne!(data("random").await, data("random").await);
    assert_eq!([data("config greeting").await, data("config other").await], ["hej", "none"]);
    assert_eq!(
        serde_json::from_str::<Value>(&data("env").await).unwrap(),
        json!({ "env": 0, "args": 0, "preopens": 0 })
    );
    assert_contains(
        &data(&format!("socket {}", server.address.rsplit(':').next().unwrap())).await,
        "access-denied",
    );
    for capability in ["mesh", "publish", "http", "llm"] {
        assert_contains(&data(&format!("try {capability}")).await, "denied: ");
    }
}

#[tokio::test]
async fn an_agents_lines_reach_the_log_as_text_with_their_task() {
    let server = Home::with_fixture("").serve().await;
    let id = server.call("fixture", "log one\nERROR forged \u{1b}[2J").await.string("taskId");
    server.logs(&format!("agent=\"fixture\" task={id}: one\\nERROR forged \\u{{1b}}[2J")).await;
    server.call("fixture", "print on stderr").await;
    server.logs("on stderr").await;
    server.call("fixture", "panic the reason").await;
    server.logs("the reason").await;
}
