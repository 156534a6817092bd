//! Offsets, webhooks and the outbox.

use super::*;
use crate::model::{Requester, Webhook};

pub async fn a_subscribers_first_position_is_stored_once(store: &dyn Store) {
    assert_eq!(store.offset("sink:a").await, Ok(Offset::default()));
    store.create_position("sink:a", 7).await.unwrap();
    store.create_position("sink:a", 9).await.unwrap();
    assert_eq!(store.offset("sink:a").await.unwrap().position, Some(7));

    let progress = Progress { reached: u64::MAX >> 2, lagging: [("t.é".into(), 12)].into() };
    store.put_progress("sink:a", &progress).await.unwrap();
    store.put_position("sink:a", 11).await.unwrap();
    assert_eq!(store.offset("sink:a").await, Ok(Offset { position: Some(11), progress }));
    assert_eq!(store.offset("agent:a").await, Ok(Offset::default()));
}

pub async fn webhooks_are_pending_until_they_have_had_the_end_and_go_with_their_task(store: &dyn Store) {
    let task = put(store, &record("agent", "me", State::Completed, 1)).await;
    let hook = |id: &str| Webhook { id: id.into(), url: "https://example.com/".into(), ..Webhook::default() };
    let key = |id: &str| WebhookKey { task, id: id.into() };
    for id in ["b/é", "a", "c"] {
        store.put_webhook(task, &hook(id), 3).await.unwrap();
    }
    store.delete_webhook(&key("c")).await.unwrap();
    store.set_delivered(&key("a"), None).await.unwrap();
    store.set_delivered(&key("b/é"), Some(4)).await.unwrap();
    assert_eq!(store.webhooks(task).await, Ok(vec![hook("a"), hook("b/é")]));
    assert_eq!(store.pending_webhooks().await, Ok(vec![key("b/é")]));
    assert_eq!(
        store.webhook(&key("b/é")).await,
        Ok(Some(StoredWebhook { hook: hook("b/é"), delivered: Some(4) }))
    );
    assert_eq!(store.webhook(&key("c")).await, Ok(None));

    store.set_delivered(&key("b/é"), None).await.unwrap();
    store.sweep(20_000).await.unwrap();
    assert_eq!(store.webhooks(task).await, Ok(Vec::new()));
}

pub async fn a_response_enters_the_outbox_with_its_task(store: &dyn Store) {
    let mut task = record("agent", "me", State::Working, 1);
    task.work.requester =
        Some(Requester { id: Json::default(), is_event: false, reply_to: Some("replies".into()) }.into());
    let id = put(store, &task).await;
    put(store, &record("agent", "me", State::Completed, 1)).await;
    assert_eq!(store.outbox().await, Ok(Vec::new()));

    put(store, &next(&task, State::Completed, 2)).await;
    assert_eq!((store.outbox().await, store.is_in_outbox(id).await), (Ok(vec![id]), Ok(true)));
    store.remove_from_outbox(id).await.unwrap();
    assert_eq!((store.outbox().await, store.is_in_outbox(id).await), (Ok(Vec::new()), Ok(false)));
}
