//! Remote agents' inboxes.

use super::*;
use crate::model::{Outcome, Report};
use crate::wire::worker::Answer;

async fn rig(settings: &str) -> Rig {
    let rig = Rig::new("", &[]).await;
    let settings = crate::config::AgentSettings::parse(Path::new("w.toml"), settings).unwrap();
    rig.directory.set_remote_settings("w", settings);
    rig.gateway.register(&Caller::anonymous_admin(), testing::registration("w")).await.unwrap();
    rig
}

async fn take(rig: &Rig, seconds: u64) -> Option<String> {
    poll(rig, seconds, false).await
}

async fn poll(rig: &Rig, seconds: u64, acks: bool) -> Option<String> {
    let poll = Poll { wait: Duration::from_secs(seconds), acks, permit: None };
    rig.gateway.take_task(&Caller::anonymous_admin(), "w", poll).await.unwrap().map(|taken| taken.id)
}

async fn chunk(rig: &Rig, id: &str, text: &str) -> Result<()> {
    rig.gateway.progress(&Caller::anonymous_admin(), id, vec![Report::Chunk(Part::text(text))]).await
}

async fn finish(rig: &Rig, id: &str) -> Result<()> {
    let answer = Answer { outcome: Ok(Outcome::Completed(vec![Part::text("!")])), artifacts: Vec::new() };
    rig.gateway.complete(&Caller::anonymous_admin(), id, answer).await
}

#[tokio::test(start_paused = true)]
async fn a_silent_worker_interrupts_its_task_and_progress_puts_that_off() {
    let rig = rig("").await;
    let watch = rig.start("w", "").await;
    let id = take(&rig, 0).await.unwrap();
    pass(59_000).await;
    chunk(&rig, &id, "a").await.unwrap();
    pass(59_000).await;
    assert_eq!(state(&watch), State::Working);
    pass(2000).await;
    assert_eq!(code(&watch.current()), Some(ErrorCode::Interrupted));
    assert!(matches!(finish(&rig, &id).await, Err(Error::TooLate)));
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_task_is_offered_again_without_what_the_first_worker_sent() {
    let rig = rig("idempotent = true").await;
    let mut watch = rig.start("w", "").await;
    let first = take(&rig, 0).await.unwrap();
    chunk(&rig, &first, "lost").await.unwrap();
    let second = take(&rig, 100).await.unwrap();
    assert!(first != second && matches!(chunk(&rig, &first, "late").await, Err(Error::TooLate)));
    chunk(&rig, &second, "kept").await.unwrap();
    finish(&rig, &second).await.unwrap();
    assert_eq!(text(&watch.current()), "kept!");
    assert!(matches!(watch.next().await, Some(Update::Restarted(_))));
}

#[tokio::test(start_paused = true)]
async fn tasks_wait_for_a_worker_within_concurrency_and_queue_wait() {
    let rig = rig("[limits]\nconcurrency = 1\nqueue_wait = '20s'").await;
    let watches = [rig.start("w", "").await, rig.start("w", "").await, rig.start("w", "").await];
    let first = take(&rig, 0).await.unwrap();
    assert_eq!(take(&rig, 5).await, None);
    finish(&rig, &first).await.unwrap();
    take(&rig, 1).await.unwrap();
    pass(20_000).await;
    assert_eq!(watches.each_ref().map(state), [State::Completed, State::Working, State::Failed]);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_agents_tasks_do_not_go_to_whoever_takes_its_name() {
    let rig = rig("").await;
    let watch = rig.start("w", "").await;
    let card = testing::registration("w");
    rig.gateway.deregister(&Caller::anonymous_admin(), card.identity.clone()).await.unwrap();
    rig.gateway.register(&Caller::anonymous_admin(), card).await.unwrap();
    assert_eq!((take(&rig, 1).await, code(&watch.current())), (None, Some(ErrorCode::Interrupted)));
}

#[tokio::test(start_paused = true)]
async fn a_task_whose_reply_is_lost_goes_to_the_next_poll_and_runs_once() {
    let rig = rig("").await;
    let watch = rig.start("w", "hi").await;
    let mut lost = Vec::new();
    for _ in 0..12 {
        lost.push(poll(&rig, 6, true).await.unwrap());
    }
    let taken = poll(&rig, 6, true).await.unwrap();
    assert!(matches!(chunk(&rig, &lost[11], "late").await, Err(Error::TooLate)));
    chunk(&rig, &taken, "once").await.unwrap();
    assert_eq!(poll(&rig, 30, true).await, None);
    finish(&rig, &taken).await.unwrap();
    assert_eq!(text(&watch.settled().await.unwrap()), "once!");
}
