//! Sending dead letters again.

use serde_json::json;

use super::helpers::*;
use crate::harness::{Home, Server, assert_contains, until};

async fn until_listed(server: &Server, count: usize) {
    until("they are dead letters", async || {
        server.get("/a2a/dead-letters").await["deadLetters"][0]["count"] == count
    })
    .await;
}

#[tokio::test]
async fn a_sink_alone_gets_its_dead_letters_again_in_order_as_they_were_and_once() {
    let (pager, other) = (Receiver::start().await, Receiver::start().await);
    pager.answer(|_| 500);
    let settings =
        format!("topics.tries = 1\n{}{}", pager.sink("pager", "alerts.>"), other.sink("other", "alerts.>"));
    let server = Home::new().file("skep.toml", settings).serve().await;
    for message in ["a", "b", "c"] {
        server.publish("alerts.fire", message).await;
    }
    until_listed(&server, 3).await;
    let first_tries = pager.posts();

    pager.answer(|post| if post.message() == "b" { 500 } else { 200 });
    let redeliver = ["redeliver", "pager", "--url", &server.address];
    assert_contains(server.home.run(&redeliver).await.output(), "pager gets 3 dead letters again");
    until("all have come again", async || pager.posts().len() == 6).await;
    for (first, again) in first_tries.iter().zip(&pager.posts()[3..]) {
        assert_eq!(again.json, first.json);
        assert!(again.json["time"].is_string());
    }
    until_listed(&server, 1).await;

    pager.answer(|_| 200);
    let path = "/a2a/dead-letters/pager/redeliver";
    let (one, two) = tokio::join!(server.post_bytes(path, ""), server.post_bytes(path, ""));
    assert_eq!(one["redelivered"].as_u64().unwrap() + two["redelivered"].as_u64().unwrap(), 1);
    server.publish("alerts.fire", "last").await;
    assert_eq!(other.up_to(|post| post.message() == "last").await.len(), 4);
    let server = server.crash_and_restart().await;
    assert_eq!(server.get("/a2a/dead-letters").await["deadLetters"], json!([]));
    assert_eq!(server.post_bytes(path, "").await["redelivered"], 0);
}

#[tokio::test]
async fn a_mended_agent_gets_those_of_the_topics_that_it_still_has() {
    let home = Home::with_fixture("subscribe = ['jobs.*']").file("skep.toml", "topics.tries = 1");
    let server = home.serve_in(&[]).await;
    server.publish("jobs.kept", "fail kept").await;
    server.publish("jobs.withdrawn", "fail withdrawn").await;
    until_listed(&server, 2).await;
    home.file("agents/fixture.toml", "subscribe = ['jobs.kept']");
    server.deploy("fixture", crate::versions::marked_echo(1)).await;
    until_listed(&server, 1).await;

    assert_eq!(server.post_bytes("/a2a/dead-letters/fixture/redeliver", "").await["redelivered"], 1);
    until("it has run", async || server.get("/a2a/tasks?state=completed").await["total"] == 1).await;
    let task = task_id(&server.get("/a2a/tasks?state=completed").await["tasks"][0]);
    assert_eq!(server.task(&task).await.result(), "fail kept");
    server.post_bytes("/a2a/dead-letters/nobody/redeliver", "").await.assert_refused(404, "no subscriber");
}
