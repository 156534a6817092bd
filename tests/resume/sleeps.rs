//! `task.sleep`.

use super::{World, home};
use crate::harness::{Server, assert_contains, until};

const WEEK_MILLIS: u64 = 7 * 86_400_000;

async fn falls_asleep(server: &Server, id: &str) -> u64 {
    until("it sleeps", async || server.task(id).await["sleepsUntil"].is_u64()).await;
    let task = server.task(id).await;
    assert_eq!(task["state"], "WORKING");
    task["sleepsUntil"].as_u64().unwrap()
}

#[tokio::test]
async fn a_sleep_does_not_count_towards_the_deadline() {
    let world = World::start().await;
    let server = home(&world, "limits.deadline = '2s'").serve().await;
    let id = server.start("fixture", "each chat one; pause 2500; chat two").await;
    let end = falls_asleep(&server, &id).await;
    assert_eq!(server.wait(&id).await.result(), "#0|woke|#1");
    assert!(server.task(&id).await["updatedAt"].as_u64().unwrap() >= end);
}

#[tokio::test]
async fn a_weeks_sleep_holds_no_slot_and_survives_a_crash() {
    let world = World::start().await;
    let server = home(&world, "limits.concurrency = 1").serve().await;
    let id = server.start("fixture", &format!("pause {WEEK_MILLIS}")).await;
    let end = falls_asleep(&server, &id).await;
    assert_eq!(server.call("fixture", "echo hi").await.data(), "hi");
    let server = server.crash_and_restart().await;
    assert_eq!(falls_asleep(&server, &id).await, end);
    server.cancel(&id).await;
    server.reaches(&id, "CANCELLED").await;
}

#[tokio::test]
async fn a_sleep_that_began_before_a_crash_ends_after_it() {
    let world = World::start().await;
    let server = home(&world, "").serve().await;
    let id = server.start("fixture", "each increment n; pause 1500; increment n").await;
    falls_asleep(&server, &id).await;
    assert_eq!(server.crash_and_restart().await.wait(&id).await.result(), "1|woke|2");
}

#[tokio::test]
async fn a_sleep_has_a_limit() {
    let world = World::start().await;
    let server = home(&world, "").serve().await;
    assert_contains(
        &server.call("fixture", &format!("pause {}", 5 * WEEK_MILLIS)).await.data(),
        "`limits.sleep`",
    );
}

#[tokio::test]
async fn a_loop_of_short_sleeps_is_not_replayed_for_each() {
    let world = World::start().await;
    let server = home(&world, "").serve().await;
    let ended = server.call("fixture", &format!("each {}", ["increment n; pause 0"; 50].join("; "))).await;
    assert!(ended.data().ends_with("|50|woke"));
    let timeline = server.details(&ended.string("taskId")).await["timeline"].to_string();
    assert_eq!(timeline.matches("paused").count(), 1, "{timeline}");
}
