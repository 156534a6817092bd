//! A task can be used through any node.

use futures_util::future::join_all;
use serde_json::json;

use super::{alike, nodes};
use crate::harness::{Home, Nats, until};

#[tokio::test]
async fn a_task_is_read_streamed_answered_and_cancelled_on_other_nodes() {
    let nats = Nats::start(1, "");
    let [a, b, c] = alike(&nats, "").await;
    let id = a.call("fixture", "ask").await.string("taskId");
    let mut frames = b.follow(&id).await;
    assert_eq!(frames.next().await.unwrap()["state"], "INPUT_REQUIRED");
    assert_eq!(b.answer(&id, "again").await["state"], "INPUT_REQUIRED");
    assert_eq!(c.answer(&id, "Oslo").await.data(), "before You said Oslo");
    b.answer(&id, "late").await.assert_refused(409, "COMPLETED");
    assert_eq!(b.task(&id).await["result"], "before You said Oslo");

    let id = a.start("fixture", "stream 200 5").await;
    let (own, other) = tokio::join!(a.follow(&id), b.follow(&id));
    let expected = (0..200).map(|n| format!("{n} ")).collect::<String>();
    for frames in [own.rest().await, other.rest().await] {
        let (end, before) = frames.split_last().unwrap();
        assert_eq!(before.iter().filter_map(|frame| frame["data"].as_str()).collect::<String>(), expected);
        assert_eq!(end["data"], format!("{expected}done"));
    }

    let id = a.start("fixture", "spin").await;
    let (waited, cancelled) = tokio::join!(b.wait(&id), c.cancel(&id));
    assert_eq!((cancelled.status, &waited["state"]), (200, &json!("CANCELLED")));
    assert_eq!(b.cancel(&id).await.status, 404);
    assert_eq!(c.get("/a2a/tasks").await["total"], 3);
}

#[tokio::test]
async fn messages_and_results_may_be_larger_than_a_nats_message() {
    let nats = Nats::start(1, "");
    let [a, b] = nodes(&nats, [Home::with_fixture(""), Home::new()]).await;
    let large = format!("{}end", "é".repeat(3 << 20));
    let reply = b.call("echo", &large).await;
    assert!(reply.data() == large && a.task(&reply.string("taskId")).await["result"] == large);
    let id = a.call("fixture", "ask").await.string("taskId");
    assert!(b.answer(&id, &large).await.data() == format!("before You said {large}"));
}

#[tokio::test]
async fn one_key_makes_one_task_and_state_is_shared_however_nodes_race() {
    let nats = Nats::start(3, "");
    let all: [_; 3] = alike(&nats, "").await;
    let send = async |n: usize| {
        let reply =
            all[n % 3].with("Idempotency-Key", &(n / 6).to_string()).call("fixture", "increment n").await;
        (reply.data().parse::<u32>().unwrap(), reply.string("taskId"))
    };
    let mut replies = join_all((0..120).map(send)).await;
    replies.dedup();
    replies.sort();
    assert!(replies.iter().map(|(count, _)| *count).eq(1..=20), "{replies:?}");
    all[1]
        .with("Idempotency-Key", "0")
        .call("fixture", "echo")
        .await
        .assert_refused(409, "different request");
}

#[tokio::test]
async fn a_task_runs_where_it_arrives_if_there_is_room_and_else_elsewhere() {
    let nats = Nats::start(1, "");
    let home = |name| Home::with_fixture(&format!("config.version = '{name}'\nlimits.concurrency = 1"));
    let [a, b, bare] = nodes(&nats, [home("a"), home("b"), Home::new()]).await;
    assert_eq!(
        [a.call("fixture", "version").await.data(), b.call("fixture", "version").await.data()],
        ["a", "b"]
    );
    let long = a.start("fixture", "sleep 600000").await;
    a.reaches(&long, "WORKING").await;
    for node in [&a, &bare] {
        until("it runs on the node that has room", async || {
            let id = node.start("fixture", "version").await;
            let reply = node.get(&format!("/a2a/tasks/{id}/wait?timeout=1000")).await;
            node.cancel(&id).await;
            reply["result"] == "b"
        })
        .await;
    }
    let frames = bare.stream(json!({ "targetAgent": "echo", "message": "hello" })).await;
    assert_eq!(frames.outline().await.last().unwrap(), "end completed hello");
}

#[tokio::test]
async fn a_child_on_another_node_answers_its_parent_and_ends_with_it() {
    let nats = Nats::start(1, "");
    let [a, b] =
        nodes(&nats, [Home::with_fixture("allow.agents = ['far']"), Home::new().agent("far", "fixture")])
            .await;
    assert_eq!(a.call("fixture", "call 2 far echo hi").await.data(), "hi+hi");
    let child = a.call("fixture", "start 1 far sleep 600000").await.data();
    assert_eq!(b.wait(&child).await["state"], "CANCELLED");
}

#[tokio::test]
async fn sweeps_take_finished_tasks_and_leave_those_that_wait_even_through_a_restart_of_nats() {
    let mut nats = Nats::start(3, "");
    let home = || Home::with_fixture("").file("skep.toml", "[tasks]\nttl = '200ms'\nsweep = '100ms'");
    let [a, b] = nodes(&nats, [home(), home()]).await;
    let waiting = join_all((0..5).map(async |_| b.call("fixture", "ask").await.string("taskId"))).await;
    for _ in 0..15 {
        let done = join_all((0..4).map(|_| a.start("fixture", "sleep 10"))).await;
        until("it is swept", async || b.task(&done[0]).await.status == 404).await;
    }
    until("only those are left", async || a.get("/a2a/tasks").await["total"] == 5).await;

    (0..3).for_each(|server| nats.kill(server));
    (0..3).for_each(|server| nats.restart(server));
    // When all its servers are killed at once, nats-server 2.10.27 now and then leaves a replica out.
    until("NATS has a quorum", async || nats.has_quorum().await).await;
    for id in &waiting {
        until("it can be read", async || a.task(id).await.status != 503).await;
        assert_eq!(a.answer(id, "Oslo").await.data(), "before You said Oslo");
    }
}
