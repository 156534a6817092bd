//! Child tasks, and the promise that parents never starve them.

use futures_util::future::join_all;

use super::*;

const CALLS_ALL: &str = "[allow]\nagents = ['*']";

async fn tasks_of(rig: &Rig, agent: &str) -> Vec<crate::model::Summary> {
    let query = TaskQuery { agent: Some(agent.into()), limit: 1000, ..TaskQuery::default() };
    rig.gateway.list(&Arc::new(Caller::anonymous_admin()), query).await.unwrap().tasks
}

#[tokio::test(start_paused = true)]
async fn children_run_side_by_side_for_their_parents_caller() {
    let rig = Rig::new("", &[("parent", "allow.agents = ['leaf']"), ("leaf", "")]).await;
    let caller =
        Caller { agents: vec![wildmatch::WildMatch::new("parent")], ..Caller::named("key:a".into()) };
    let began = tokio::time::Instant::now();
    let watch = rig.gateway.submit(&caller, task_for("parent", "call 3 leaf sleep 1000")).await.unwrap();
    assert_eq!(text(&watch.settled().await.unwrap()), "slept+slept+slept");
    assert!(began.elapsed() < Duration::from_millis(2000));

    let children = tasks_of(&rig, "leaf").await;
    let parent = watch.id().to_string();
    assert_eq!(children.len(), 3);
    for child in children {
        assert_eq!(
            (child.parent_id.as_deref(), &*child.caller, &*child.context()),
            (Some(&*parent), "key:a", &*parent)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn children_end_with_their_parents_turn_however_that_ends() {
    let rig =
        Rig::new("", &[("parent", &format!("{CALLS_ALL}\n[limits]\ndeadline = '5s'")), ("leaf", "")]).await;
    rig.call("parent", "start 1 leaf sleep 60000").await;
    let cancelled = rig.start("parent", "call 1 leaf sleep 60000").await;
    pass(10).await;
    rig.cancel(cancelled.id()).await.unwrap();
    assert_eq!(code(&*rig.call("parent", "call 1 leaf sleep 60000").await), Some(ErrorCode::Deadline));
    pass(10).await;
    let states: Vec<_> = tasks_of(&rig, "leaf").await.iter().map(|child| child.state).collect();
    assert_eq!(states, [State::Cancelled; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_cannot_work_fails_alone_and_says_why() {
    let parent = "[allow]\nagents = ['leaf', 'gone', 'parent']\n[limits]\nchildren = 2";
    let rig = Rig::new("[limits]\ncall_depth = 3", &[("parent", parent), ("leaf", ""), ("other", "")]).await;
    let foreign = rig.call("leaf", "echo secret").await.summary.id;
    for (command, expected) in [
        (
            "call 1 other echo",
            r#"denied: parent may not call "other"; to allow it, put `agents = ["other"]` under [allow]"#,
        ),
        ("call 1 gone echo", "not-found: unknown agent"),
        ("call 1 leaf fail oh", "failed: leaf failed (agent_error): oh"),
        ("call 1 leaf ask", "failed: leaf asked for input"),
        ("call 2 leaf echo a", "a+a"),
        ("call 3 leaf echo a", "over-limit: 2 children"),
        ("descend parent", ">>>over-limit: calls are already 3 deep"),
        (&format!("wait {foreign}"), "not-found: "),
    ] {
        let result = text(&rig.call("parent", command).await);
        assert!(result.starts_with(expected), "{command}: {result}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_burst_of_parents_finishes_whatever_is_scarce() {
    let one_at_a_time = format!("{CALLS_ALL}\n[limits]\nconcurrency = 1");
    for (gateway, agent) in [
        ("running = 4", CALLS_ALL),
        ("running = 64", CALLS_ALL),
        ("running = 200", &one_at_a_time),
        ("memory = '12MiB'", CALLS_ALL),
        ("memory = '8MiB'", CALLS_ALL),
    ] {
        let rig = Rig::new(&format!("[limits]\n{gateway}"), &[("a", agent), ("b", agent)]).await;
        let burst = (0..70).map(|n| match n % 2 {
            0 => rig.call("a", "call 1 b call 2 a sleep 10"),
            _ => rig.call("b", "call 1 a call 2 b sleep 10"),
        });
        for record in join_all(burst).await {
            assert_eq!(text(&record), "slept+slept", "{gateway}: {:?}", record.summary.failure);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_lets_a_running_parent_start_its_children() {
    let rig = Rig::new("", &[("a", CALLS_ALL)]).await;
    let parent = rig.start("a", "call 1 a call 1 a sleep 100").await;
    rig.gateway.drain().await;
    assert_eq!(text(&parent.settled().await.unwrap()), "slept");
}
