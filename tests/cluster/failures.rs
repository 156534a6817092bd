//! One thing fails at a time.

use rustix::process::Signal;
use serde_json::json;

use super::{alike, join, nodes};
use crate::bus::helpers::{Bus, RPC, request};
use crate::harness::{Home, Nats, until};

fn home(name: &str) -> Home {
    let home = Home::with_fixture("").agent("once", "fixture").agent("again", "fixture");
    // With `reuse`, a turn can't be replayed.
    home.file("agents/once.toml", "reuse = true");
    home.file("agents/again.toml", format!("reuse = true\nidempotent = true\nconfig.version = '{name}'"))
}

#[tokio::test]
async fn a_dead_nodes_tasks_go_on_by_the_rules_of_a_restart() {
    let nats = Nats::start(1, "");
    let [mut a, b] = nodes(&nats, [home("a"), home("b")]).await;
    a.register("pager").await;
    let (asking, queued) = (a.call("fixture", "ask").await.string("taskId"), a.start("pager", "job").await);
    let resumed = a.start("fixture", "sleep 3000").await;
    let (once, again) = (a.start("once", "sleep 600000").await, a.start("again", "stream 2 3000").await);
    let mut frames = b.follow(&again).await;
    while frames.next().await.unwrap()["data"] != "0 " {}
    a.kill().await;

    assert_eq!(b.answer(&asking, "Oslo").await.data(), "before You said Oslo");
    assert_eq!(b.wait(&once).await["errorCode"], "interrupted");
    assert_eq!(b.wait(&resumed).await.result(), "slept");
    let outline = frames.outline().await;
    assert_eq!(
        (outline[0].split(' ').next(), outline.last().unwrap().as_str()),
        (Some("snapshot"), "end completed 0 1 done")
    );
    assert_eq!(b.take("pager").await["params"]["taskId"], queued);
}

#[tokio::test]
async fn a_node_that_wakes_late_writes_no_second_end_and_tells_the_first() {
    let nats = Nats::start(1, "");
    let [a, b] = alike(&nats, "").await;
    let asking = a.call("fixture", "ask").await.string("taskId");
    let id = a.start("fixture", "sleep 2000").await;
    let frames = a.follow(&id).await;
    a.reaches(&id, "WORKING").await;
    a.signal(Signal::STOP);
    let ended = b.wait(&id).await;
    assert_eq!(ended.result(), "slept");
    assert_eq!(b.answer(&asking, "Oslo").await.data(), "before You said Oslo");

    a.signal(Signal::CONT);
    assert_eq!(frames.rest().await.last().unwrap()["state"], "completed");
    for node in [&a, &b] {
        until("it tells the same", async || node.task(&id).await.json == ended.json).await;
        assert_eq!(node.wait(&asking).await["result"], "before You said Oslo");
    }
    until("it holds nothing", async || a.get("/metrics").await.text.contains("skep_tasks_live 0")).await;
}

#[tokio::test]
async fn a_task_that_no_node_can_run_waits_for_one_that_can() {
    let nats = Nats::start(1, "");
    let [mut a, bare] = nodes(&nats, [home("a"), Home::new()]).await;
    let id = a.call("fixture", "ask").await.string("taskId");
    a.stop().await;
    bare.logs("recovering 1 unfinished").await;
    let a = join(&nats, &a.home).await;
    assert_eq!(a.answer(&id, "Oslo").await.data(), "before You said Oslo");
    assert_eq!(bare.wait(&id).await["result"], "before You said Oslo");
}

#[tokio::test]
async fn without_nats_callers_get_503_and_with_it_back_all_goes_on() {
    let mut nats = Nats::start(1, "");
    let [a, b] = alike(&nats, "").await;
    let (asking, mut listener) = (a.call("fixture", "ask").await.string("taskId"), b.listen("news").await);
    let running = a.start("fixture", "sleep 2000").await;
    nats.kill(0);
    a.call("echo", "hi").await.assert_refused(503, "NATS");
    until("health says so", async || a.get("/a2a/health").await["status"] == "DOWN").await;
    a.get("/a2a/health").await.assert_refused(503, "NATS");
    b.task(&asking).await.assert_refused(503, "NATS");
    assert_eq!(
        a.post(RPC, request(1, "message/send", json!({ "_topic": "news", "message": "lost" }))).await.status,
        503
    );

    nats.restart(0);
    for node in [&a, &b] {
        until("it is up", async || node.get("/a2a/health").await.status == 200).await;
    }
    assert_eq!(b.wait(&running).await["result"], "slept");
    assert_eq!(b.answer(&asking, "Oslo").await.data(), "before You said Oslo");
    a.publish("news", "back").await;
    assert_eq!(listener.message().await, "back");
}

#[tokio::test]
async fn an_answer_that_got_503_but_was_stored_is_acted_on() {
    let nats = Nats::start(1, "");
    let [node] = nodes(&nats, [Home::with_fixture("")]).await;
    let id = node.call("fixture", "ask").await.string("taskId");
    // The write waits in the paused server's socket.
    nats.signal(0, Signal::STOP);
    assert_eq!(node.answer(&id, "Oslo").await.status, 503);
    nats.signal(0, Signal::CONT);
    until("it has ended", async || node.get("/a2a/tasks?state=completed").await["total"] == 1).await;
    assert_eq!(node.task(&id).await["result"], "before You said Oslo");
}

#[tokio::test]
async fn when_nats_is_full_the_sweep_makes_room_past_a_task_that_waits() {
    let nats = Nats::start_with(1, "", "max_file_store: 4MB");
    // Tasks outlast the retries of a write, so that one is refused.
    let settings = "topics.max_size = '1MB'\n[tasks]\nttl = '8s'\nsweep = '100ms'";
    let [node] = nodes(&nats, [Home::with_fixture("").file("skep.toml", settings)]).await;
    let asking = node.call("fixture", "ask").await.string("taskId");
    until("it is full", async || node.call("fixture", "big 300000").await.status == 503).await;
    until("only the waiting task is left", async || node.get("/a2a/tasks").await["total"] == 1).await;
    assert_eq!(node.call("fixture", "big 300000").await.data().len(), 300_000);
    assert_eq!(node.answer(&asking, "Oslo").await.data(), "before You said Oslo");
}
