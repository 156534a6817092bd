//! Files that are away for a moment, as under rsync or git checkout.

use std::fs;

use futures_util::future::join_all;
use rustix::process::Signal;

use crate::harness::{Home, Server, until};

const SETTINGS: &str = "limits.concurrency = 1\nconfig.version = 'mine'";

/// A running task, and those that wait behind it. Each counts its turn.
async fn queue(server: &Server, command: &str) -> (String, Vec<String>) {
    let (running, mut queued) = (server.start("fixture", "sleep 600000").await, Vec::new());
    for _ in 0..50 {
        queued.push(server.start("fixture", command).await);
    }
    (running, queued)
}

async fn results(server: &Server, ids: &[String]) -> Vec<String> {
    join_all(ids.iter().map(async |id| server.wait(id).await.string("result"))).await
}

/// Returns once the gateway has looked at its folder for longer than it takes to notice a removal.
async fn folder_is_read(server: &Server) {
    let is_listed = async || server.get("/a2a/agents").await.text.contains("witness");
    server.home.agent("witness", "echo");
    until("the witness loads", is_listed).await;
    fs::remove_file(server.home.path("agents/witness.wasm")).unwrap();
    until("the witness goes", async || !is_listed().await).await;
}

#[tokio::test]
async fn settings_that_are_missing_or_empty_for_a_moment_stay_in_force() {
    let server = Home::with_fixture(SETTINGS).serve().await;
    let toml = server.home.path("agents/fixture.toml");
    for is_emptied in [false, true] {
        let (running, queued) = queue(&server, "version").await;
        if is_emptied { fs::write(&toml, "") } else { fs::remove_file(&toml) }.unwrap();
        folder_is_read(&server).await;
        assert_eq!(server.task(&queued[0]).await["state"], "SUBMITTED");
        fs::write(&toml, SETTINGS).unwrap();
        server.cancel(&running).await;
        assert_eq!(results(&server, &queued).await, ["mine"; 50]);
    }
}

#[tokio::test]
async fn queued_tasks_keep_their_order_while_their_agents_files_are_away() {
    let server = Home::with_fixture(SETTINGS).serve().await;
    let (running, queued) = queue(&server, "increment n").await;
    let last = server.start("fixture", "version").await;
    for file in ["agents/fixture.wasm", "agents/fixture.toml"] {
        fs::remove_file(server.home.path(file)).unwrap();
    }
    server.logs("removed fixture").await;
    server.cancel(&running).await;

    server.home.agent("fixture", "fixture");
    folder_is_read(&server).await;
    assert_eq!(server.task(&queued[0]).await["state"], "SUBMITTED", "the code waits for its settings");
    server.home.file("agents/fixture.toml", SETTINGS);
    assert_eq!(results(&server, &queued).await, Vec::from_iter((1..=50).map(|turn| turn.to_string())));
    assert_eq!(server.wait(&last).await["result"], "mine");
}

#[tokio::test]
async fn a_deny_route_holds_while_skep_toml_is_missing_or_empty() {
    let settings = "routes = [{ match.targetagent = 'echo', deny = true }]";
    let server = Home::with_fixture("").file("skep.toml", settings).serve().await;
    let toml = server.home.path("skep.toml");
    for is_emptied in [true, false] {
        if is_emptied { fs::write(&toml, "") } else { fs::remove_file(&toml) }.unwrap();
        until("health tells of it", async || server.get("/a2a/health").await.text.contains("skep.toml"))
            .await;
        assert_eq!(server.call("echo", "hi").await.status, 403);
        fs::write(&toml, settings).unwrap();
        until("it is back", async || server.get("/a2a/health").await["unapplied"].is_null()).await;
    }
}

#[tokio::test]
async fn sighup_reloads_and_harms_no_task() {
    let server = Home::with_fixture("").file("skep.toml", "tasks.grace = '10ms'").serve().await;
    let running = server.start("fixture", "sleep 600000").await;
    server.signal(Signal::HUP);
    server.logs("reloaded keys").await;
    assert_eq!(server.task(&running).await["state"], "WORKING");
}
