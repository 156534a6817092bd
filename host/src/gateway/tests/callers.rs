//! No caller spoils another's work.

use super::*;

fn key(name: &str) -> Caller {
    Caller { id: format!("key:{name}").into(), ..Caller::anonymous_admin() }
}

impl Rig {
    async fn start_as(&self, name: &str, agent: &str, text: &str) -> Result<Watch> {
        self.gateway.submit(&key(name), Submission { returns_id_early: true, ..task_for(agent, text) }).await
    }

    /// Sends `count` tasks as the noisy key, and gives those that were accepted.
    async fn flood(&self, agent: &str, text: &str, count: usize) -> Vec<Watch> {
        let mut watches = Vec::new();
        for _ in 0..count {
            watches.extend(self.start_as("noisy", agent, text).await);
        }
        pass(1).await;
        watches
    }

    /// The milliseconds that the quiet key's task takes. It must complete.
    async fn quiet_call(&self, agent: &str, command: &str) -> u128 {
        let began = tokio::time::Instant::now();
        let record = self.start_as("quiet", agent, command).await.unwrap().settled().await.unwrap();
        assert_eq!(record.summary.state, State::Completed, "{:?}", record.summary.failure);
        began.elapsed().as_millis()
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_fills_a_queue_is_refused_alone() {
    let long = format!("sleep 1000 {}", "x".repeat(2000));
    for (settings, own) in [
        ("", "limits = { concurrency = 1, queued = 5 }"),
        ("", "limits = { concurrency = 1, queued_size = '20KiB' }"),
        ("limits.queued = 5", "limits.concurrency = 1"),
        ("limits.queued_size = '20KiB'", "limits.concurrency = 1"),
    ] {
        let rig = Rig::new(settings, &[("a", own)]).await;
        assert!(rig.flood("a", &long, 50).await.len() < 10, "{settings}{own}");
        assert!(rig.quiet_call("a", "echo").await <= 2100, "{settings}{own}");
    }
}

#[tokio::test(start_paused = true)]
async fn questions_that_pass_the_limit_count_against_their_own_caller_alone() {
    let rig = Rig::new("", &[("a", "limits.queued_size = '20KiB'")]).await;
    // They all run before any of them asks, so none is refused.
    let long = format!("ask {}", "x".repeat(10_000));
    let asking = futures_util::future::join_all((0..20).map(|_| rig.start_as("noisy", "a", &long))).await;
    pass(1).await;
    assert!(asking.iter().flatten().filter(|watch| state(watch) == State::InputRequired).count() > 4);
    assert!(rig.start_as("noisy", "a", "echo").await.is_err());
    assert_eq!(rig.quiet_call("a", "echo").await, 0);
}

#[tokio::test(start_paused = true)]
async fn one_caller_cannot_take_the_last_slots() {
    for (settings, own) in [("", "limits.concurrency = 128"), ("limits.running = 128", "")] {
        let rig = Rig::new(settings, &[("a", own)]).await;
        let flood = rig.flood("a", "sleep 60000", 200).await;
        assert!(flood.iter().filter(|watch| state(watch) == State::Working).count() > 120);
        assert_eq!(rig.quiet_call("a", "echo").await, 0, "{settings}{own}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_with_little_running_starts_while_anothers_tasks_wait_for_memory() {
    let rig = Rig::new("limits.memory = '64MiB'", &[("a", "")]).await;
    let flood = rig.flood("a", "sleep 60000", 400).await;
    assert_eq!(state(&flood[399]), State::Submitted);
    assert_eq!(rig.quiet_call("a", "echo").await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_remote_agents_workers_serve_callers_in_turn() {
    let rig = Rig::new("", &[]).await;
    rig.gateway.register(&Caller::anonymous_admin(), testing::registration("w")).await.unwrap();
    let _flood = rig.flood("w", "noise", 50).await;
    rig.start_as("quiet", "w", "quiet").await.unwrap();
    let mut callers = Vec::new();
    for _ in 0..3 {
        let poll = Poll { wait: Duration::from_secs(1), acks: false, permit: None };
        let taken = rig.gateway.take_task(&Caller::anonymous_admin(), "w", poll).await.unwrap().unwrap();
        callers.push(taken.record.summary.caller.to_string());
    }
    assert_eq!(callers, ["key:noisy", "key:quiet", "key:noisy"]);
}
