//! Results, answers, cancels and deadlines race, with real guests and a slow store.

use std::cell::RefCell;
use std::collections::HashSet;

use futures_util::future::join_all;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;
use crate::store::TaskStore;

/// Everything happens within a few milliseconds of the deadline, so that ties are common.
const AGENT: &str = "[limits]\ndeadline = '8ms'\nqueue_wait = '12ms'\nconcurrency = 2";
const GATEWAY: &str = "[tasks]\ninput_wait = '8ms'";

#[derive(Clone, Debug)]
struct Plan {
    message: String,
    returns_id_early: bool,
    /// When each is tried, in milliseconds.
    cancels: Vec<u64>,
    answers: Vec<u64>,
    watches: Vec<u64>,
}

fn plan() -> impl Strategy<Value = Plan> {
    let message = prop_oneof![
        (0..12).prop_map(|millis| format!("sleep {millis}")),
        (1..8).prop_map(|chunks| format!("stream {chunks} 1")),
        Just("ask".to_owned()),
        Just("fail no".to_owned()),
    ];
    let times = |most| vec(0..20u64, 0..most);
    (message, any::<bool>(), times(3), times(3), times(4)).prop_map(
        |(message, returns_id_early, cancels, answers, watches)| Plan {
            message,
            returns_id_early,
            cancels,
            answers,
            watches,
        },
    )
}

/// Every end that a watcher is shown, with the text that it read on the way.
async fn follow(mut watch: Watch) -> (Vec<Arc<Record>>, Option<String>) {
    if watch.opening().summary.state.is_final() {
        return (vec![watch.opening().clone()], None);
    }
    let mut ends = Vec::new();
    let mut read = joined_text(&watch.opening_output().parts).into_owned();
    while let Some(update) = watch.next().await {
        match update {
            Update::Ended(record) => ends.push(record),
            Update::Chunk(text) => read += &text,
            _ => assert!(ends.is_empty(), "an update came after the end"),
        }
    }
    (ends, Some(read))
}

async fn race(rig: &Rig, plan: &Plan) -> Arc<Record> {
    let first = rig
        .submit(Submission { returns_id_early: plan.returns_id_early, ..task_for("a", &plan.message) })
        .await
        .unwrap();
    let id = first.id();
    let cancels = plan.cancels.iter().map(async |&at| {
        pass(at).await;
        rig.cancel(id).await.is_ok()
    });
    let answers = plan.answers.iter().map(async |&at| {
        pass(at).await;
        rig.submit(answer_to(id, "Oslo")).await.is_ok()
    });
    let watches = plan.watches.iter().map(async |&at| {
        pass(at).await;
        follow(rig.gateway.watch(&Caller::anonymous_admin(), id).await.unwrap()).await
    });
    let (cancels, answers, mut views, view) =
        tokio::join!(join_all(cancels), join_all(answers), join_all(watches), follow(first));

    let stored = rig.store.task(id).await.unwrap().unwrap();
    let writes = rig.store.writes_of(id);
    assert_eq!(writes.iter().position(|state| state.is_final()), Some(writes.len() - 1), "{writes:?}");
    let all_chunks = view.1.clone().unwrap_or_default();
    views.push(view);
    for (ends, read) in views {
        assert_eq!(ends, std::slice::from_ref(&stored));
        assert!(read.is_none_or(|read| read == all_chunks));
    }
    let successes = |tries: Vec<bool>| tries.into_iter().filter(|&ok| ok).count();
    assert_eq!(successes(cancels), usize::from(stored.summary.state == State::Cancelled));
    assert_eq!(successes(answers), usize::from(stored.work.messages.len() == 3));
    stored
}

#[test]
fn every_task_ends_once_and_every_watcher_sees_that_end() {
    let config = Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(10105),
        failure_persistence: None,
        ..Config::default()
    };
    let ends = RefCell::new(HashSet::new());
    let run = TestRunner::new(config).run(&(vec(plan(), 1..6), 0..4u64), |(plans, write_millis)| {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let rig = Rig::new(GATEWAY, &[("a", AGENT)]).await;
            *rig.store.delay.lock() = Duration::from_millis(write_millis);
            let raced = tokio::time::timeout(
                Duration::from_secs(10),
                join_all(plans.iter().map(|plan| race(&rig, plan))),
            );
            for record in raced.await.expect("a task never ended") {
                ends.borrow_mut().insert(format!("{:?} {:?}", record.summary.state, code(&record)));
            }
            pass(1).await;
            assert_eq!(rig.gateway.tasks.count(), 0);
            assert!(rig.gateway.tasks.loads().iter().all(|(_, load)| load.running + load.waiting == 0));
        });
        Ok(())
    });
    run.unwrap();
    for winner in ["Completed None", "Cancelled None", "Failed Some(Deadline)", "Failed Some(AgentError)"] {
        assert!(ends.borrow().contains(winner), "no race was won by {winner}");
    }
}
