//! A turn that is cut short at a known point: while the world holds one of its requests.

use serde_json::json;

use super::{World, first_pending, home};
use crate::harness::{Home, Outside, Reply, Server, assert_contains, guest, repository, until};

/// Starts the fixture on `each STEPS`, in which `~` is the world's origin, and waits for that request.
async fn start_until(server: &Server, world: &World, steps: &str, request: &str) -> String {
    let id = server.start("fixture", &format!("each {}", steps.replace('~', &world.origin))).await;
    world.receives(request).await;
    id
}

async fn after_a_crash(world: &World, settings: &str, steps: &str, request: &str) -> Reply {
    let server = home(world, settings).serve().await;
    let id = start_until(&server, world, steps, request).await;
    server.crash_and_restart().await.wait(&id).await
}

#[tokio::test]
async fn no_finished_call_is_made_again() {
    let world = World::start().await;
    let steps =
        "chat hello; fetch POST ~/pay; wasi-http ~/ship now; increment n; fetch GET ~/hang; increment n";
    let ended = after_a_crash(&world, "", steps, "GET /hang").await;
    assert_eq!(ended.result(), "#0|200 #1|200 #2|1|200 #4|2");
    assert_eq!(world.arrivals(), ["CHAT hello", "POST /pay", "POST /ship", "GET /hang", "GET /hang"]);
}

#[tokio::test]
async fn a_stop_is_survived_too() {
    let world = World::start().await;
    let home = home(&world, "").file("skep.toml", format!("tasks.grace = '10ms'\n{}", world.model()));
    let mut server = home.serve().await;
    let id = start_until(&server, &world, "fetch POST ~/pay; chat hang", "CHAT hang").await;
    server.stop().await;
    assert_eq!(home.serve().await.wait(&id).await.result(), "200 #0|#2");
}

#[tokio::test]
async fn a_post_in_flight_is_sent_again_only_if_that_is_safe() {
    for step in ["fetch POST ~/hang", "wasi-http ~/hang body"] {
        let world = World::start().await;
        let failed = after_a_crash(&world, "", step, "POST /hang").await;
        assert_eq!(failed["errorCode"], "interrupted", "{}", failed.text);
        assert_contains(&failed.string("error"), "a POST request was in flight");
        assert_eq!(world.arrivals(), ["POST /hang"]);

        let world = World::start().await;
        assert_eq!(after_a_crash(&world, "idempotent = true", step, "POST /hang").await.result(), "200 #1");
    }
}

#[tokio::test]
async fn a_post_with_an_idempotency_key_is_sent_again() {
    let world = World::start().await;
    assert_eq!(after_a_crash(&world, "", "keyed-post ~/hang", "POST /hang").await.result(), "200 #1");
}

#[tokio::test]
async fn a_replay_that_makes_another_call_goes_no_further() {
    let world = World::start().await;
    let settings = format!("{}dirs = [{{ host = '../in', guest = '/in' }}]", world.grants());
    let home = home(&world, "").file("agents/fixture.toml", settings).file("in/note", "one");
    let mut server = home.serve().await;
    let id = start_until(&server, &world, "chat-file /in/note; chat hang", "CHAT hang").await;
    server.kill().await;
    let failed = home.file("in/note", "another").serve().await.wait(&id).await;
    assert_eq!(failed["errorCode"], "interrupted", "{}", failed.text);
    assert_contains(&failed.string("error"), "is not the one that it made before");
    assert_eq!(world.arrivals(), ["CHAT one", "CHAT hang"]);
}

#[tokio::test]
async fn an_agent_that_the_first_release_compiled_is_resumed() {
    let outside = Outside::start().await;
    let wasm = std::fs::read(repository().join("tests/resume/released-assistant.wasm")).unwrap();
    let home = Home::new()
        .file("skep.toml", outside.model())
        .file("agents/assistant.wasm", wasm)
        .file("agents/assistant.toml", "allow = { llm = ['*'], agents = ['*'] }")
        .agent("fixture", "fixture")
        .file("agents/fixture.toml", "approvals = [{ skills = ['add'], by = ['key:ann'] }]");
    let server = home.serve().await;
    let id = server.start("assistant", r#"use add {"a": 40, "b": 2}"#).await;
    let child = first_pending(&server).await;
    let server = server.crash_and_restart().await;
    server.post(&format!("/a2a/tasks/{child}/approval"), json!({ "approve": true })).await;
    assert_eq!(server.wait(&id).await.result(), "It is 42");
    assert_eq!(outside.requests().len(), 2);
}

#[tokio::test]
async fn a_parent_finds_its_child_again() {
    let world = World::start().await;
    let server = home(&world, "").serve().await;
    let id = start_until(&server, &world, "call 1 echo hi; call 1 fixture chat hang", "CHAT hang").await;
    let server = server.crash_and_restart().await;
    assert_eq!(server.wait(&id).await.result(), "hi|#1");
    assert_eq!(server.get("/a2a/tasks").await["total"], 3);
}

#[tokio::test]
async fn output_is_neither_lost_nor_repeated() {
    let world = World::start().await;
    let ended =
        after_a_crash(&world, "", "chunk a; chat one; chunk b; chat hang; chunk c", "CHAT hang").await;
    assert_eq!(ended.result(), "abc|#0||#2|");
}

#[tokio::test]
async fn a_turn_ends_on_the_version_that_began_it() {
    let world = World::start().await;
    let home = home(&world, "[config]\nversion = 'old'");
    let mut server = home.serve().await;
    let id = start_until(&server, &world, "version; chat hang", "CHAT hang").await;
    server.kill().await;
    home.file("agents/fixture.wasm", std::fs::read(guest("echo")).unwrap());
    home.file("agents/fixture.toml", format!("[config]\nversion = 'new'\n{}", world.grants()));
    let server = home.serve().await;
    assert_eq!(server.wait(&id).await.result(), "old|#1");
    assert_eq!(server.call("fixture", "version").await.data(), "version");
}

#[tokio::test]
async fn a_withdrawn_grant_is_withdrawn_for_new_calls() {
    let world = World::start().await;
    let home = home(&world, "");
    let mut server = home.serve().await;
    let id = start_until(&server, &world, "chat one; chat hang", "CHAT hang").await;
    server.kill().await;
    let server = home.file("agents/fixture.toml", "").serve().await;
    assert_contains(&server.wait(&id).await.result(), "#0|denied: ");
    assert_eq!(world.arrivals().len(), 2);
}

#[tokio::test]
async fn a_turn_that_cannot_be_replayed_says_so() {
    for (settings, why) in [("reuse = true", "interrupted"), ("limits.journal = '200B'", "limits.journal")] {
        let world = World::start().await;
        let failed = after_a_crash(&world, settings, "chat one; chat two; chat hang", "CHAT hang").await;
        assert_eq!(failed["errorCode"], "interrupted", "{}", failed.text);
        assert_contains(&failed.text, why);
    }
}

#[tokio::test]
async fn a_turn_goes_on_past_its_journals_limit() {
    let world = World::start().await;
    let server = home(&world, "limits.journal = '200B'").serve().await;
    let ended = server.call("fixture", "each chat one; chat two; chat three").await;
    assert_eq!(ended.data(), "#0|#1|#2");
    assert_eq!(server.details(&ended.string("taskId")).await["journalFull"], true);
}

#[tokio::test]
async fn a_turn_under_which_the_gateway_keeps_dying_is_given_up() {
    let world = World::start().await;
    let mut server = home(&world, "").serve().await;
    let id = start_until(&server, &world, "chat one; wasi-http ~/two; sleep 600000", "GET /two").await;
    for _ in 0..10 {
        until("it runs or has failed", async || server.task(&id).await["state"] != "SUBMITTED").await;
        let starts = async |server: &Server| server.details(&id).await.text.matches("\"started\"").count();
        let before = starts(&server).await;
        server = server.crash_and_restart().await;
        until("it runs again or has failed", async || {
            starts(&server).await > before || server.task(&id).await["state"] == "FAILED"
        })
        .await;
    }
    let failed = server.task(&id).await;
    assert_eq!(failed["errorCode"], "interrupted", "{}", failed.text);
    assert_contains(&failed.string("error"), "given up");
}
