//! An event makes one task, whatever happens to the gateway, and a busy sink loses nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use parking_lot::Mutex;

use super::count;
use crate::bus::{Bus, Receiver};
use crate::harness::{Home, Nats, Server, serve_http, until};

/// A topic that is stuck holds the subscriber's place back, while others are done or queued.
async fn one_task_for_each_event(store: &str) {
    let settings = "tasks.grace = '10ms'\ntopics.backoff = '5m'";
    let home = Home::with_fixture("subscribe = ['jobs.*']").file("skep.toml", settings);
    let serve = async || home.serve_with(&["--store", store]).await;
    let mut server = serve().await;
    server.publish("jobs.stuck", "fail always").await;
    for _ in 0..50 {
        server.publish("jobs.quick", "increment n").await;
    }
    until("those are done", async || count(&server, "state=completed").await == 50).await;
    home.file("agents/fixture.toml", "subscribe = ['jobs.*']\nlimits.concurrency = 1");
    server.logs("reloaded fixture").await;
    server.publish("jobs.slow", "sleep 600000").await;
    until("it runs", async || count(&server, "state=working").await == 1).await;
    for topic in 0..20 {
        server.publish(&format!("jobs.{topic}"), "increment n").await;
    }
    until("they queue", async || count(&server, "").await == 72).await;

    server.stop().await;
    server = serve().await;
    server.get("/a2a/health").await;
    server.kill().await;
    home.file("agents/fixture.toml", "subscribe = ['jobs.*']");
    let server = serve().await;
    server.publish("jobs.quick", "echo last").await;
    until("all are done", async || count(&server, "state=completed").await >= 71).await;
    assert_eq!([count(&server, "").await, count(&server, "state=working").await], [73, 1]);
    assert_eq!(server.call("fixture", "increment n").await.data(), "71");
}

#[tokio::test]
async fn an_event_makes_one_task_across_a_stop_and_a_crash() {
    one_task_for_each_event("sqlite").await;
}

#[tokio::test]
async fn an_event_makes_one_task_across_a_stop_and_a_crash_on_nats() {
    one_task_for_each_event(&Nats::start(1, "").url()).await;
}

#[tokio::test]
async fn a_sink_is_not_sent_again_what_it_took_behind_a_stuck_topic() {
    let receiver = Receiver::start().await;
    receiver.answer(|post| if post.message() == "stuck" { 503 } else { 200 });
    let mut server = Home::new().file("skep.toml", receiver.sink("s", "t.*")).serve().await;
    server.publish("t.a", "stuck").await;
    for message in ["taken"; 30].into_iter().chain(["after", "last"]) {
        server.publish("t.b", message).await;
    }
    receiver.up_to(|post| post.message() == "last").await;
    server.stop().await;

    receiver.answer(|_| 200);
    let server = server.home.serve().await;
    server.publish("t.b", "new").await;
    receiver.up_to(|post| post.message() == "stuck" && post.status == 200).await;
    let posts = receiver.up_to(|post| post.message() == "new").await;
    assert_eq!(posts.iter().filter(|post| post.message() == "taken").count(), 30);
}

#[tokio::test]
async fn a_sink_that_is_down_or_busy_uses_no_tries() {
    let receiver = Receiver::start().await;
    let mut statuses = [503, 429, 502, 504].repeat(3).into_iter();
    receiver.answer(move |_| statuses.next().unwrap_or(200));
    let settings = format!("topics = {{ tries = 2, backoff = '1ms' }}\n{}", receiver.sink("s", "t"));
    let server = Home::new().file("skep.toml", settings).serve().await;
    for message in ["first", "second"] {
        server.publish("t", message).await;
    }
    assert_eq!(receiver.up_to(|post| post.status == 200).await.pop().unwrap().message(), "first");
}

#[tokio::test]
async fn a_sink_is_left_alone_for_as_long_as_it_asks() {
    let times = Arc::new(Mutex::new(Vec::new()));
    let seen = times.clone();
    let busy = async move || {
        seen.lock().push(Instant::now());
        (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "2")])
    };
    let origin = serve_http(axum::Router::new().fallback(busy)).await;
    let settings =
        format!("topics.backoff = '1ms'\nsinks = [{{ name = 's', topic = 't.*', url = '{origin}' }}]");
    let server = Home::new().file("skep.toml", settings).serve().await;
    server.publish("t.a", "first").await;
    server.logs("sink:s is away").await;
    server.publish("t.b", "on another topic").await;
    until("it is tried again", async || times.lock().len() > 1).await;
    let times = times.lock();
    assert!(times[1] - times[0] >= Duration::from_secs(2));
}

#[tokio::test]
async fn slow_events_of_one_publisher_hold_up_no_other() {
    let keys = ["slow", "quick"].map(|name| crate::harness::key_entry(name, "publish = ['t.*']")).concat();
    let server = Home::with_fixture("subscribe = ['t.*']").file("skep.toml", keys).serve().await;
    server.bearing("slow-secret").call("fixture", "echo it has loaded").await.data();
    for topic in 0..100 {
        server.bearing("slow-secret").publish(&format!("t.{topic}"), "sleep 600000").await;
    }
    server.bearing("quick-secret").publish("t.quick", "log the quick one ran").await;
    server.logs("the quick one ran").await;
}

#[tokio::test]
async fn a_reader_from_a_log_that_has_started_over_is_told_of_the_gap() {
    let servers = [Nats::start(1, ""), Nats::start(1, "")];
    for stores in
        [["memory"; 2].map(String::from), ["sqlite"; 2].map(String::from), servers.each_ref().map(Nats::url)]
    {
        let serve = async |store: &str| -> Server { Home::new().serve_with(&["--store", store]).await };
        let place = serve(&stores[0]).await.publish("t", "old").await;
        let server = serve(&stores[1]).await;
        for message in ["first", "second", "third"] {
            server.publish("t", message).await;
        }
        let mut resumed = server.with("Last-Event-ID", &place.to_string()).listen("t").await;
        assert_eq!(resumed.frame().await.unwrap().name.as_deref(), Some("gap"), "{stores:?}");
        assert_eq!(resumed.next().await["data"]["params"]["message"], "first");
    }
}

#[tokio::test]
async fn a_reader_from_after_a_backup_is_told_of_the_gap_once_that_is_restored() {
    let mut server = Home::new().serve().await;
    server.publish("t", "backed up").await;
    let (database, backup) = (server.home.path(".skep/skep.db"), server.home.path("backup.db"));
    rusqlite::Connection::open(&database).unwrap().execute("VACUUM INTO ?", [backup.to_str()]).unwrap();
    let place = server.publish("t", "lost").await;
    server.stop().await;
    std::fs::rename(backup, database).unwrap();

    let server = server.home.serve().await;
    let mut early = server.with("Last-Event-ID", &place.to_string()).listen("t").await;
    assert_eq!(early.frame().await.unwrap().name.as_deref(), Some("gap"));
    for message in ["first", "second"] {
        server.publish("t", message).await;
    }
    let mut late = server.with("Last-Event-ID", &place.to_string()).listen("t").await;
    assert_eq!(late.frame().await.unwrap().name.as_deref(), Some("gap"));
    for reader in [&mut early, &mut late] {
        assert_eq!(reader.next().await["data"]["params"]["message"], "first");
    }
}
