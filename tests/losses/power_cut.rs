//! No acknowledgement leaves before its sync, as the gateway's system calls show.

use std::collections::HashMap;

use futures_util::future::join_all;
use serde_json::json;

use super::{SERVE, command, need};
use crate::bus::request;
use crate::harness::{Client, Home, Server, until};

/// Text that a request has the gateway store, and text of the reply that acknowledges it.
struct Promise {
    stored: String,
    told: String,
}

async fn promises_of(client: &Client, number: usize) -> Vec<Promise> {
    let marker = |kind: &str| format!("{kind}-{number}-marker");
    let promise = |stored, told| Promise { stored, told };
    client.call("echo", &marker("sync")).await.data();
    let queued = client.start("fixture", &format!("sleep 600000 {}", marker("async"))).await;
    let asking = client.call("fixture", &format!("ask {}", marker("question"))).await.string("taskId");
    client.answer(&asking, &marker("answer")).await.data();
    let publish = request(marker("published"), "a/b", json!({ "_topic": "t", "text": marker("event") }));
    assert!(client.post("/a2a/rpc", publish).await["result"]["offset"].is_u64());
    vec![
        promise(marker("sync"), marker("sync")),
        promise(marker("async"), queued),
        promise(marker("question"), asking),
        promise(marker("answer"), marker("answer")),
        promise(marker("event"), marker("published")),
    ]
}

/// The lines at which each sync of the log began and ended.
fn syncs(trace: &[&str]) -> Vec<(usize, usize)> {
    let (mut syncs, mut under_way) = (Vec::new(), HashMap::new());
    for (place, line) in trace.iter().enumerate() {
        let (thread, call) = line.split_once(' ').unwrap();
        let call = call.trim_start();
        if (call.starts_with("fsync(") || call.starts_with("fdatasync(")) && call.contains("skep.db-wal>") {
            under_way.insert(thread, place);
        }
        // A call that another thread's interrupts goes on in the thread's next line.
        if !call.ends_with("<unfinished ...>")
            && let Some(began) = under_way.remove(thread)
            && call.ends_with("= 0")
        {
            syncs.push((began, place));
        }
    }
    syncs
}

/// Gives how many replies left before their sync, and how many were looked at.
async fn early_replies(settings: &str) -> (usize, usize) {
    need("strace");
    let home = Home::with_fixture("").file("skep.toml", format!("{settings}\ntasks.grace = '10ms'"));
    // With -D, the gateway is this test's own child, and strace ends with it.
    let calls = "trace=pwrite64,write,writev,sendto,sendmsg,fsync,fdatasync";
    let strace = ["-D", "-f", "-y", "-s", "5000", "-e", calls, "-o", "trace"];
    let mut server = Server::start(&home, command(&home, "strace", &[&strace[..], &SERVE].concat())).await;
    let promises = join_all((0..16).map(|number| promises_of(&server, number))).await;
    let pid = server.pid().as_raw_nonzero().to_string();
    server.stop().await;
    let read = || std::fs::read_to_string(home.path("trace")).unwrap();
    let is_end = |line: &str| line.split_whitespace().take(3).eq([&*pid, "+++", "exited"]);
    until("the trace is whole", async || read().lines().any(is_end)).await;

    let trace = read();
    let trace: Vec<_> = trace.lines().collect();
    let first = |file: &str, text: &str| {
        let found = trace.iter().position(|line| line.contains(file) && line.contains(text));
        found.unwrap_or_else(|| panic!("{text} was never written to {file}"))
    };
    let syncs = syncs(&trace);
    let is_early = |promise: &&Promise| {
        let (written, told) = (first("skep.db-wal>", &promise.stored), first("<socket:", &promise.told));
        !syncs.iter().any(|(began, ended)| written < *began && *ended < told)
    };
    (promises.iter().flatten().filter(is_early).count(), promises.iter().flatten().count())
}

#[tokio::test]
async fn by_default_every_acknowledgement_waits_for_its_sync() {
    assert_eq!(early_replies("").await, (0, 80));
}

#[tokio::test]
async fn with_fsync_off_they_do_not() {
    assert!(early_replies("fsync = false").await.0 > 0);
}

#[tokio::test]
async fn after_a_failed_sync_a_reply_waits_until_its_write_is_in_the_database() {
    need("strace");
    let home = Home::with_fixture("").file("skep.toml", "tasks.grace = '10ms'");
    let calls = "trace=write,writev,sendto,sendmsg,fsync,fdatasync";
    // This fails the twentieth sync of each thread.
    let fault = "inject=fdatasync:error=EIO:when=20";
    let strace = ["-D", "-f", "-y", "-s", "500", "-e", calls, "-e", fault, "-o", "trace"];
    let server = Server::start(&home, command(&home, "strace", &[&strace[..], &SERVE].concat())).await;
    let mut ids = Vec::new();
    until("a sync has failed", async || {
        let reply = server.call("echo", "kept").await;
        assert_eq!(reply.data(), "kept");
        ids.push(reply.string("taskId"));
        server.log().contains("can't be synced")
    })
    .await;
    assert_eq!(server.call("echo", "healed").await.data(), "healed");
    let read = || std::fs::read_to_string(home.path("trace")).unwrap();
    until("the trace has it all", async || read().contains("healed")).await;
    let trace = read();
    let (_, after_failure) = trace.split_once("INJECTED").unwrap();
    let (before_reply, _) = after_failure.split_once("COMPLETED").unwrap();
    assert!(
        before_reply.lines().any(|line| line.contains("sync(") && line.contains("skep.db>")),
        "{before_reply}"
    );
    assert_eq!(server.crash_and_restart().await.get("/a2a/tasks").await["total"], ids.len() + 1);
}
