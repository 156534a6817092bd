use super::*;

async fn is_refused(rig: &Rig, agent: &str, text: &str) -> bool {
    matches!(rig.submit(task_for(agent, text)).await, Err(Error::Busy(_)))
}

fn working(watches: &[Watch]) -> usize {
    watches.iter().filter(|watch| state(watch) == State::Working).count()
}

async fn start_many(rig: &Rig, agent: &str, text: &str, count: usize) -> Vec<Watch> {
    let mut watches = Vec::new();
    for _ in 0..count {
        watches.push(rig.start(agent, text).await);
    }
    pass(1).await;
    watches
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_refuses_its_own_agent_only_and_then_heals() {
    let rig = Rig::new("", &[("a", "[limits]\nconcurrency = 1\nqueued = 2"), ("b", "")]).await;
    let watches = start_many(&rig, "a", "sleep 1000", 3).await;
    assert_eq!(working(&watches), 1);
    assert!(is_refused(&rig, "a", "echo").await);
    assert!(!is_refused(&rig, "b", "echo").await);
    rig.cancel(watches[2].id()).await.unwrap();
    assert_eq!(text(&rig.call("a", "echo room").await), "room");
}

#[tokio::test(start_paused = true)]
async fn the_common_queue_is_bounded_in_tasks_and_in_bytes() {
    let agents = [("a", "[limits]\nconcurrency = 1"), ("b", "")];
    let rig = Rig::new("[limits]\nqueued = 2\nqueued_size = '10KiB'", &agents).await;
    start_many(&rig, "a", "sleep 1000", 2).await;
    assert!(is_refused(&rig, "a", &"x".repeat(10 << 10)).await);
    assert!(!is_refused(&rig, "a", "echo").await);
    assert!(is_refused(&rig, "a", "echo").await);
    assert!(!is_refused(&rig, "b", "echo").await, "it needs no place in the queue");
}

#[tokio::test(start_paused = true)]
async fn tasks_that_wait_for_input_are_bounded_too() {
    let rig = Rig::new("", &[("a", "[limits]\nqueued = 2")]).await;
    for _ in 0..3 {
        rig.call("a", "ask").await;
    }
    assert!(is_refused(&rig, "a", "ask").await);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_waits_too_long_ends_as_deadline() {
    let rig = Rig::new("", &[("a", "[limits]\nconcurrency = 1\nqueue_wait = '1m'")]).await;
    let watches = start_many(&rig, "a", "sleep 61000", 2).await;
    assert_eq!(code(&watches[1].settled().await.unwrap()), Some(ErrorCode::Deadline));
    assert_eq!(state(&watches[0]), State::Working);
}

#[tokio::test(start_paused = true)]
async fn free_slots_go_to_the_agent_that_has_fewest() {
    let rig = Rig::new("[limits]\nrunning = 4", &[("a", ""), ("b", "")]).await;
    let flood = start_many(&rig, "a", "sleep 1000", 40).await;
    let latecomers = start_many(&rig, "b", "sleep 1000", 10).await;
    pass(1100).await;
    assert_eq!((working(&flood), working(&latecomers)), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn one_agent_cannot_take_the_last_slot() {
    let rig = Rig::new("[limits]\nrunning = 64", &[("a", ""), ("b", "")]).await;
    let flood = start_many(&rig, "a", "sleep 60000", 70).await;
    assert_eq!(text(&rig.call("b", "echo in").await), "in");
    assert_eq!(working(&flood), 63);
}

#[tokio::test(start_paused = true)]
async fn at_the_memory_limit_new_tasks_wait_and_none_fails() {
    let rig = Rig::new("[limits]\nmemory = '8MiB'", &[("a", "")]).await;
    let watches = start_many(&rig, "a", "sleep 1000", 30).await;
    assert!((1..30).contains(&working(&watches)));
    for watch in &watches {
        assert_eq!(text(&watch.settled().await.unwrap()), "slept");
    }
}

#[tokio::test(start_paused = true)]
async fn past_the_memory_limit_the_largest_task_fails() {
    let rig = Rig::new("[limits]\nmemory = '32MiB'", &[("a", ""), ("b", "")]).await;
    let large = start_many(&rig, "a", "hold 20 60000", 1).await;
    assert_eq!(text(&rig.call("b", "hold 12 10").await), "held");
    assert_eq!(code(&large[0].current()), Some(ErrorCode::MemoryLimit));
}

#[tokio::test(start_paused = true)]
async fn queued_tasks_run_on_the_new_version_with_its_concurrency() {
    let rig = Rig::new("", &[("a", "[limits]\nconcurrency = 1")]).await;
    let running = rig.start("a", "sleep 60000").await;
    let queued = rig.start("a", "version").await;
    rig.directory.install(testing::fixture("a", "[config]\nversion = 'new'").await);
    assert_eq!((text(&queued.settled().await.unwrap()), state(&running)), ("new".into(), State::Working));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_outwaits_a_compile_is_told_to_try_again() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("slow.wasm"), "").unwrap();
    let rig =
        Rig::in_folder(folder.path(), "[[routes]]\nmatch.targetagent = 'alias'\nto = 'slow'", &[]).await;
    for target in ["slow", "alias"] {
        let error = rig.submit(task_for(target, "hi")).await.err().unwrap();
        assert_eq!(error.to_string(), "the agent slow is still compiling; try again later");
    }
    assert!(matches!(rig.submit(task_for("absent", "hi")).await, Err(Error::UnknownAgent(_))));
}
