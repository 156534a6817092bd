//! One key does everything at once that could harm another.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::bus::helpers::{ASYNC, to};
use crate::bus::{Bus, Receiver, request};
use crate::harness::{Client, Home, key_entry, serve_http, until};

/// The caps on what is kept are lowered, so that a test can pass them. All else is as by default.
const CAPS: &str = "tasks = { max_finished = 500, max_size = '16MiB', sweep = '500ms' }\n\
                    topics.max_size = '4MiB'\nlimits.memory = '2GiB'\n";
const SUBSCRIBES: &str = "publish = ['>']\nsubscribe = ['>']";

async fn side_by_side(count: usize, each: impl AsyncFn()) {
    stream::iter(0..count).for_each_concurrent(16, |_| each()).await;
}

async fn make_noise(noisy: &Client, hanging: &str) {
    let question = json!({ "targetAgent": "fixture", "message": format!("ask {}", "x".repeat(15_000_000)) });
    // Before its own memory hogs keep them from starting.
    for _ in 0..9 {
        assert_eq!(noisy.post("/a2a/tasks", question.clone()).await["state"], "INPUT_REQUIRED");
    }
    let large_questions =
        async { while noisy.post("/a2a/tasks?mode=async", question.clone()).await.status != 503 {} };
    let deep_queue = async {
        let batch = json!(vec![request(1, "message/send", to("slow", "sleep 600000")); 500]);
        for _ in 0..10 {
            assert_eq!(noisy.post(ASYNC, batch.clone()).await.status, 200);
        }
    };
    let results = side_by_side(1000, async || drop(noisy.call("echo", &"x".repeat(20_000)).await.data()));
    let events = side_by_side(200, async || assert!(noisy.publish("noise", &"x".repeat(100_000)).await > 0));
    let webhooks = side_by_side(600, async || {
        let id = noisy.call("echo", "hi").await.string("taskId");
        noisy.attempt("notification/config/set", json!({ "taskId": id, "url": hanging })).await;
    });
    // More than the gateway's memory, in tasks that are each smaller than the other key's.
    let memory = side_by_side(140, async || drop(noisy.start("hog", "hold 16 600000").await));
    tokio::join!(large_questions, deep_queue, results, events, webhooks, memory);
}

#[tokio::test]
async fn beside_a_noisy_key_another_loses_nothing_and_is_never_refused() {
    let (receiver, hung) = (Receiver::start().await, Arc::new(AtomicUsize::new(0)));
    let counter = hung.clone();
    let hang = async move || {
        counter.fetch_add(1, SeqCst);
        std::future::pending::<()>().await
    };
    let hanging = serve_http(axum::Router::new().fallback(hang)).await;
    let webhooks = format!("webhooks.allow = ['{hanging}', '{}']\n", receiver.origin);
    let settings =
        [CAPS, &webhooks, &key_entry("noisy", SUBSCRIBES), &key_entry("quiet", SUBSCRIBES)].concat();
    let home = Home::with_fixture("").agent("slow", "fixture").agent("hog", "fixture");
    let server = home.file("skep.toml", settings).serve_in(&[]).await;
    let (noisy, quiet) = (server.bearing("noisy-secret"), server.bearing("quiet-secret"));

    let keyed = quiet.with("Idempotency-Key", "once");
    let unread = keyed.call("fixture", "random").await;
    let large = quiet.start("fixture", "hold 60 600000").await;
    quiet.publish("quiet", "undelivered").await;

    let is_over = AtomicBool::new(false);
    let ordinary_work = async || {
        for agent in ["fixture", "slow", "hog"] {
            assert_eq!(quiet.call(agent, "echo hi").await.data(), "hi");
        }
        let id = quiet.call("fixture", "ask").await.string("taskId");
        assert_eq!(quiet.answer(&id, "Oslo").await.data(), "before You said Oslo");
        quiet.rpc("notification/config/set", json!({ "taskId": id, "url": receiver.origin })).await;
        receiver.up_to(|post| post.json["taskId"] == *id).await;
    };
    let noise = async {
        make_noise(&noisy, &hanging).await;
        is_over.store(true, SeqCst);
    };
    // Few enough that this key stays within its own share of what is kept.
    let meanwhile = async {
        for _ in (0..50).take_while(|_| !is_over.load(SeqCst)) {
            ordinary_work().await;
        }
    };
    tokio::join!(noise, meanwhile);
    until("the webhooks hang", async || hung.load(SeqCst) >= 512).await;
    let kept = async |state: &str| super::count(&noisy, &format!("state={state}")).await;
    until("the caps have bitten", async || kept("completed").await <= 500).await;
    assert!(kept("submitted").await > 3900);
    ordinary_work().await;

    assert_eq!(quiet.task(&large).await["state"], "WORKING");
    assert_eq!(quiet.task(&unread.string("taskId")).await["result"], unread["data"]);
    assert_eq!(keyed.call("fixture", "random").await.json, unread.json);
    assert_eq!(quiet.replay("quiet").await.next().await["data"]["params"]["message"], "undelivered");
}
