//! State, folders, children and reuse, across reloads and crashes.

use std::collections::HashSet;

use futures_util::future::join_all;

use crate::harness::{Home, assert_contains, until};

#[tokio::test]
async fn state_is_atomic_its_agents_own_and_outlives_a_crash() {
    let server = Home::with_fixture("").agent("other", "fixture").serve().await;
    let counts = join_all((0..40).map(|_| server.call("fixture", "increment n"))).await;
    assert_eq!(counts.iter().map(|reply| reply.data()).collect::<HashSet<_>>().len(), 40);
    let server = server.crash_and_restart().await;
    assert_eq!(server.call("fixture", "increment n").await.data(), "41");
    assert_eq!(server.call("other", "increment n").await.data(), "1");
}

#[tokio::test]
async fn a_parent_that_a_crash_ends_leaves_no_child_behind() {
    let home = Home::with_fixture("reuse = true\nallow.agents = ['leaf']").agent("leaf", "fixture");
    let server = home.file("agents/leaf.toml", "idempotent = true\nlimits.concurrency = 1").serve().await;
    let parent = server.start("fixture", "call 2 leaf sleep 600000").await;
    until("both are stored", async || server.get("/a2a/tasks?agent=leaf").await["total"] == 2).await;
    let server = server.crash_and_restart().await;
    assert_eq!(server.wait(&parent).await["errorCode"], "interrupted");
    until("both have ended", async || {
        server.get("/a2a/tasks?agent=leaf&state=cancelled").await["total"] == 2
    })
    .await;
}

#[tokio::test]
async fn run_finds_an_agents_peers_beside_it() {
    let home = Home::with_fixture("allow.agents = ['echo']");
    assert_eq!(home.run(&["run", "agents/fixture.wasm", "call 2 echo hi"]).await.output(), "hi+hi\n");
}

#[tokio::test]
async fn an_instance_that_crashed_or_was_stopped_is_not_reused() {
    let server = Home::with_fixture("reuse = true").serve().await;
    let count = async || server.call("fixture", "count").await.data();
    assert_eq!([count().await, count().await], ["1", "2"]);
    server.call("fixture", "trap").await;
    assert_eq!(count().await, "1");
    let mut frames =
        server.stream(serde_json::json!({ "targetAgent": "fixture", "message": "stream 2 600000" })).await;
    let id = frames.next().await.unwrap()["taskId"].as_str().unwrap().to_owned();
    while frames.next().await.unwrap()["kind"] != "chunk" {}
    server.cancel(&id).await;
    assert_eq!(count().await, "1");
}

#[tokio::test]
async fn a_granted_folder_has_no_way_out() {
    let home = Home::new().file("secret", "hush").file("docs/a", "public");
    std::os::unix::fs::symlink("../secret", home.path("docs/link")).unwrap();
    let home = home.conformance("rust", "allow.dirs = [{ host = '../docs', guest = '/docs' }]");
    for (path, expected) in
        [("/docs/a", "public"), ("/docs/link", "failed: "), ("/docs/../secret", "failed: ")]
    {
        assert_contains(
            home.run(&["run", "agents/it.wasm", &format!("read {path}")]).await.output(),
            expected,
        );
    }
    for (dir, why) in [
        ("host = 'docs'", "not a folder"),
        ("host = '..', write = true", "its own grants"),
        ("host = '../.skep', write = true", "the gateway's own"),
    ] {
        home.file("agents/it.toml", format!("allow.dirs = [{{ guest = '/', {dir} }}]"));
        assert_contains(home.run(&["inspect", "agents/it.wasm"]).await.error(), why);
    }
}

#[tokio::test]
async fn no_agent_may_create_the_settings_file() {
    let (home, elsewhere) = (Home::empty(), Home::new().agent("echo", "echo"));
    let grant = format!("allow.dirs = [{{ guest = '/', host = {:?}, write = true }}]", home.path(""));
    elsewhere.file("agents/echo.toml", grant);
    let [agents, data] =
        ["agents", "data"].map(|name| format!("--{name}={}", elsewhere.path(name).display()));
    home.serve_with(&[&agents, &data]).await.logs("skep.toml to the agent").await;
}
