//! `task.ask`, and questions that come from a model's tool or from a child.

use super::{World, home, timeline_entry};
use crate::harness::{Home, Outside, assert_contains, built, key_entry};

#[tokio::test]
async fn the_answer_comes_back_at_that_line() {
    let world = World::start().await;
    let server = home(&world, "").serve().await;
    let asked = server.call("fixture", "each chat one; confirm Sure?; increment n; confirm Really?").await;
    assert_eq!((&asked["state"], &asked["data"]), (&"INPUT_REQUIRED".into(), &"Sure?".into()));
    let id = asked.string("taskId");
    assert_eq!(server.answer(&id, "yes").await["data"], "Really?");
    let server = server.crash_and_restart().await;
    assert_eq!(server.answer(&id, "quite").await.data(), "#0|yes|1|quite");
    assert_eq!(world.arrivals(), ["CHAT one"]);
}

#[tokio::test]
async fn new_settings_do_not_end_a_turn_that_waits() {
    let world = World::start().await;
    let folder = |write| format!("dirs = [{{ host = '../in', guest = '/in', write = {write} }}]");
    for (above, below) in [("reuse = true", String::new()), ("", folder(false)), ("", folder(true))] {
        let server = home(&world, "").file("in/note", "").serve().await;
        let steps = "each sleep 1; print hi; log once; chat one; random; confirm Sure?; echo end";
        let id = server.call("fixture", steps).await.string("taskId");
        server.home.file("agents/fixture.toml", format!("{above}\n{}{below}", world.grants()));
        server.logs("reloaded fixture").await;
        assert_contains(&server.answer(&id, "yes").await.data(), "|yes|end");
        server.call("fixture", "log last").await;
        server.logs(": last").await;
        assert_eq!(server.log().matches(": once").count(), 1, "a replay logs nothing again");
    }
}

#[tokio::test]
async fn a_response_can_be_read_after_a_question() {
    let world = World::start().await;
    let server = home(&world, "").serve().await;
    let id =
        server.call("fixture", &format!("wasi-http-ask {}/pay now", world.origin)).await.string("taskId");
    assert_eq!(server.answer(&id, "yes").await.data(), "200 #0");
    assert_eq!(world.arrivals(), ["POST /pay"]);
}

#[tokio::test]
async fn a_question_holds_no_slot() {
    let world = World::start().await;
    let server = home(&world, "limits.concurrency = 1").serve().await;
    for _ in 0..3 {
        assert_eq!(server.call("fixture", "confirm Sure?").await["state"], "INPUT_REQUIRED");
    }
}

#[tokio::test]
async fn a_turn_that_cannot_wait_is_told_what_to_do() {
    let world = World::start().await;
    let server = home(&world, "reuse = true").serve().await;
    assert_contains(&server.call("fixture", "confirm Sure?").await.string("error"), "`reuse`");
}

#[tokio::test]
async fn a_childs_question_rises_and_its_answer_comes_down() {
    let world = World::start().await;
    let server = home(&world, "").serve().await;
    let asked = server.call("fixture", "each chat one; relay fixture relay fixture confirm Sure?").await;
    assert_eq!(asked["data"], "Sure?");
    let server = server.crash_and_restart().await;
    assert_eq!(server.answer(&asked.string("taskId"), "yes").await.data(), "#0|yes");
    assert_eq!(server.get("/a2a/tasks").await["total"], 3);
}

#[tokio::test]
async fn the_assistant_passes_a_peers_question_on() {
    let outside = Outside::start().await;
    let home = Home::new()
        .agent("assistant", "assistant")
        .file("agents/clerk.wasm", built("tests/resume/rust", "resume-rust"));
    let server = home
        .file("skep.toml", outside.model())
        .file("agents/assistant.toml", "allow = { llm = ['*'], agents = ['*'] }")
        .serve()
        .await;
    let asked = server.call("assistant", r#"use clerk {"message": "confirm"}"#).await;
    assert_eq!((&asked["state"], &asked["data"]), (&"INPUT_REQUIRED".into(), &"Sure?".into()));
    assert_eq!(server.answer(&asked.string("taskId"), "yes").await.data(), "It is yes");
    assert_eq!(outside.requests().len(), 2);
}

#[tokio::test]
async fn the_timeline_says_who_answered() {
    let world = World::start().await;
    let keys = key_entry("ann", "") + &key_entry("root", "role = 'admin'");
    let server = home(&world, "").file("skep.toml", keys).serve().await;
    let ann = server.bearing("ann-secret");
    let id = ann.call("fixture", "confirm Sure?").await.string("taskId");
    server.bearing("root-secret").answer(&id, "yes").await.data();
    assert_eq!(timeline_entry(&ann, &id, "answered").await["by"], "key:root");
}

#[tokio::test]
async fn what_a_tool_asked_about_is_what_it_does() {
    for language in ["rust", "python", "js"] {
        let wasm = built(&format!("tests/resume/{language}"), &format!("resume-{language}"));
        // The first tool stops with its question, and the second calls `task.ask`.
        for skill in ["stops", "asks"] {
            let world = World::start().await;
            let home = home(&world, "").file("agents/it.wasm", &wasm).file("agents/it.toml", world.grants());
            let server = home.serve_in(&[]).await;
            let asked = server.call("it", skill).await;
            assert_eq!(asked["data"], "Approve $42?", "{language} {skill}: {}", asked.text);
            let ended = server.answer(&asked.string("taskId"), "yes").await;
            assert_eq!(ended.data(), "note sorry;refund 42;", "{language} {skill}");
        }
    }
}
