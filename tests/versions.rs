//! Versions and rollbacks, and what a name keeps when its file goes.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Client, Home, Ran, Server, assert_contains, guest, key_entry, until};

/// The echo agent, in a file that no other `mark` gives.
pub fn marked_echo(mark: u8) -> Vec<u8> {
    let custom_section = [0, 3, 1, b'v', mark];
    [&fs::read(guest("echo")).unwrap()[..], &custom_section].concat()
}

/// The numbers, newest first, with `*` after the live one.
pub async fn outline(client: &Client, name: &str) -> String {
    let versions = client.get(&format!("/a2a/agents/{name}/versions")).await["versions"].clone();
    let each = |it: &Value| format!("{}{}", it["version"], if it["current"] == true { "*" } else { "" });
    Vec::from_iter(versions.as_array().into_iter().flatten().map(each)).join(" ")
}

async fn skep(server: &Server, words: &str) -> Ran {
    let flags = ["--url", &server.address, "--key", "ann-secret"];
    server.home.run(&Vec::from_iter(words.split(' ').chain(flags))).await
}

#[tokio::test]
async fn a_rollback_goes_to_what_was_live_before_and_says_who_did_what() {
    let keys = key_entry("ann", "role = 'admin'") + &key_entry("ci", "deploy = true\nagents = ['it']");
    let server = Home::new().agent("it", "fixture").file("skep.toml", keys).serve().await;
    let ci = server.bearing("ci-secret");
    assert_contains(skep(&server, "rollback it").await.error(), "no earlier version of it is kept");
    assert_eq!(ci.deploy("it", marked_echo(2)).await.status, 204);
    assert_eq!(ci.call("it", "echo hi").await.data(), "echo hi");

    let server = server.crash_and_restart().await;
    let ci = server.bearing("ci-secret");
    assert_contains(skep(&server, "rollback it").await.output(), "version 1 of it is live");
    assert_eq!(ci.call("it", "echo hi").await.data(), "hi");
    let listed = skep(&server, "versions it").await;
    let lines = Vec::from_iter(listed.output().lines());
    assert!(lines[1].starts_with('2') && lines[1].ends_with("key:ci"), "{lines:?}");
    assert!(lines[2].contains("(the folder)") && lines[2].contains("live, restored by key:ann"), "{lines:?}");

    // Version 2 was given up, so the rollback from 3 passes it.
    ci.deploy("it", marked_echo(3)).await;
    ci.deploy("it", marked_echo(3)).await;
    assert_eq!(outline(&ci, "it").await, "3* 2 1");
    assert_eq!(ci.post_bytes("/a2a/agents/it/rollback", "").await["version"], 1);
    skep(&server, "rollback it v2").await.output();
    assert_eq!(fs::read(server.home.path("agents/it.wasm")).unwrap(), marked_echo(2));
    assert_contains(skep(&server, "rollback it 9").await.error(), "no version 9");
    ci.post("/a2a/agents/it/rollback", json!({ "verison": 3 })).await.assert_refused(400, "verison");
    assert_eq!(outline(&ci, "it").await, "3 2* 1");
}

#[tokio::test]
async fn files_that_are_copied_in_are_versions_and_a_broken_or_removed_one_is_put_back() {
    let home = Home::new().file("agents/it.wasm", marked_echo(1));
    let server = home.serve().await;
    assert_eq!(outline(&server, "it").await, "1*");
    home.file("agents/it.wasm", marked_echo(2));
    until("it has loaded", async || outline(&server, "it").await == "2* 1").await;
    home.file("agents/it.wasm", "not wasm");
    server.logs("The previous version is still serving").await;
    assert_contains(skep(&server, "rollback it").await.output(), "version 2");
    assert_eq!(server.get("/a2a/load-errors").await.json, json!([]));

    skep(&server, "remove it").await.output();
    assert_eq!(outline(&server, "it").await, "2 1");
    assert_contains(skep(&server, "rollback it").await.output(), "version 2");
    assert_eq!(server.call("it", "back").await.data(), "back");
}

#[tokio::test]
async fn a_deploy_says_what_it_inherits_and_a_purge_erases_that_state_alone() {
    let settings = "allow.http = ['https://api.example.com']\nconfig.token = 'hush'";
    let home = Home::new().agent("it", "fixture").agent("other", "fixture").file("agents/it.toml", settings);
    let server = home.file("new.wasm", fs::read(guest("fixture")).unwrap()).serve().await;
    for agent in ["it", "other"] {
        server.call(agent, "each increment a; increment b").await;
    }
    let waiting = server.call("it", "ask").await.string("taskId");
    assert_contains(skep(&server, "remove it --purge").await.error(), "unfinished tasks (1)");
    server.cancel(&waiting).await;

    skep(&server, "remove it").await.output();
    let told = skep(&server, "deploy new.wasm --name it").await.stderr;
    for part in ["allow.http: https://api.example.com", "config: token", "the state of it: 2 keys"] {
        assert_contains(&told, part);
    }
    assert!(!told.contains("hush"));
    assert_eq!(server.call("it", "increment a").await.data(), "2");

    skep(&server, "remove it").await.output();
    skep(&server, "remove it --purge").await.output();
    assert_contains(skep(&server, "remove it --purge").await.error(), "no wasm agent it");
    assert!(!skep(&server, "deploy new.wasm --name it").await.stderr.contains("state"));
    assert_eq!(server.call("it", "increment a").await.data(), "1");
    assert_eq!(server.call("other", "increment a").await.data(), "2");
    assert_eq!(skep(&server, "deploy new.wasm").await.stderr, "");
}

#[tokio::test]
async fn rollbacks_come_to_an_end_though_a_file_was_deployed_twice() {
    let server = Home::new().serve().await;
    for mark in [1, 2, 1] {
        assert!(server.deploy("it", marked_echo(mark)).await.status < 300);
    }
    assert_contains(skep(&server, "rollback it").await.output(), "version 2");
    assert_contains(skep(&server, "rollback it").await.error(), "no earlier version");
}
