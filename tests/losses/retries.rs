//! Repeated requests, lost replies and routes.

use serde_json::{Value, json};

use crate::bus::helpers::{RPC, notification};
use crate::bus::{Bus, Post, Receiver};
use crate::harness::Home;

fn message(text: &str) -> Value {
    json!({ "messageId": "m", "role": "ROLE_USER", "parts": [{ "text": text }] })
}

#[tokio::test]
async fn a_repeated_a2a_send_has_one_webhook_which_is_sent_the_end_once() {
    let receiver = Receiver::start().await;
    let allowed = format!("webhooks.allow = ['{}']", receiver.origin);
    let server = Home::with_fixture("").file("skep.toml", allowed).serve().await;
    let send = async |key: &str| {
        let hook = json!({ "taskPushNotificationConfig": { "url": format!("{}/{key}", receiver.origin) } });
        let client = server.with("A2A-Version", "1.0").with("Idempotency-Key", key);
        let body = json!({ "message": message("hi"), "configuration": hook });
        client.post("/agents/echo/message:send", body).await["task"]["id"].as_str().unwrap().to_owned()
    };
    // A task that is still working when its webhook is set has that state posted too.
    let is_end_of = |key: &str, post: &Post| {
        post.path == format!("/{key}") && post.json["task"]["status"]["state"] == "TASK_STATE_COMPLETED"
    };
    let id = send("repeated").await;
    let posted = receiver.up_to(|post| is_end_of("repeated", post)).await.len();
    for _ in 0..20 {
        assert_eq!(send("repeated").await, id);
    }
    let configs = server.rpc("notification/config/list", json!({ "taskId": id })).await;
    assert_eq!(configs["configs"].as_array().unwrap().len(), 1);
    send("last").await;
    let posts = receiver.up_to(|post| is_end_of("last", post)).await;
    assert_eq!(posts.iter().filter(|post| post.path == "/repeated").count(), posted);
}

#[tokio::test]
async fn list_tasks_gives_all_that_went_through_a_split_route() {
    let route = "routes = [{ match.targetagent = 'echo', to = { one = 50, other = 50 } }]";
    let home = Home::with_fixture("").agent("one", "echo").agent("other", "echo");
    let client = home.file("skep.toml", route).serve().await;
    let a2a = client.with("A2A-Version", "1.0");
    for _ in 0..20 {
        assert_eq!(
            a2a.post("/agents/echo/message:send", json!({ "message": message("hi") })).await.status,
            200
        );
    }
    let page = a2a.get("/agents/echo/tasks").await;
    assert_eq!((page["totalSize"].as_u64(), page["tasks"].as_array().unwrap().len()), (Some(20), 20));
}

#[tokio::test]
async fn a_poll_whose_reply_is_lost_costs_the_task_nothing() {
    let server = Home::new().file("skep.toml", "cards.ttl = '2s'").serve().await;
    server.register("w").await;
    let id = server.start("w", "hi").await;
    let poll = async || server.get("/a2a/inbox/w?ack=true&timeout=60000").await.json;
    let acknowledge = async |job: &Value| {
        server.post(RPC, notification("task/progress", json!({ "id": job["id"] }))).await.status
    };
    let (lost, job) = (poll().await, poll().await);
    assert_eq!((acknowledge(&lost).await, acknowledge(&job).await), (409, 202));
    server.finish(&job, json!("done")).await;
    assert_eq!(server.wait(&id).await["result"], "done");
}
