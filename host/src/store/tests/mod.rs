//! One suite, run against every store.

mod deliveries;
mod entries;
mod paging;

use self::deliveries::*;
use self::entries::*;
use self::paging::*;
use super::*;
use crate::config::{Size, Span};
use crate::model::{
    Artifact, Caller, Content, Cursor, ErrorCode, Failure, Idempotency, Json, MAX_COUNTED, Part, TaskOrder,
};
use crate::testing::{record, registration, write_of};

macro_rules! on_every_store {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test] async fn $test() {
                let data = tempfile::TempDir::new().unwrap();
                super::$test(&*super::on_disk(&data.path().join("skep.db"), &super::retention(), false).unwrap()).await
            })*
        }
        mod nats {
            $(#[tokio::test] async fn $test() {
                let ((_server, link), data) = (crate::testing::nats().await, tempfile::TempDir::new().unwrap());
                let retention = super::Retention::durable(&super::retention());
                let sizes = crate::store::nats::Sizes::fitting(&link, retention, super::Size::mib(1)).await.unwrap();
                super::$test(&*crate::store::nats::NatsStore::open(link, data.path(), &sizes).await.unwrap()).await
            })*
        }
        mod memory {
            $(#[tokio::test] async fn $test() { super::$test(&*super::in_memory(&super::retention())).await })*
        }
    };
}

on_every_store![
    a_record_comes_back_whole,
    writes_follow_revisions_and_may_repeat,
    a_key_finds_its_callers_task_for_as_long_as_that_is_kept,
    lists_filter_and_page_newest_first,
    lists_and_searches_show_each_reader_what_it_may_read,
    the_sweep_takes_expired_tasks_and_leaves_live_ones,
    a_child_expires_only_once_its_parent_has_ended,
    past_the_cap_the_tasks_that_ended_first_go,
    past_the_cap_on_tasks_only_the_caller_with_the_most_loses_any,
    past_the_cap_on_bytes_only_the_caller_with_the_most_loses_any,
    cards_are_replaced_and_deleted_by_name,
    a_search_pages_by_last_change_among_few_tasks_and_many,
    state_is_each_agents_own_and_lists_by_prefix,
    state_swaps_and_keeps_to_its_quota,
    a_key_that_has_expired_is_absent_and_gives_its_room_back,
    large_records_and_values_come_back_whole_and_outlast_a_sweep,
    a_long_conversation_comes_back_whole_after_every_write,
    a_write_that_loses_leaves_no_trace_in_the_entries,
    entries_count_against_the_cap_on_bytes,
    a_cursor_neither_skips_nor_repeats_while_tasks_arrive,
    a_subscribers_first_position_is_stored_once,
    webhooks_are_pending_until_they_have_had_the_end_and_go_with_their_task,
    a_response_enters_the_outbox_with_its_task,
];

fn retention() -> Tasks {
    Tasks {
        ttl: Some(Span::secs(10)),
        max_finished: Some(20),
        max_size: Some(Size::mib(16)),
        ..Tasks::default()
    }
}

async fn put(store: &dyn Store, record: &Record) -> TaskId {
    store.put_task(write_of(record.clone())).await.unwrap();
    record.summary.id
}

fn next(record: &Record, state: State, time: u64) -> Record {
    let mut next = record.clone();
    next.revision += 1;
    next.summary.state = state;
    next.summary.updated_at = time;
    next
}

async fn is_kept(store: &dyn Store, id: TaskId) -> bool {
    store.task(id).await.unwrap().is_some()
}

async fn a_record_comes_back_whole(store: &dyn Store) {
    let json = || Json::parse(r#"{"n": 18446744073709551615}"#.into()).unwrap();
    let mut task = record("agent", "key:ü", State::Rejected, 7);
    task.summary.context_id = Some("'; DROP TABLE tasks; --\0".into());
    task.summary.parent_id = Some("parent".into());
    task.summary.failure = Some(Failure::new(ErrorCode::Rejected, "\x01".repeat(100_000)));
    task.work.skill = Some("skill".into());
    let file = Part {
        media_type: Some("a/b".into()),
        name: Some("f".into()),
        extra: Some(json()),
        content: Content::Bytes(vec![0, 255]),
    };
    task.work.output.parts =
        vec![Part::text("\0é"), Part::new(Content::Data(json())), file, Part::new(Content::Url("u".into()))];
    task.work.output.artifacts = vec![Artifact { name: "report".into(), parts: vec![Part::text("x")] }];
    task.work.output.metadata.insert("k".into(), json());
    let id = put(store, &task).await;
    assert_eq!(*store.task(id).await.unwrap().unwrap(), task);
    assert_eq!(store.task(TaskId::generate()).await.unwrap(), None);
    let near_miss = format!("{}000000000000", &id.to_string()[..24]);
    assert_eq!(store.task(TaskId::parse(&near_miss).unwrap()).await.unwrap(), None);
}

async fn writes_follow_revisions_and_may_repeat(store: &dyn Store) {
    let first = record("agent", "me", State::Working, 1);
    let ended = next(&first, State::Completed, 2);
    let refused =
        async |record: &Record| store.put_task(write_of(record.clone())).await == Err(StoreError::Conflict);
    assert!(refused(&ended).await, "a second revision needs a first");
    put(store, &first).await;
    assert!(refused(&next(&ended, State::Failed, 3)).await, "a revision can't be skipped");
    put(store, &ended).await;
    put(store, &ended).await;
    assert!(refused(&first).await, "a stale write loses");
    assert!(refused(&next(&ended, State::Failed, 3)).await, "a final state is final");
    assert_eq!(*store.task(first.summary.id).await.unwrap().unwrap(), ended);
    assert_eq!(store.count_tasks().await, Ok(1));
}

async fn a_key_finds_its_callers_task_for_as_long_as_that_is_kept(store: &dyn Store) {
    let mut task = record("agent", "me", State::Completed, 1000);
    Arc::make_mut(&mut task.work.messages[0]).idempotency =
        Some(Idempotency { key: "k".into(), fingerprint: "f".into() });
    put(store, &task).await;
    let found = async |caller: &str, key| {
        store.task_by_key(&caller.into(), key).await.unwrap().map(|found| found.summary.id)
    };
    assert_eq!(found("me", "k").await, Some(task.summary.id));
    assert_eq!((found("you", "k").await, found("me", "other").await), (None, None));
    store.sweep(11_000).await.unwrap();
    assert_eq!(found("me", "k").await, None);
}

async fn lists_filter_and_page_newest_first(store: &dyn Store) {
    let rows = [
        ("team-a", "me", State::Completed),
        ("team-b", "you", State::Failed),
        ("team-a", "you", State::Rejected),
        ("other", "me", State::Working),
        ("other", "you", State::Completed),
    ];
    let mut ids = Vec::new();
    for (agent, caller, state) in rows {
        ids.push(put(store, &record(agent, caller, state, 1)).await);
    }
    let list = async |query: TaskQuery| {
        let page = store.list_tasks(query).await.unwrap();
        let indexes: Vec<_> =
            page.tasks.iter().map(|task| ids.iter().position(|id| *id == task.id).unwrap()).collect();
        (indexes, page.total)
    };
    let all = || TaskQuery { limit: 100, ..TaskQuery::default() };
    let me = |deploy| {
        Arc::new(Caller {
            agents: vec![wildmatch::WildMatch::new("team-*")],
            deploy,
            ..Caller::named("me".into())
        })
    };
    assert_eq!(list(all()).await, (vec![4, 3, 2, 1, 0], 5));
    assert_eq!(list(TaskQuery { offset: 1, limit: 2, ..all() }).await, (vec![3, 2], 5));
    assert_eq!(list(TaskQuery { offset: 9, ..all() }).await, (vec![], 5));
    assert_eq!(
        list(TaskQuery { states: vec![State::Failed, State::Rejected], ..all() }).await,
        (vec![2, 1], 2)
    );
    assert_eq!(list(TaskQuery { states: vec![State::Completed], ..all() }).await, (vec![4, 0], 2));
    assert_eq!(list(TaskQuery { agent: Some("team-a".into()), ..all() }).await, (vec![2, 0], 2));
    assert_eq!(
        list(TaskQuery { agent: Some("other".into()), states: vec![State::Working], ..all() }).await,
        (vec![3], 1)
    );
    assert_eq!(list(TaskQuery { reader: Some(me(false)), ..all() }).await, (vec![3, 0], 2));
    assert_eq!(
        list(TaskQuery { reader: Some(me(false)), agent: Some("team-b".into()), ..all() }).await,
        (vec![], 0)
    );
    assert_eq!(list(TaskQuery { reader: Some(me(true)), ..all() }).await, (vec![3, 2, 1, 0], 4));
}

async fn lists_and_searches_show_each_reader_what_it_may_read(store: &dyn Store) {
    const ME: &str = "jwt:o'\0?1";
    let mut all = Vec::new();
    for (agent, routed_from) in [("front", None), ("back", None), ("back", Some("front")), ("f", None)] {
        for (caller, parent) in [(ME, None), (ME, Some("p")), ("you", None), ("you", Some("p"))] {
            let mut task = record(agent, caller, State::Working, 1);
            task.summary.routed_from = routed_from.map(Into::into);
            task.summary.parent_id = parent.map(Into::into);
            put(store, &task).await;
            all.insert(0, task.summary);
        }
    }
    let mut counts = Vec::new();
    for pattern in ["*", "fr?n*", "back", "[f]", "FRONT"] {
        for deploy in [false, true] {
            let agents = vec![wildmatch::WildMatch::new(pattern)];
            let reader = Arc::new(Caller { agents, deploy, ..Caller::named(ME.into()) });
            let mut readable: Vec<_> = all.iter().filter(|task| reader.may_read(task)).cloned().collect();
            counts.push(readable.len());
            let query = TaskQuery { reader: Some(reader), limit: 99, ..TaskQuery::default() };
            assert_eq!(store.list_tasks(query.clone()).await.unwrap().tasks, readable, "{pattern} {deploy}");

            let by_change = TaskQuery { order: TaskOrder::Changed, ..query.clone() };
            assert_eq!(store.list_tasks(by_change).await.unwrap().tasks, readable, "{pattern} {deploy}");

            readable.retain(|task| task.addressed_to() == "front");
            let search = TaskQuery { addressed_to: Some("front".into()), order: TaskOrder::Changed, ..query };
            let found = store.list_tasks(search).await.unwrap();
            assert_eq!((found.total, found.tasks), (readable.len(), readable), "{pattern} {deploy}");
        }
    }
    assert_eq!(counts, [8, 16, 6, 8, 6, 10, 4, 4, 4, 4]);
}

async fn the_sweep_takes_expired_tasks_and_leaves_live_ones(store: &dyn Store) {
    let waiting = put(store, &record("agent", "me", State::InputRequired, 1)).await;
    let long_running = record("agent", "me", State::Working, 1);
    put(store, &long_running).await;
    let old = put(store, &record("agent", "me", State::Completed, 1000)).await;
    let recent = put(store, &next(&long_running, State::Failed, 1001)).await;
    store.sweep(11_000).await.unwrap();
    assert_eq!(
        (is_kept(store, waiting).await, is_kept(store, old).await, is_kept(store, recent).await),
        (true, false, true)
    );
    assert_eq!(store.count_tasks().await, Ok(2));
    let queued = put(store, &record("agent", "me", State::Submitted, 1)).await;
    let unfinished: Vec<_> =
        store.unfinished_tasks().await.unwrap().iter().map(|task| task.summary.id).collect();
    assert_eq!(unfinished, [waiting, queued]);
}

async fn a_child_expires_only_once_its_parent_has_ended(store: &dyn Store) {
    let parent = record("agent", "me", State::Working, 1);
    let mut child = record("agent", "me", State::Completed, 2);
    child.summary.parent_id = Some(put(store, &parent).await.to_string().into());
    let child = put(store, &child).await;
    let other = put(store, &record("agent", "me", State::Completed, 3)).await;
    store.sweep(20_000).await.unwrap();
    assert_eq!((is_kept(store, child).await, is_kept(store, other).await), (true, false));
    put(store, &next(&parent, State::Completed, 20_000)).await;
    store.sweep(40_000).await.unwrap();
    assert_eq!(store.count_tasks().await, Ok(0));
}

async fn past_the_cap_the_tasks_that_ended_first_go(store: &dyn Store) {
    let long_running = record("agent", "me", State::Working, 1);
    put(store, &long_running).await;
    let mut ids = Vec::new();
    for time in 1..=24 {
        ids.push(put(store, &record("agent", "me", State::Completed, time)).await);
    }
    ids.push(put(store, &next(&long_running, State::Completed, 25)).await);
    store.sweep(26).await.unwrap();
    for (index, id) in ids.into_iter().enumerate() {
        assert_eq!(is_kept(store, id).await, index >= 5, "{index}");
    }
}

/// Stores a few keyed results of one caller, and then `count` of another's. Gives how many of those are left.
async fn flood(store: &dyn Store, count: u64, size: usize) -> usize {
    let mut quiet = Vec::new();
    for key in ["a", "b", "c"] {
        let mut task = record("agent", "quiet", State::Completed, 1);
        Arc::make_mut(&mut task.work.messages[0]).idempotency =
            Some(Idempotency { key: key.into(), fingerprint: "f".into() });
        quiet.push((key, put(store, &task).await));
    }
    let mut noisy = Vec::new();
    for time in 2..2 + count {
        let mut task = record("agent", "noisy", State::Completed, time);
        task.work.output.parts = vec![Part::text("x".repeat(size))];
        noisy.push(put(store, &task).await);
        if time % 10 == 0 {
            store.sweep(time).await.unwrap();
        }
    }
    store.sweep(100).await.unwrap();
    for (key, id) in quiet {
        let found = store.task_by_key(&"quiet".into(), key).await.unwrap();
        assert_eq!(found.map(|task| task.summary.id), Some(id));
    }
    let left = store.count_tasks().await.unwrap() - 3;
    for (newer, id) in noisy.into_iter().rev().enumerate() {
        assert_eq!(is_kept(store, id).await, newer < left);
    }
    store.sweep(20_000).await.unwrap();
    assert_eq!(store.count_tasks().await, Ok(0));
    left
}

async fn past_the_cap_on_tasks_only_the_caller_with_the_most_loses_any(store: &dyn Store) {
    assert_eq!(flood(store, 60, 1).await, 17);
}

async fn past_the_cap_on_bytes_only_the_caller_with_the_most_loses_any(store: &dyn Store) {
    assert_eq!(flood(store, 12, 3 << 20).await, 5);
}

async fn cards_are_replaced_and_deleted_by_name(store: &dyn Store) {
    let replacement = Registration { version: "2".into(), ..registration("a.b") };
    for card in [registration("a.b"), registration("c"), replacement.clone()] {
        store.put_card(Arc::new(card)).await.unwrap();
    }
    store.delete_card("c").await.unwrap();
    store.delete_card("c").await.unwrap();
    assert_eq!(store.cards().await.unwrap(), [Arc::new(replacement)]);
}

#[tokio::test]
async fn the_memory_store_is_bounded_in_bytes() {
    let store = in_memory(&Tasks { max_size: Some(Size::mib(1)), ..Tasks::default() });
    for _ in 0..10 {
        let mut task = record("agent", "me", State::Completed, 1);
        task.work.output.parts = vec![Part::text("x".repeat(300_000))];
        put(&*store, &task).await;
    }
    assert_eq!(store.count_tasks().await, Ok(3));
}

async fn large_records_and_values_come_back_whole_and_outlast_a_sweep(store: &dyn Store) {
    let text = |letter: &str| format!("{}end", letter.repeat(3 << 20));
    let mut task = record("agent", "Nats-Rollup: all", State::Working, 1);
    for (state, letter) in [(State::Working, "a"), (State::InputRequired, "é")] {
        put(store, &task).await;
        task = next(&task, state, 2);
        task.work.output.parts = vec![Part::text(text(letter))];
        store.change_value(&"agent".into(), set("k", text(letter).as_bytes()), 1 << 30).await.unwrap();
    }
    let id = put(store, &task).await;
    let old = put(store, &record("agent", "me", State::Completed, 3)).await;
    store.sweep(20_000).await.unwrap();
    assert!(!is_kept(store, old).await && *store.task(id).await.unwrap().unwrap() == task);
    assert!(store.value(&"agent".into(), "k".into()).await.unwrap() == Some(text("é").into()));
    put(store, &next(&task, State::Cancelled, 4)).await;
}

fn set(key: &str, value: &[u8]) -> Change {
    Change::to(key, Some(value.into()))
}

async fn state_is_each_agents_own_and_lists_by_prefix(store: &dyn Store) {
    let one = "one".into();
    let other = "other".into();
    for key in ["a", "a%", "a%\0é", "a_", "ab", "", "b"] {
        assert_eq!(store.change_value(&one, set(key, &[0, 255]), 1000).await, Ok(Changed::Yes));
    }
    store.change_value(&other, set("a%x", b""), 1000).await.unwrap();
    assert_eq!(store.keys(&one, "a%".into(), 9).await.unwrap(), ["a%", "a%\0é"]);
    assert_eq!(store.keys(&one, "".into(), 6).await.unwrap().len(), 6);
    assert_eq!(store.value(&one, "a".into()).await, Ok(Some(vec![0, 255])));
    assert_eq!(store.value(&other, "a".into()).await, Ok(None));
    assert_eq!(store.value(&other, "a%x".into()).await, Ok(Some(Vec::new())));
}

async fn state_swaps_and_keeps_to_its_quota(store: &dyn Store) {
    let agent = "agent".into();
    let change = async |change, quota| store.change_value(&agent, change, quota).await.unwrap();
    let swap = |old: Option<&[u8]>| Change { only_if: Some(old.map(Into::into)), ..set("k", b"new") };
    assert_eq!(change(swap(Some(b"")), 100).await, Changed::No);
    assert_eq!(change(swap(None), 100).await, Changed::Yes);
    assert_eq!(change(swap(None), 100).await, Changed::No);
    assert_eq!(change(swap(Some(b"new")), 100).await, Changed::Yes);

    assert_eq!(change(set("k", &[0; 68]), 100).await, Changed::OverQuota);
    assert_eq!(change(set("k", &[0; 67]), 100).await, Changed::Yes);
    assert_eq!(change(set("l", b""), 100).await, Changed::OverQuota);
    assert_eq!(change(set("k", &[0; 60]), 10).await, Changed::Yes);
    assert_eq!(change(Change { value: None, ..set("k", b"") }, 10).await, Changed::Yes);
    assert_eq!(change(set("l", &[0; 67]), 100).await, Changed::Yes);
}

async fn a_key_that_has_expired_is_absent_and_gives_its_room_back(store: &dyn Store) {
    let agent = "agent".into();
    let now = crate::model::now_millis();
    let change = async |change| store.change_value(&agent, change, 400).await.unwrap();
    let until = |expires, key| Change { expires: Some(expires), ..set(key, &[7; 60]) };
    for written in [until(now - 1, "gone"), until(now + 3_600_000, "later"), until(now - 1, "kept")] {
        assert_eq!(change(written).await, Changed::Yes);
    }
    assert_eq!(change(set("kept", b"").only_if(Some(vec![7; 60]))).await, Changed::No);
    assert_eq!(change(set("kept", b"").only_if(None)).await, Changed::Yes);
    assert_eq!(store.value(&agent, "gone".into()).await, Ok(None));
    assert_eq!(store.value(&agent, "later".into()).await, Ok(Some(vec![7; 60])));
    assert_eq!(store.keys(&agent, "".into(), 9).await.unwrap(), ["kept", "later"]);

    store.sweep(now).await.unwrap();
    assert_eq!(store.keys(&agent, "".into(), 9).await.unwrap(), ["kept", "later"]);
    // The two that are left take 36 and 97 bytes.
    assert_eq!(change(set("k", &[0; 235])).await, Changed::OverQuota);
    assert_eq!(change(set("k", &[0; 234])).await, Changed::Yes);
}

async fn a_search_pages_by_last_change_among_few_tasks_and_many(store: &dyn Store) {
    let old = record("a", "me", State::Working, 1);
    let mut child = record("a", "me", State::Working, 5);
    child.summary.context_id = Some(old.summary.id.to_string().into());
    child.summary.parent_id = child.summary.context_id.clone();
    let [old, child, other] = [
        put(store, &old).await.max(put(store, &next(&old, State::Completed, 9)).await),
        put(store, &child).await,
        put(store, &record("a", "you", State::Failed, 5)).await,
    ];
    let find = async |search: TaskQuery| {
        let query =
            TaskQuery { addressed_to: Some("a".into()), order: TaskOrder::Changed, limit: 2, ..search };
        let page = store.list_tasks(query).await.unwrap();
        (page.tasks.iter().map(|task| task.id).collect::<Vec<_>>(), page.total)
    };
    let all = TaskQuery::default;
    assert_eq!(find(all()).await, (vec![old, other], 3));
    assert_eq!(
        find(TaskQuery { after: Some(Cursor { time: 5, id: other }), ..all() }).await,
        (vec![child], 3)
    );
    let you = Arc::new(Caller::named("you".into()));
    assert_eq!(find(TaskQuery { reader: Some(you), ..all() }).await, (vec![other], 1));
    assert_eq!(find(TaskQuery { context: Some(old.to_string()), ..all() }).await, (vec![old, child], 2));
    assert_eq!(find(TaskQuery { parent: Some(old.to_string()), ..all() }).await, (vec![child], 1));
    assert_eq!(find(TaskQuery { states: vec![State::Working], ..all() }).await, (vec![child], 1));
    assert_eq!(find(TaskQuery { changed_since: 9, ..all() }).await, (vec![old], 1));

    let many: Vec<_> = (0..=MAX_COUNTED).map(|_| record("a", "me", State::Working, 2)).collect();
    futures_util::future::join_all(many.iter().map(|record| put(store, record))).await;
    assert_eq!(find(all()).await.0, [old, other]);
    assert_eq!(
        find(TaskQuery { after: Some(Cursor { time: 5, id: other }), ..all() }).await.0,
        [child, many[MAX_COUNTED].summary.id]
    );
}
