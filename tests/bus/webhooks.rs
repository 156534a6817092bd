//! `notification/config/*`, and the posts that follow.

use serde_json::{Value, json};

use super::helpers::*;
use crate::harness::{Home, Server, until};

/// A gateway that may post to `receiver`, and the id of a task that waits for input.
async fn gateway(receiver: &Receiver) -> (Server, String) {
    let settings = format!("webhooks.allow = ['{}']\ntopics.backoff = '20ms'", receiver.origin);
    let server = Home::with_fixture("").file("skep.toml", settings).serve().await;
    let id = server.call("fixture", "ask").await.string("taskId");
    (server, id)
}

fn hook(task: &str, receiver: &Receiver, path: &str) -> Value {
    json!({ "taskId": task, "url": format!("{}{path}", receiver.origin) })
}

#[tokio::test]
async fn configs_are_set_replaced_listed_and_deleted() {
    let receiver = Receiver::start().await;
    let (server, task) = gateway(&receiver).await;
    let set = async |params| server.rpc("notification/config/set", params).await;
    let unnamed = set(hook(&task, &receiver, "/dropped")).await;
    set(merged(hook(&task, &receiver, "/replaced"), json!({ "id": "mine" }))).await;
    let named = set(merged(hook(&task, &receiver, "/kept"), json!({ "id": "mine" }))).await;
    assert_has(&named, merged(hook(&task, &receiver, "/kept"), json!({ "id": "mine" })));

    let key = json!({ "taskId": task, "id": unnamed["id"].as_str().unwrap() });
    let list =
        async || server.rpc("notification/config/list", json!({ "taskId": task })).await["configs"].take();
    assert_eq!(server.rpc("notification/config/get", key.clone()).await, unnamed);
    assert_eq!(list().await.as_array().unwrap().len(), 2);
    assert_eq!(server.rpc("notification/config/delete", key.clone()).await, json!({ "ok": true }));
    assert_eq!(list().await, json!([named]));
    assert!(server.attempt("notification/config/get", key).await["error"].is_object());
    assert_error(&server.attempt("notification/config/set", hook("nope", &receiver, "/")).await, -32001, "");

    server.answer(&task, "Oslo").await;
    let posts = receiver.up_to(|post| post.json["state"] == "COMPLETED").await;
    assert!(
        posts.iter().all(|post| post.path == "/kept" || post.json["state"] == "INPUT_REQUIRED"),
        "{posts:?}"
    );
}

#[tokio::test]
async fn changes_of_state_are_posted_with_the_token_until_taken() {
    let receiver = Receiver::start().await;
    let mut failures = [500, 503].into_iter();
    receiver.answer(
        move |post| if post.json["state"] == "COMPLETED" { failures.next().unwrap_or(200) } else { 200 },
    );
    let (server, task) = gateway(&receiver).await;
    server
        .rpc("notification/config/set", merged(hook(&task, &receiver, "/"), json!({ "token": "t0k" })))
        .await;
    server.answer(&task, "again").await;
    let asked_again = server.task(&task).await.json;
    receiver.up_to(|post| post.json == asked_again).await;

    server.answer(&task, "Oslo").await;
    let posts = receiver.up_to(|post| post.json["state"] == "COMPLETED" && post.status == 200).await;
    assert_eq!(posts.last().unwrap().json, server.task(&task).await.json);
    assert_eq!(posts.iter().filter(|post| post.status != 200).count(), 2);
    assert!(posts.iter().all(|post| post.headers["x-a2a-notification-token"] == "t0k"));
}

#[tokio::test]
async fn a_config_and_an_undelivered_post_outlive_crashes() {
    let receiver = Receiver::start().await;
    let (server, task) = gateway(&receiver).await;
    server.rpc("notification/config/set", hook(&task, &receiver, "/")).await;
    let mut server = server.crash_and_restart().await;
    receiver.answer(|post| if post.json["state"] == "COMPLETED" { 503 } else { 200 });
    server.answer(&task, "Oslo").await;
    receiver.up_to(|post| post.status == 503).await;
    server.kill().await;

    receiver.answer(|_| 200);
    let _server = server.home.serve().await;
    receiver.up_to(|post| post.json["result"] == "before You said Oslo" && post.status == 200).await;
}

#[tokio::test]
async fn a_private_address_outside_the_allowed_ones_is_never_reached() {
    let (allowed, private) = (Receiver::start().await, Receiver::start().await);
    let (server, task) = gateway(&allowed).await;
    let set = async |url: &str| {
        server.attempt("notification/config/set", json!({ "taskId": task, "url": url })).await
    };
    assert_error(&set(&private.origin).await, -32602, "allow");
    for url in ["not a url", "file:///hook"] {
        assert_error(&set(url).await, -32602, "");
    }
    // A name may be judged only when it is resolved.
    set(&private.origin.replace("127.0.0.1", "localhost")).await;

    allowed.answer(|_| 307);
    set(&allowed.origin).await;
    server.answer(&task, "Oslo").await;
    until("it has tried again", async || allowed.posts().len() >= 3).await;
    assert!(allowed.posts().iter().all(|post| post.path != "/moved"));
    assert!(private.posts().is_empty());
}
