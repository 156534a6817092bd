//! Grants that are refused, and the limits on those that aren't.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::key;
use crate::bus::Bus;
use crate::bus::helpers::assert_error;
use crate::harness::{Home, assert_contains, guest, key_entry};

#[tokio::test]
async fn a_folder_that_holds_the_gateways_own_files_is_refused_even_for_reading() {
    let home = Home::with_fixture("").file("etc/real.toml", "[nats]\ncredentials = '../keys/nats.creds'");
    let home = home.file("keys/nats.creds", "").file("links/other", "").file("free/a", "");
    symlink("../etc/real.toml", home.path("links/skep.toml")).unwrap();
    let inspect = async |folder: &str| {
        home.file("agents/fixture.toml", format!("allow.dirs = [{{ host = '{folder}', guest = '/' }}]"));
        home.run(&["inspect", "agents/fixture.wasm", "--config", "links/skep.toml"]).await
    };
    for folder in ["../.skep", "../.skep/cache", "../etc", "../links", "../keys", "/proc"] {
        assert_contains(inspect(folder).await.error(), "opens the gateway's own");
    }
    for folder in [".", ".."] {
        assert_contains(inspect(folder).await.error(), "the other agents' code and settings");
    }
    inspect("../free").await.output();
}

const WRITES: &str = "limits.files = '200KiB'\nallow.dirs = [{ host = '../out', guest = '/', write = true }]";

fn empty_folder(home: &Home) {
    let _ = fs::remove_dir_all(home.path("out"));
    fs::create_dir(home.path("out")).unwrap();
}

#[tokio::test]
async fn a_writable_folder_is_held_to_its_limit_however_it_is_filled() {
    let home = Home::with_fixture(WRITES);
    empty_folder(&home);
    let server = home.serve().await;
    for way in ["stream", "append", "write", "resize", "files", "folders", "symlinks", "links", "deleted"] {
        for (blocks, outcome) in [(45, "done"), (55, "insufficient-space")] {
            assert_eq!(
                server.call("fixture", &format!("fill {way} {blocks}")).await.data(),
                outcome,
                "{way}"
            );
            empty_folder(&home);
        }
    }
    server.logs("`limits.files`").await;
    assert_eq!(server.call("fixture", "fill escape 1").await.data(), "not-permitted");

    assert_eq!(server.call("fixture", "fill stream 49").await.data(), "done");
    let server = server.crash_and_restart().await;
    assert_eq!(server.call("fixture", "fill append 1").await.data(), "insufficient-space");
    assert_eq!(server.call("fixture", "fill stream 49").await.data(), "done", "overwriting takes no room");
}

#[tokio::test]
async fn a_turn_does_not_run_once_its_folder_is_gone_or_leads_elsewhere() {
    let home = Home::with_fixture(WRITES);
    empty_folder(&home);
    let server = home.serve().await;
    server.call("fixture", "echo").await.data();
    fs::remove_dir(home.path("out")).unwrap();
    assert_contains(&server.call("fixture", "echo").await.string("error"), "can't be opened");
    symlink(".skep", home.path("out")).unwrap();
    assert_contains(&server.call("fixture", "fill files 1").await.string("error"), "can't be opened");
    assert!(!home.path(".skep/0").exists());
}

#[tokio::test]
async fn each_owner_has_its_own_room_for_deploys() {
    let echo = fs::read(guest("echo")).unwrap();
    let owners = ["a", "b"].map(|team| key_entry(team, &format!("deploy = true\nagents = ['{team}-*']")));
    let settings = format!("limits.deployed = {}\n{}", echo.len() * 2, owners.concat());
    let server = Home::new().file("skep.toml", settings).serve().await;
    let (a, b) = (key(&server, "a"), key(&server, "b"));
    for name in ["a-1", "a-2", "a-2"] {
        assert_eq!(a.deploy(name, echo.clone()).await.status, 204);
    }
    a.deploy("a-3", echo.clone()).await.assert_refused(413, "`limits.deployed`");
    assert_eq!(b.deploy("b-1", echo.clone()).await.status, 204);
    a.delete("/a2a/agents/a-1/wasm").await;
    assert_eq!(a.deploy("a-3", echo).await.status, 204);
}

#[tokio::test]
async fn a_remote_agents_unfinished_output_is_bounded_over_all_its_tasks() {
    for (file, settings, why) in [
        ("agents/pager.toml", "limits.queued_size = '2500KB'", "`limits.queued_size`"),
        ("skep.toml", "limits.memory = '2500KB'", "`limits.memory`"),
    ] {
        let server = Home::new().file(file, settings).serve().await;
        server.register("pager").await;
        server.get("/a2a/health").await;
        let start_and_send = async || {
            let id = server.start("pager", "").await;
            let job = server.take("pager").await;
            (
                id,
                server
                    .attempt("task/progress", json!({ "id": job["id"], "chunk": "x".repeat(1_000_000) }))
                    .await,
            )
        };
        let (first, _) = start_and_send().await;
        assert_eq!(start_and_send().await.1["result"]["ok"], true);
        let (third, refused) = start_and_send().await;
        assert_error(&refused, -32602, why);
        assert_eq!(server.wait(&third).await["state"], "FAILED");
        server.cancel(&first).await;
        assert_eq!(start_and_send().await.1["result"]["ok"], true);
    }
}
