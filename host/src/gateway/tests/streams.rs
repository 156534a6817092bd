//! Ordered streams.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;
use crate::model::Sequence;

fn numbered(number: u64, text: &str) -> Submission {
    let mut submission = Submission { returns_id_early: true, ..task_for("a", text) };
    submission.target.if_new(|task| task.sequence = Some(Sequence::new("s".into(), number).into()));
    submission
}

/// Streams are stamped by the wall clock, which can't be paused, so this moves their stamps back.
async fn stay_idle(rig: &Rig, millis: u64) {
    // Lets the last task pass its turn on, which stamps its stream.
    pass(1).await;
    rig.gateway.tasks.age_streams(millis).await;
    pass(millis).await;
}

#[test]
fn any_order_of_arrival_runs_in_order() {
    let arrivals = prop::collection::vec((1..=10u64, 0..40u64), 0..6).prop_flat_map(|repeats| {
        Just((1..=10).map(|number| (number, number * 3 % 7)).chain(repeats).collect::<Vec<_>>())
            .prop_shuffle()
    });
    let config =
        Config { cases: 40, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() };
    let run = async |arrivals: Vec<(u64, u64)>| {
        let rig = Rig::new("", &[("a", "")]).await;
        *rig.store.delay.lock() = Duration::from_millis(2);
        let submit = async |(index, (number, pause)): (usize, (u64, u64))| {
            pass(index as u64 + pause).await;
            (number, rig.submit(numbered(number, "increment n")).await.unwrap().settled().await.unwrap())
        };
        let done = futures_util::future::join_all(arrivals.into_iter().enumerate().map(submit)).await;
        for (number, record) in &done {
            assert_eq!(
                (text(record), record.summary.context()),
                (number.to_string(), done[0].1.summary.context())
            );
        }
    };
    let paused =
        || tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
    let tested = TestRunner::new(config).run(&arrivals, |arrivals| {
        paused().block_on(run(arrivals));
        Ok(())
    });
    tested.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_gap_fails_those_behind_it_but_a_slow_task_does_not() {
    let rig = Rig::new("", &[("a", "")]).await;
    let mut watches = Vec::new();
    for (number, text) in [(1, "sleep 40000"), (2, "echo"), (4, "echo")] {
        watches.push(rig.submit(numbered(number, text)).await.unwrap());
    }
    pass(29_900).await;
    assert_eq!(state(&watches[2]), State::Submitted);
    pass(200).await;
    assert!(
        watches[2].current().summary.failure.as_ref().unwrap().text.starts_with("number 3 of this stream")
    );
    assert_eq!(watches[1].settled().await.unwrap().summary.state, State::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_number_is_used_once_until_the_stream_is_forgotten() {
    let rig = Rig::new("tasks.ttl = '1h'", &[("a", "")]).await;
    let first = rig.submit(numbered(1, "echo a")).await.unwrap().id();
    stay_idle(&rig, 299_000).await;
    assert_eq!(rig.submit(numbered(1, "echo a")).await.unwrap().id(), first);
    assert!(matches!(rig.submit(numbered(1, "echo b")).await, Err(Error::Invalid(_))));
    assert!(matches!(rig.submit(numbered(20_000, "echo")).await, Err(Error::Invalid(_))));
    stay_idle(&rig, 301_000).await;
    assert_eq!(text(&rig.submit(numbered(1, "echo b")).await.unwrap().settled().await.unwrap()), "b");
}

#[tokio::test(start_paused = true)]
async fn a_stream_goes_on_after_a_pause_of_any_length() {
    // With the second sweep, the stream is still among the active ones when it goes on.
    for sweep in ["1m", "100h"] {
        let rig = Rig::new(&format!("tasks = {{ ttl = '1h', sweep = '{sweep}' }}"), &[("a", "")]).await;
        let run = async |number| {
            rig.submit(numbered(number, "increment n")).await.unwrap().settled().await.unwrap()
        };
        let first = run(1).await;
        for (number, pause) in [(2, 301_000), (3, 3_600_000)] {
            stay_idle(&rig, pause).await;
            let record = run(number).await;
            assert_eq!(
                (text(&record), record.summary.context()),
                (number.to_string(), first.summary.context())
            );
        }
        stay_idle(&rig, 600_000).await;
        assert_eq!(text(&run(3).await), "3", "a repeat of the last number is the same task");
    }
}

#[tokio::test(start_paused = true)]
async fn cancelled_numbers_let_no_later_one_past_a_long_task() {
    let rig = Rig::new("", &[("a", "limits = { deadline = '1h', queue_wait = '1h' }")]).await;
    let mut watches = Vec::new();
    for (number, text) in (1..).zip(["sleep 1000", "echo", "sleep 900000", "echo", "echo"]) {
        watches.push(rig.submit(numbered(number, text)).await.unwrap());
    }
    rig.cancel(watches[1].id()).await.unwrap();
    pass(2000).await;
    stay_idle(&rig, 400_000).await;
    rig.cancel(watches[3].id()).await.unwrap();
    pass(1000).await;
    assert_eq!((state(&watches[2]), state(&watches[4])), (State::Working, State::Submitted));
}

#[tokio::test(start_paused = true)]
async fn each_task_has_its_own_30_seconds_and_goes_on_as_soon_as_the_gap_is_filled() {
    let rig = Rig::new("", &[("a", "")]).await;
    let second = rig.submit(numbered(2, "echo")).await.unwrap();
    pass(28_000).await;
    let third = rig.submit(numbered(3, "echo")).await.unwrap();
    pass(10_123).await;
    assert_eq!((state(&second), state(&third)), (State::Failed, State::Submitted));
    rig.submit(numbered(1, "echo")).await.unwrap();
    pass(2).await;
    assert_eq!(state(&third), State::Completed);
}
