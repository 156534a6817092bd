//! A task that waits for input leaves memory, and loses nothing by it.

use super::*;

/// A task at its first question, with nobody watching.
async fn dormant_task(rig: &Rig) -> TaskId {
    *rig.store.is_durable.lock() = true;
    let watch = rig.start("a", "ask").await;
    watch.settled().await.unwrap();
    let id = watch.id();
    let in_memory = Arc::downgrade(watch.task());
    drop(watch);
    pass(60_000).await;
    assert!(in_memory.upgrade().is_none(), "the task is still in memory");
    id
}

#[tokio::test(start_paused = true)]
async fn it_takes_an_answer_and_keeps_its_output() {
    let rig = Rig::new("", &[("a", "")]).await;
    let id = dormant_task(&rig).await;
    let answered = rig.submit(answer_to(id, "Oslo")).await.unwrap();
    assert_eq!(text(&answered.settled().await.unwrap()), "before You said Oslo");
    pass(1).await;
    assert_eq!(rig.gateway.tasks.count(), 0);
}

#[tokio::test(start_paused = true)]
async fn it_can_be_cancelled() {
    let rig = Rig::new("", &[("a", "")]).await;
    let id = dormant_task(&rig).await;
    rig.cancel(id).await.unwrap();
    assert_eq!(rig.store.writes_of(id).last(), Some(&State::Cancelled));
}

#[tokio::test(start_paused = true)]
async fn its_wait_ends_on_time_however_often_it_is_woken() {
    let rig = Rig::new("tasks.input_wait = '1h'", &[("a", "")]).await;
    let id = dormant_task(&rig).await;
    for _ in 0..5 {
        pass(700_000).await;
        let watch = rig.gateway.watch(&Caller::anonymous_admin(), id).await.unwrap();
        assert_eq!(state(&watch), State::InputRequired);
    }
    pass(41_000).await;
    assert_eq!(rig.store.writes_of(id).last(), Some(&State::Failed));
}

#[tokio::test(start_paused = true)]
async fn it_still_counts_against_the_queue() {
    let rig = Rig::new("", &[("a", "limits.queued = 2")]).await;
    for _ in 0..3 {
        dormant_task(&rig).await;
    }
    assert!(matches!(rig.submit(task_for("a", "ask")).await, Err(Error::Busy(_))));
}

#[tokio::test(start_paused = true)]
async fn its_idempotency_key_still_finds_it() {
    let rig = Rig::new("", &[("a", "")]).await;
    *rig.store.is_durable.lock() = true;
    let keyed = || Submission { idempotency_key: Some("k".into()), ..task_for("a", "ask") };
    let id = rig.submit(keyed()).await.unwrap().id();
    pass(60_000).await;
    assert_eq!(rig.submit(keyed()).await.unwrap().id(), id);
}

#[tokio::test(start_paused = true)]
async fn all_its_turns_count_against_one_limit_on_output() {
    let rig = Rig::new("", &[("a", "limits.output = '50B'")]).await;
    let id = dormant_task(&rig).await;
    // The first turn sent 18 bytes, and each later question has 11.
    for expected in [None, None, Some(ErrorCode::OutputLimit)] {
        let record = rig.submit(answer_to(id, "again")).await.unwrap().settled().await.unwrap();
        assert_eq!(code(&record), expected);
        pass(60_000).await;
    }
}
