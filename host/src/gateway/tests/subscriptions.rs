//! Agents that subscribe to topics.

use super::*;
use crate::model::topic::Start;
use crate::wire::{cloudevent, mapping};

async fn publish(rig: &Rig, topic: &str, text: &str) {
    let event =
        cloudevent::carrying(mapping::new_event("test", "test").with("subject", topic), Part::text(text));
    rig.gateway.publish(&Caller::anonymous_admin(), event, &Default::default()).await.unwrap();
}

async fn states(rig: &Rig) -> Vec<State> {
    let query = ListOptions::default().into_query().unwrap();
    let tasks = rig.gateway.list(&Arc::new(Caller::anonymous_admin()), query).await.unwrap().tasks;
    assert!(tasks.iter().all(|task| &*task.caller == "agent:a"));
    tasks.iter().rev().map(|task| task.state).collect()
}

#[tokio::test(start_paused = true)]
async fn a_failing_event_holds_up_its_own_topic_alone_until_it_is_a_dead_letter() {
    let rig = Rig::new("", &[("a", "subscribe = ['t.*']")]).await;
    let mut dead = rig
        .gateway
        .subscribe(&Caller::anonymous_admin(), vec!["skep.dead.a".into()], Start::Now)
        .await
        .unwrap();
    for (topic, text) in
        [("t.1", "fail oh"), ("t.1", "echo behind"), ("t.2", "echo beside"), ("u", "echo other")]
    {
        publish(&rig, topic, text).await;
    }
    let count = async |state| states(&rig).await.into_iter().filter(|it| *it == state).count();
    pass(126_500).await;
    assert_eq!((count(State::Failed).await, count(State::Completed).await), (7, 1));
    pass(1000).await;
    assert_eq!((count(State::Failed).await, count(State::Completed).await), (8, 2));
    let letter = &dead.next().await.unwrap().events[0].event;
    assert_eq!((letter.data.bytes(), &*letter.get("deadtopic").unwrap()), (&b"fail oh"[..], "t.1"));
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_feeds_itself_is_stopped_at_the_call_depth() {
    let rig = Rig::new("limits.call_depth = 3", &[("a", "subscribe = ['t']\nallow.publish = ['t']")]).await;
    publish(&rig, "t", &"publish t ".repeat(20)).await;
    pass(600).await;
    assert_eq!(states(&rig).await, [State::Completed; 4]);
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_listens_to_its_own_tasks_is_stopped_too() {
    let rig =
        Rig::new("limits.call_depth = 2\ntopics.tries = 1", &[("a", "subscribe = ['t', 'skep.tasks.a']")])
            .await;
    publish(&rig, "t", "echo").await;
    pass(600).await;
    assert_eq!(states(&rig).await.len(), 1 + 2 + 4);
}

#[tokio::test(start_paused = true)]
async fn no_amount_of_failing_events_holds_up_another_topic() {
    let large = format!("fail {}", "x".repeat(5 << 20));
    for (count, topics, text) in [(2, 1, &*large), (1100, 1, "fail oh"), (100, 100, "fail oh")] {
        let rig = Rig::new("", &[("a", "subscribe = ['t.*']\nallow.publish = ['done']")]).await;
        let done = rig.gateway.subscribe(&Caller::anonymous_admin(), vec!["done".into()], Start::Now).await;
        for number in 0..count {
            publish(&rig, &format!("t.{}", number % topics), text).await;
        }
        publish(&rig, "t.other", "publish done yes").await;
        let mut done = done.unwrap();
        let began = tokio::time::Instant::now();
        while done.next().await.unwrap().events.is_empty() {}
        assert!(began.elapsed() < Duration::from_secs(1), "{count} on {topics}: {:?}", began.elapsed());
    }
}

#[tokio::test(start_paused = true)]
async fn a_rejected_event_is_a_dead_letter_at_once() {
    let rig = Rig::new("", &[("a", "subscribe = ['t']")]).await;
    let dead =
        rig.gateway.subscribe(&Caller::anonymous_admin(), vec!["skep.dead.a".into()], Start::Now).await;
    publish(&rig, "t", "reject not mine").await;
    publish(&rig, "t", "echo next").await;
    pass(200_000).await;
    assert_eq!(states(&rig).await, [State::Rejected, State::Completed]);
    assert_eq!(dead.unwrap().next().await.unwrap().events[0].event.get("deadreason").unwrap(), "not mine");
}
