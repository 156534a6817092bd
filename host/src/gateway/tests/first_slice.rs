//! What a task gets depends on whether it has to wait, and not on its agent.

use super::*;

/// Submits while the store is slow, and hangs up once the task has come as far as it can.
async fn abandon(rig: &Rig, message: &str) {
    *rig.store.delay.lock() = Duration::from_millis(50);
    let _ = tokio::time::timeout(Duration::from_millis(10), rig.call("a", message)).await;
}

async fn stored(rig: &Rig) -> Vec<State> {
    let query = TaskQuery { limit: 10, ..TaskQuery::default() };
    let page = rig.gateway.list(&Caller::anonymous_admin().into(), query).await.unwrap();
    page.tasks.iter().map(|task| task.state).collect()
}

#[tokio::test(start_paused = true)]
async fn only_a_task_that_waits_for_more_than_its_commit_enters_the_table() {
    let quick = ["echo hi", "log hello", "random", "artifact", "stream 3 0"].map(|message| (message, 0));
    for (message, entries) in quick.into_iter().chain([("sleep 20", 1), ("increment n", 1)]) {
        let rig = Rig::new("", &[("a", "")]).await;
        abandon(&rig, message).await;
        assert_eq!(rig.gateway.tasks.count(), entries, "{message}");
        pass(1000).await;
        assert_eq!(stored(&rig).await, [State::Completed], "{message} ends without its caller");
        assert!(rig.gateway.tasks.loads().is_empty() && rig.gateway.tasks.count() == 0, "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_ends_alike_with_a_driver_and_without() {
    let rig = Rig::new("", &[("a", "limits.output = '10KiB'")]).await;
    for message in ["echo hi", "artifact", "parts", "stream 3 0", "big 20000", "fail no", "ask", "try http"] {
        let alone = rig.call("a", message).await;
        let driven = rig.start("a", message).await.settled().await.unwrap();
        let essence = |task: &Record| {
            let steps = Vec::from_iter(task.work.steps.iter().map(|(_, step)| *step));
            let journal = task.work.journal.len();
            (
                task.summary.state,
                code(task),
                task.work.output.clone(),
                task.work.turn.is_some(),
                steps,
                journal,
            )
        };
        assert_eq!(essence(&alone), essence(&driven), "{message}");
    }
}
