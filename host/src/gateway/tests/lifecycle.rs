use super::*;

#[tokio::test(start_paused = true)]
async fn a_quick_sync_task_is_one_write() {
    let rig = Rig::new("", &[("a", "")]).await;
    let record = rig.call("a", "echo hi").await;
    assert_eq!(
        (text(&record), rig.store.writes_of(record.summary.id)),
        ("hi".into(), vec![State::Completed])
    );
}

#[tokio::test(start_paused = true)]
async fn an_id_and_an_outcome_are_told_only_once_stored() {
    let rig = Rig::new("", &[("a", "")]).await;
    *rig.store.delay.lock() = Duration::from_secs(1);
    let watch = rig.start("a", "echo hi").await;
    assert_eq!(rig.store.writes_of(watch.id()), [State::Working]);
    pass(500).await;
    assert_eq!(state(&watch), State::Working, "the guest has answered, but its result is not stored");
    watch.settled().await.unwrap();
    assert_eq!(rig.store.writes_of(watch.id()), [State::Working, State::Completed]);
}

#[tokio::test(start_paused = true)]
async fn a_task_outlives_its_watcher() {
    let rig = Rig::new("", &[("a", "")]).await;
    let id = rig.submit(task_for("a", "sleep 5000")).await.unwrap().id();
    pass(6000).await;
    assert_eq!(rig.store.writes_of(id), [State::Working, State::Completed]);
}

#[tokio::test(start_paused = true)]
async fn cancel_after_completion_changes_nothing() {
    let rig = Rig::new("", &[("a", "")]).await;
    let id = rig.call("a", "echo hi").await.summary.id;
    assert!(matches!(rig.cancel(id).await, Err(Error::AlreadyEnded)));
    assert_eq!(rig.store.writes_of(id), [State::Completed]);
}

#[tokio::test(start_paused = true)]
async fn the_deadline_counts_from_the_start_of_each_turn() {
    let rig = Rig::new("", &[("a", "[limits]\ndeadline = '10m'\nconcurrency = 1")]).await;
    let mut watches = Vec::new();
    for message in ["sleep 599000", "sleep 599000", "sleep 601000"] {
        watches.push(rig.start("a", message).await);
    }
    for (watch, expected) in watches.iter().zip([None, None, Some(ErrorCode::Deadline)]) {
        assert_eq!(code(&watch.settled().await.unwrap()), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_question_waits_for_input_wait_and_holds_no_slot() {
    let rig = Rig::new("[tasks]\ninput_wait = '1h'", &[("a", "[limits]\nconcurrency = 1")]).await;
    let asking = rig.start("a", "ask").await;
    assert_eq!(text(&rig.call("a", "echo free").await), "free");
    pass(3_590_000).await;
    assert_eq!(state(&asking), State::InputRequired);
    pass(20_000).await;
    assert_eq!(code(&asking.current()), Some(ErrorCode::Deadline));
}

#[tokio::test(start_paused = true)]
async fn of_two_answers_at_once_one_is_taken() {
    let rig = Rig::new("", &[("a", "")]).await;
    let id = rig.call("a", "ask").await.summary.id;
    *rig.store.delay.lock() = Duration::from_millis(5);
    let (first, second) =
        tokio::join!(biased; rig.submit(answer_to(id, "Oslo")), rig.submit(answer_to(id, "Lima")));
    assert!(matches!(second, Err(Error::NotWaiting(_))));
    assert_eq!(text(&first.unwrap().settled().await.unwrap()), "before You said Oslo");
}

#[tokio::test(start_paused = true)]
async fn a_repeated_answer_does_not_answer_the_next_question() {
    let rig = Rig::new("", &[("a", "")]).await;
    let id = rig.call("a", "ask").await.summary.id;
    let keyed = |text| Submission { idempotency_key: Some("k".into()), ..answer_to(id, text) };
    for _ in 0..2 {
        let record = rig.submit(keyed("again")).await.unwrap().settled().await.unwrap();
        assert_eq!((record.summary.state, record.work.messages.len()), (State::InputRequired, 4));
    }
    assert!(matches!(rig.submit(keyed("Oslo")).await, Err(Error::KeyReused)));
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_comes_late_or_reads_late_misses_nothing() {
    let rig = Rig::new("", &[("a", "")]).await;
    let slow = rig.start("a", "stream 1000 1").await;
    pass(300).await;
    let late = rig.gateway.watch(&Caller::anonymous_admin(), slow.id()).await.unwrap();
    slow.settled().await.unwrap();
    assert!(joined_text(&late.opening_output().parts).starts_with("0 1 2 "));
    let expected: String = (0..1000).map(|n| format!("{n} ")).collect();
    for mut watch in [slow, late] {
        let mut seen = joined_text(&watch.opening_output().parts).into_owned();
        while let Some(update) = watch.next().await {
            if let Update::Chunk(text) = update {
                seen += &text;
            }
        }
        assert_eq!(seen, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_lets_tasks_finish_within_the_grace_and_interrupts_the_rest() {
    let rig = Rig::new("[tasks]\ngrace = '10s'", &[("a", "")]).await;
    let short = rig.start("a", "sleep 9000").await;
    let long = rig.start("a", "sleep 11000").await;
    rig.gateway.drain().await;
    assert!(matches!(rig.submit(task_for("a", "echo")).await, Err(Error::Stopping)));
    rig.gateway.halt().await;
    assert_eq!((state(&short), code(&long.current())), (State::Completed, Some(ErrorCode::Interrupted)));
}
