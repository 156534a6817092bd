use std::sync::Arc;

use futures_util::future::join_all;
use rusqlite::Connection;
use tempfile::TempDir;

use super::*;
use crate::config::Tasks;
use crate::model::State;
use crate::store::TaskStore;
use crate::testing::{record, write_of};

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
async fn fsync_makes_every_commit_wait_for_the_disk() {
    for (fsync, synchronous) in [(false, 1), (true, 2)] {
        assert_eq!(pragma(&store_in(&TempDir::new().unwrap(), fsync), "synchronous").await, synchronous);
    }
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
        store.writer.write(|batch| Ok(batch.tasks)),
        async { release.send(()).unwrap() },
    );
    assert_eq!(earlier_in_its_batch, Ok(20));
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
        pages.push(pragma(&store, "page_count").await);
    }
    assert!(pages[5] <= pages[2] + 4, "{pages:?}");
}

#[tokio::test]
async fn a_file_that_is_mostly_empty_gives_its_room_back() {
    let folder = TempDir::new().unwrap();
    let store = store_in(&folder, false);
    let mut large = record("agent", "me", State::Completed, 1);
    large.work.output.parts = vec![crate::model::Part::text("x".repeat(40 << 20))];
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
    large.work.output.parts = vec![crate::model::Part::text("x".repeat(1 << 20))];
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
