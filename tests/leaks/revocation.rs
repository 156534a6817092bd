//! Nothing more reaches a key once it is revoked.

use std::fs;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use super::{admin_entry, key, reload};
use crate::bus::helpers::{Socket, Sse, request};
use crate::bus::{Bus, Receiver};
use crate::harness::{Client, Home, Server, assert_contains, key_entry, until};

const ALL_ROUND: &str = "role = 'worker'\nagents = ['fixture', 'pager']\nsubscribe = ['news']";
const ENDLESS: &str = "stream 1000000 20";

/// Opens a stream on each protocol. None ends by itself.
async fn streams(client: &Client) -> Vec<Sse> {
    let id = client.start("fixture", ENDLESS).await;
    let message =
        json!({ "message": { "messageId": "1", "role": "ROLE_USER", "parts": [{ "text": ENDLESS }] } });
    let get = |path: &str| client.request(Method::GET, path);
    let post = |path: &str, body| client.request(Method::POST, path).json(&body);
    let requests = [
        get(&format!("/a2a/tasks/{id}/stream")),
        get(&format!("/agents/fixture/tasks/{id}:subscribe")),
        get("/a2a/events?topic=news"),
        get("/mcp"),
        post("/a2a/tasks?mode=stream", json!({ "targetAgent": "fixture", "message": ENDLESS })),
        post("/a2a/rpc", request(1, "task/subscribe", json!({ "taskId": id }))),
        post("/agents/fixture/message:stream", message.clone()),
        post("/agents/fixture/", request(1, "SendStreamingMessage", message)),
    ];
    join_all(requests.map(Sse::of)).await
}

async fn revocation_ends_everything(typo: &str) {
    let receiver = Receiver::start().await;
    let others = format!("webhooks.allow = ['{}']\n{}", receiver.origin, admin_entry());
    let server = Home::with_fixture("")
        .file("skep.toml", others.clone() + &key_entry("gone", ALL_ROUND))
        .serve()
        .await;
    let (gone, admin) = (key(&server, "gone"), key(&server, "admin"));
    gone.register("pager").await;
    let asking = gone.call("fixture", "ask").await.string("taskId");
    for (client, path) in [(&gone, "revoked"), (&admin, "kept")] {
        let hook = json!({ "taskId": asking, "url": format!("{}/{path}", receiver.origin) });
        client.rpc("notification/config/set", hook).await;
    }
    let mut socket = Socket::of_key(&server, "gone").await;
    socket.call("agent/serve", json!({ "agent": "pager" })).await;
    let (open, sleeping) = (streams(&gone).await, gone.start("fixture", "sleep 600000").await);
    let mut unaffected = admin.follow(&admin.start("fixture", ENDLESS).await).await;

    let revoke = async {
        // The waits beside this have been sent by the time that its own call is answered.
        admin.call("fixture", "sleep 200").await;
        server.home.file("skep.toml", format!("{others}{typo}"));
    };
    let waits = [gone.get("/a2a/inbox/pager?timeout=80000"), gone.get("/a2a/inbox/pager?timeout=80000")];
    let (polls, waited, called, ()) =
        tokio::join!(join_all(waits), gone.wait(&sleeping), gone.call("fixture", "sleep 600000"), revoke);
    assert_eq!([polls[0].status, polls[1].status, waited.status, called.status], [401; 4]);
    join_all(open.into_iter().map(Sse::rest)).await;
    assert_eq!(socket.try_next().await, None);

    let task = admin.start("pager", "later").await;
    assert_eq!(admin.take("pager").await["params"]["taskId"], task);
    admin.answer(&asking, "Oslo").await;
    receiver.up_to(|post| post.path == "/kept" && post.json["state"] == "COMPLETED").await;
    server.logs("a webhook is held back").await;
    assert!(receiver.posts().iter().all(|post| post.path == "/kept"));
    admin.cancel(unaffected.next().await.unwrap()["taskId"].as_str().unwrap()).await;
    assert_eq!(unaffected.rest().await.last().unwrap()["state"], "cancelled");
}

#[tokio::test]
async fn a_revocation_ends_every_open_request_and_webhook() {
    revocation_ends_everything("").await;
}

#[tokio::test]
async fn it_does_so_beside_an_unknown_key_in_another_table() {
    revocation_ends_everything("[limits]\nbdoy = '1MiB'").await;
}

#[tokio::test]
async fn it_does_so_beside_a_line_that_is_not_toml() {
    revocation_ends_everything("[limits\nbody = 1MiB").await;
}

#[tokio::test]
async fn a_key_that_loses_a_permission_loses_what_rested_on_it_and_keeps_the_rest() {
    let settings = |more: &str| admin_entry() + &key_entry("team", more);
    let server = Home::with_fixture("")
        .file("skep.toml", settings(&format!("{ALL_ROUND}\ndeploy = true")))
        .serve()
        .await;
    let (team, admin) = (key(&server, "team"), key(&server, "admin"));
    team.register("pager").await;
    let others = team.follow(&admin.start("fixture", ENDLESS).await).await;
    let (own_task, events) = (team.start("fixture", ENDLESS).await, team.listen("news").await);
    let own = team.follow(&own_task).await;

    let narrowed = settings("role = 'worker'\nagents = ['fixture']");
    let (poll, ()) = tokio::join!(team.get("/a2a/inbox/pager?timeout=80000"), reload(&server, &narrowed));
    poll.assert_refused(403, "may not serve");
    others.rest().await;
    events.rest().await;
    team.cancel(&own_task).await;
    assert_eq!(own.rest().await.last().unwrap()["state"], "cancelled");
}

#[tokio::test]
async fn a_webhook_stays_with_its_own_key_across_a_restart_and_resumes_if_that_comes_back() {
    let receiver = Receiver::start().await;
    let allow = format!("webhooks.allow = ['{}']\n", receiver.origin);
    let original = allow.clone() + &key_entry("ci", "");
    let server = Home::with_fixture("").file("skep.toml", &original).serve().await;
    let id = key(&server, "ci").call("fixture", "ask").await.string("taskId");
    key(&server, "ci").rpc("notification/config/set", json!({ "taskId": id, "url": receiver.origin })).await;

    server.home.file("skep.toml", allow + &key_entry("new", "").replace("'new'", "'ci'"));
    let server = server.crash_and_restart().await;
    assert_eq!(key(&server, "new").answer(&id, "Oslo").await["state"], "COMPLETED");
    server.logs("a webhook is held back").await;
    assert!(receiver.posts().is_empty());
    reload(&server, &original).await;
    receiver.up_to(|post| post.json["state"] == "COMPLETED").await;
}

async fn unapplied(server: &Server, who: &str) -> serde_json::Value {
    key(server, who).get("/a2a/health").await["unapplied"].clone()
}

#[tokio::test]
async fn health_shows_each_file_that_was_not_applied_until_it_is() {
    let good = admin_entry() + &key_entry("caller", "");
    let server = Home::with_fixture("").file("skep.toml", &good).serve().await;
    for (file, text, why) in [
        ("skep.toml", good.clone() + "[limts]", "unknown key `limts`"),
        ("skep.toml", good.clone() + "[limits]\nbody = '1MiB'", "`limits` take a restart"),
        (
            "skep.toml",
            good.clone() + "[auth.jwt]\nissuer = 'i'\naudience = 'a'\njwks_file = 'gone'",
            "can't read it",
        ),
        ("agents/fixture.toml", "[limts]".into(), "unknown key `limts`"),
        ("agents/remote.toml", "[limts]".into(), "unknown key `limts`"),
    ] {
        let before = fs::read(server.home.path(file)).unwrap_or_default();
        server.home.file(file, text);
        until("health shows it", async || unapplied(&server, "admin").await.is_array()).await;
        let shown = unapplied(&server, "admin").await[0].take();
        assert!(file.ends_with(shown["file"].as_str().unwrap()), "{shown}");
        assert_contains(shown["error"].as_str().unwrap(), why);
        assert!(!unapplied(&server, "caller").await.to_string().contains(why));
        assert_eq!(server.get("/a2a/health").await.json, json!({ "status": "UP" }));

        server.home.file(file, [&before[..], b"\n"].concat());
        until("health is clear", async || unapplied(&server, "admin").await.is_null()).await;
    }
}

#[tokio::test]
async fn a_grant_is_withdrawn_even_if_its_file_has_a_typo() {
    let server = Home::with_fixture("allow.agents = ['echo']").serve().await;
    assert_eq!(server.call("fixture", "peers").await.data(), "echo");
    server.home.file("agents/fixture.toml", "[limits]\nmemory = 1MiB");
    until("the grant is gone", async || server.call("fixture", "peers").await.data().is_empty()).await;
}
