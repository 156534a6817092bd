use std::sync::Arc;

use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rusqlite::Connection;
use tempfile::TempDir;

use super::*;
use crate::config::Tasks;
use crate::model::{
    Change, Changed, Cursor, EffectId, Idempotency, Part, Record, State, StateEffect, TaskOrder, TaskQuery,
    TaskWrite,
};
use crate::store::{StateStore, TaskStore};
use crate::testing::{memory_store, record, write_of};

fn store_in(folder: &TempDir, fsync: bool) -> SqliteStore {
    let retention =
        Retention::durable(&Tasks { ttl: Some(crate::config::Span::secs(1)), ..Tasks::default() });
    SqliteStore::open(&folder.path().join("skep.db"), retention, fsync).unwrap()
}

async fn pragma(store: &SqliteStore, name: &'static str) -> i64 {
    store.writer.write(move |batch| batch.db.pragma_query_value(None, name, |row| row.get(0))).await.unwrap()
}

async fn put_many(store: &SqliteStore, count: usize, time: u64) -> Vec<crate::store::Result<()>> {
    join_all((0..count).map(|_| store.put_task(write_of(record("agent", "me", State::Completed, time)))))
        .await
}

#[tokio::test]
async fn writes_that_arrive_during_a_commit_share_the_next() {
    let folder = TempDir::new().unwrap();
    let store = store_in(&folder, false);
    let ((entered, is_inside), (release, held)) = (std::sync::mpsc::channel(), std::sync::mpsc::channel());
    let holder = store.writer.write(move |_| Ok(entered.send(()).is_ok() && held.recv().is_ok()));
    let (.., earlier_in_its_batch, ()) = tokio::join!(
        biased;
        holder,
        async { is_inside.recv().unwrap() },
        put_many(&store, 20, 1),
        store.writer.write(|batch| Ok(batch.log.appended())),
        async { release.send(()).unwrap() },
    );
    assert_eq!(earlier_in_its_batch, Ok(20));
}

fn setting(task: &Record, value: &str) -> Arc<StateEffect> {
    let id = EffectId { task: task.summary.id, turn: 0, call: 0 };
    let change = Change::to("key", Some(value.into()));
    Arc::new(StateEffect { id, agent: "agent".into(), change, quota: usize::MAX })
}

#[tokio::test]
async fn a_task_too_large_for_the_log_still_shares_a_commit_with_its_change_to_state() {
    let folder = TempDir::new().unwrap();
    let store = store_in(&folder, true);
    let mut task = record("agent", "me", State::Working, 1);
    task.work.output.parts.push(Part::text("x".repeat(crate::store::MIN_SHARED)));
    let first = TaskWrite::new(task.clone(), None);
    store.put_task(first.clone()).await.unwrap();
    let second = TaskWrite::new(task.clone(), Some(first.record));
    assert_eq!(store.put_task_with_effect(second.clone(), setting(&task, "1")).await, Some(Changed::Yes));
    assert_eq!(store.task(task.summary.id).await, Ok(Some(second.record)));
    assert_eq!(store.value(&"agent".into(), "key".into()).await, Ok(Some("1".into())));
}

#[tokio::test]
async fn a_task_and_its_change_to_state_are_stored_together_or_not_at_all() {
    let folder = TempDir::new().unwrap();
    let store = store_in(&folder, true);
    let value = async || store.value(&"agent".into(), "key".into()).await.unwrap();
    let task = record("agent", "me", State::Working, 1);
    let first = TaskWrite::new(task.clone(), None);
    assert_eq!(store.put_task_with_effect(first.clone(), setting(&task, "1")).await, Some(Changed::Yes));
    assert_eq!(store.task(task.summary.id).await, Ok(Some(first.record.clone())));
    assert_eq!(value().await, Some("1".into()));

    let second = TaskWrite::new(task.clone(), Some(first.record.clone()));
    let out_of_order = TaskWrite::new(task.clone(), Some(second.record.clone()));
    assert_eq!(store.put_task_with_effect(out_of_order, setting(&task, "2")).await, None);
    assert_eq!(value().await, Some("1".into()));

    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON receipts BEGIN SELECT raise(ABORT, 'no'); END";
    store.writer.write(move |batch| batch.db.execute_batch(refuse)).await.unwrap();
    assert_eq!(store.put_task_with_effect(second, setting(&task, "3")).await, None);
    assert_eq!(store.task(task.summary.id).await, Ok(Some(first.record)));
    assert_eq!(value().await, Some("1".into()));

    // A replay finds the receipt, and changes nothing.
    let repeat = StateEffect::clone(&setting(&task, "4"));
    assert_eq!(store.change_value_once(repeat, true).await, Ok(Changed::Yes));
    assert_eq!(value().await, Some("1".into()));
}

#[tokio::test]
async fn the_sweep_keeps_the_file_from_growing() {
    let folder = TempDir::new().unwrap();
    let store = store_in(&folder, false);
    let mut pages = Vec::new();
    for round in 1..=6 {
        put_many(&store, 1200, round * 10_000).await;
        store.sweep(round * 10_000).await.unwrap();
        assert_eq!(store.count_tasks().await, Ok(1200));
        let all = pragma(&store, "page_count").await;
        pages.push((all, all - pragma(&store, "freelist_count").await));
    }
    let ((all_before, used_before), (all, used)) = (pages[2], pages[5]);
    // The file keeps room for the longest that the log has been, which depends on how writes were batched.
    let log_pages = (log::FULL / 4096) as i64;
    assert!(used <= used_before + 4 && all <= all_before + log_pages, "{pages:?}");
}

#[tokio::test]
async fn a_file_that_is_mostly_empty_gives_its_room_back() {
    let folder = TempDir::new().unwrap();
    let store = store_in(&folder, false);
    let mut large = record("agent", "me", State::Completed, 1);
    large.work.output.parts = vec![Part::text("x".repeat(40 << 20))];
    store.put_task(write_of(large)).await.unwrap();
    let kept = Arc::new(record("agent", "me", State::Completed, 9000));
    store.put_task(write_of(kept.clone())).await.unwrap();
    let size =
        || -> u64 { folder.path().read_dir().unwrap().map(|it| it.unwrap().metadata().unwrap().len()).sum() };
    assert!(size() > 40 << 20);
    store.sweep(9000).await.unwrap();
    assert!(size() < 2 << 20, "{}", size());
    assert_eq!(store.task(kept.summary.id).await, Ok(Some(kept)));
}

#[tokio::test]
async fn on_a_full_disk_a_large_write_fails_alone() {
    let folder = TempDir::new().unwrap();
    let store = store_in(&folder, false);
    let limit =
        |pages: i64| store.writer.write(move |batch| batch.db.pragma_update(None, "max_page_count", pages));
    limit(100).await.unwrap();
    let mut large = record("agent", "me", State::Completed, 1);
    large.work.output.parts = vec![Part::text("x".repeat(1 << 20))];
    let large = Arc::new(large);
    let (before, refused, after) = tokio::join!(
        put_many(&store, 10, 1),
        store.put_task(write_of(large.clone())),
        put_many(&store, 10, 1)
    );
    assert_eq!(refused, Err(StoreError::Unavailable("its disk is full".into())));
    assert!(before.iter().chain(&after).all(Result::is_ok));
    limit(10_000).await.unwrap();
    store.put_task(write_of(large)).await.unwrap();
    assert_eq!(store.count_tasks().await, Ok(21));
}

#[test]
fn a_migration_that_fails_leaves_the_version_before_it() {
    let mut db = Connection::open_in_memory().unwrap();
    let version =
        |db: &Connection| db.pragma_query_value(None, "user_version", |row| row.get::<_, i64>(0)).unwrap();
    let first = "CREATE TABLE t (a); INSERT INTO t VALUES (7)";
    assert!(open::migrate(&mut db, &[first, "ALTER TABLE t ADD b; NONSENSE"], 0).is_err());
    assert_eq!(version(&db), 1);
    open::migrate(&mut db, &[first, "ALTER TABLE t ADD b DEFAULT 1"], 1).unwrap();
    assert_eq!((version(&db), db.query_row("SELECT a + b FROM t", [], |row| row.get(0))), (2, Ok(8)));
}

async fn rows(store: &SqliteStore, table: &'static str) -> i64 {
    let query = format!("SELECT count(*) FROM {table}");
    store.writer.write(move |batch| batch.db.query_row(&query, [], |row| row.get(0))).await.unwrap()
}

/// The store as a crash would leave it now.
async fn after_a_crash(store: &SqliteStore, folder: &TempDir) -> (SqliteStore, TempDir) {
    let copy = TempDir::new().unwrap();
    let (from, to) = (folder.path().to_owned(), copy.path().to_owned());
    let copied = store.writer.write(move |_| {
        Ok(["skep.db", "skep.db-wal"].map(|name| std::fs::copy(from.join(name), to.join(name)).unwrap()))
    });
    copied.await.unwrap();
    (store_in(&copy, false), copy)
}

/// A new task, or the next revision of one that is unfinished. A few are too large for the log.
fn random_write(random: &mut StdRng, tasks: &mut Vec<Arc<Record>>) -> TaskWrite {
    let chosen = random.random_range(0..2 * tasks.len() + 1);
    let is_open = tasks.get(chosen).is_some_and(|task| !task.summary.state.is_final());
    let previous = is_open.then(|| tasks.swap_remove(chosen));
    let mut next = previous.as_deref().cloned().unwrap_or_else(|| {
        let mut new = record(["a", "b"][random.random_range(0..2)], "me", State::Working, 1);
        let idempotency = Idempotency { key: new.summary.id.to_string(), fingerprint: String::new() };
        Arc::make_mut(&mut new.work.messages[0]).idempotency = Some(idempotency);
        new
    });
    next.summary.state =
        [State::Working, State::Working, State::Completed, State::Failed][random.random_range(0..4)];
    next.summary.updated_at += random.random_range(0..5);
    next.work.output.parts.push(Part::text("x".repeat([5, 5, 5, 9000, 40_000][random.random_range(0..5)])));
    let write = TaskWrite::new(next, previous);
    tasks.push(write.record.clone());
    write
}

async fn assert_reads_alike(store: &SqliteStore, model: &dyn TaskStore, tasks: &[Arc<Record>]) {
    for task in tasks {
        let (id, key) = (task.summary.id, task.summary.id.to_string());
        assert!(store.task(id).await.unwrap().as_ref() == Some(task));
        assert!(store.task_by_key(&task.summary.caller, &key).await.unwrap().as_ref() == Some(task));
    }
    assert_eq!(store.count_tasks().await, Ok(tasks.len()));
    assert!(store.unfinished_tasks().await == model.unfinished_tasks().await);
    for order in [TaskOrder::Started, TaskOrder::Changed] {
        for (states, agent) in
            [(vec![], None), (vec![State::Working], None), (vec![State::Completed], Some("a"))]
        {
            let mut after: Option<Cursor> = None;
            for offset in [1, 0, 0] {
                let agent = agent.map(String::from);
                let query = TaskQuery {
                    states: states.clone(),
                    agent,
                    order,
                    after,
                    offset,
                    limit: 3,
                    ..TaskQuery::default()
                };
                let page = store.list_tasks(query.clone()).await.unwrap();
                let expected = model.list_tasks(query).await.unwrap();
                assert_eq!(
                    (page.tasks, page.total, page.next),
                    (expected.tasks, expected.total, expected.next)
                );
                after = page.next;
            }
        }
    }
}

#[tokio::test]
async fn reads_are_the_same_wherever_a_change_is_and_after_a_crash() {
    let mut random = StdRng::seed_from_u64(20);
    let folder = TempDir::new().unwrap();
    let (store, model) = (store_in(&folder, true), memory_store());
    let mut tasks = Vec::new();
    let mut crashes_with_a_log = 0;
    for round in 0..12 {
        for _ in 0..8 {
            let write = random_write(&mut random, &mut tasks);
            model.put_task(write.clone()).await.unwrap();
            store.put_task(write.clone()).await.unwrap();
            store.put_task(write).await.expect("a repeat changes nothing");
        }
        if round % 2 == 0 {
            assert_reads_alike(&store, &*model, &tasks).await;
        } else {
            let (reopened, _folder) = after_a_crash(&store, &folder).await;
            crashes_with_a_log += usize::from(!reopened.tasks.backlog.is_empty());
            assert_reads_alike(&reopened, &*model, &tasks).await;
        }
    }
    assert!(crashes_with_a_log > 0);
    drop(store);
    let reopened = store_in(&folder, false);
    assert_eq!(rows(&reopened, "log").await, 0, "a clean stop indexes the log");
    assert_reads_alike(&reopened, &*model, &tasks).await;
}

#[tokio::test]
async fn a_very_large_task_is_written_in_pieces_and_leaves_none_behind() {
    let folder = TempDir::new().unwrap();
    let store = store_in(&folder, false);
    let mut large = record("agent", "me", State::Working, 1);
    large.work.output.parts = vec![Part::text("é€".repeat(500_000))];
    let first = TaskWrite::new(large.clone(), None);
    let second = TaskWrite::new(large.moved_to(State::Completed), Some(first.record.clone()));
    let whole = TaskWrite::new(
        Record { work: large.work.clone(), ..record("agent", "me", State::Completed, 1) },
        None,
    );
    for write in [&first, &first, &second, &whole] {
        store.put_task(write.clone()).await.unwrap();
        assert!(store.task(write.record.summary.id).await == Ok(Some(write.record.clone())));
    }
    assert_eq!(store.put_task(first).await, Err(StoreError::Conflict));
    assert_eq!((rows(&store, "pieces").await, rows(&store, "loose_texts").await), (6, 0));

    let mut cut_short = serde_json::value::to_raw_value(&large.work).unwrap();
    store.put_pieces(large.summary.id, &mut cut_short, disk::Purpose::NewWork).await.unwrap();
    let (reopened, _folder) = after_a_crash(&store, &folder).await;
    assert_eq!(rows(&reopened, "pieces").await, 6);
    reopened.sweep(u64::MAX / 4).await.unwrap();
    assert_eq!(rows(&reopened, "pieces").await, 0);
    assert_eq!(rows(&reopened, "totals WHERE tasks = 0 AND finished = 0 AND size = 0").await, 1);
}
