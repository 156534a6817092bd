//! The `tasks` table.

use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{OptionalExtension, Row, params};

use super::disk::Purpose;
use super::retention::size_of_row;
use super::writer::Batch;
use super::{SqliteStore, from_json, list, to_json};
use crate::model::{Record, State, Summary, TaskId};
use crate::store::{Filter, Page, Result, Search, TaskStore, follows};

macro_rules! select {
    (summary $rest:literal) => {
        concat!("SELECT seq, salt, state, agent, caller, created_at, updated_at, context_id, parent_id, failure, \
                 routed_from", $rest)
    };
    (record $rest:literal) => {
        concat!(select!(summary ", revision, work"), $rest)
    };
}

pub const SUMMARY_BY_SEQ: &str = select!(summary " FROM tasks WHERE seq = ?");

/// By their stored codes.
const STATES: [State; 7] = [
    State::Submitted,
    State::Working,
    State::InputRequired,
    State::Completed,
    State::Failed,
    State::Rejected,
    State::Cancelled,
];

pub fn code(state: State) -> i64 {
    STATES.iter().take_while(|earlier| **earlier != state).count() as i64
}

impl FromSql for State {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let code = value.as_i64()?;
        usize::try_from(code)
            .ok()
            .and_then(|code| STATES.get(code).copied())
            .ok_or(FromSqlError::OutOfRange(code))
    }
}

pub fn key_of(id: TaskId) -> [i64; 2] {
    id.halves().map(u64::cast_signed)
}

pub fn summary(row: &Row<'_>) -> rusqlite::Result<Summary> {
    Ok(Summary {
        id: TaskId::from_halves([row.get(0)?, row.get(1)?].map(i64::cast_unsigned)),
        state: row.get(2)?,
        agent: row.get(3)?,
        caller: row.get(4)?,
        created_at: row.get::<_, i64>(5)?.cast_unsigned(),
        updated_at: row.get::<_, i64>(6)?.cast_unsigned(),
        context_id: row.get(7)?,
        parent_id: row.get(8)?,
        failure: from_json(row, 9)?,
        routed_from: row.get(10)?,
    })
}

fn record(row: &Row<'_>) -> rusqlite::Result<Arc<Record>> {
    Ok(Arc::new(Record { summary: summary(row)?, revision: row.get(11)?, work: from_json(row, 12)? }))
}

/// The inner error is a conflict, which leaves the rest of the batch alone.
fn put(
    batch: &mut Batch<'_>,
    record: &Record,
    failure: Option<&str>,
    work: &str,
) -> rusqlite::Result<Result<()>> {
    let (task, [seq, salt], revision) = (&record.summary, key_of(record.summary.id), record.revision);
    let (created_at, updated_at) = (task.created_at.cast_signed(), task.updated_at.cast_signed());
    let state = code(task.state);
    let changed = if revision == 1 {
        let insert = "INSERT OR IGNORE INTO tasks (seq, salt, revision, state, agent, caller, created_at, updated_at, \
                      context_id, parent_id, idempotency_key, failure, work, routed_from) \
                      VALUES (?, ?, 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let Summary { agent, caller, context_id, parent_id, routed_from, .. } = task;
        let key = record.idempotency_key();
        let values = params![
            seq,
            salt,
            state,
            agent,
            caller,
            created_at,
            updated_at,
            context_id,
            parent_id,
            key,
            failure,
            work,
            routed_from
        ];
        batch.db.prepare_cached(insert)?.execute(values)?
    } else {
        let update = "UPDATE tasks SET revision = ?3, state = ?4, updated_at = ?5, failure = ?6, work = ?7 \
                      WHERE seq = ?1 AND salt = ?2 AND revision = ?3 - 1 AND state < 3";
        batch
            .db
            .prepare_cached(update)?
            .execute(params![seq, salt, revision, state, updated_at, failure, work])?
    };
    if changed == 1 {
        batch.tasks += i64::from(revision == 1);
        if task.state.is_final() {
            batch.finished += 1;
            batch.finished_size += size_of_row(work, failure) as i64;
        }
        return Ok(Ok(()));
    }
    let mut current =
        batch.db.prepare_cached("SELECT revision, state FROM tasks WHERE seq = ? AND salt = ?")?;
    let current = current.query_row([seq, salt], |row| row.try_into()).optional()?;
    Ok(if follows(current, revision) == Ok(false) { Ok(()) } else { Err(crate::store::StoreError::Conflict) })
}

#[async_trait]
impl TaskStore for SqliteStore {
    async fn put_task(&self, record: Arc<Record>) -> Result<()> {
        // Encoded here, to keep the one writer free for writing.
        let (failure, work) =
            (record.summary.failure.as_ref().map(to_json).transpose()?, to_json(&record.work)?);
        let finished_size = record.summary.state.is_final().then(|| size_of_row(&work, failure.as_deref()));
        let purpose = if record.revision == 1 { Purpose::NewWork } else { Purpose::Upkeep };
        self.writer.write_for(purpose, move |batch| put(batch, &record, failure.as_deref(), &work)).await??;
        self.growth.add(finished_size.unwrap_or(0));
        Ok(())
    }

    async fn task(&self, id: TaskId) -> Result<Option<Arc<Record>>> {
        let query = select!(record " FROM tasks WHERE seq = ? AND salt = ?");
        self.readers.read(move |db| db.prepare_cached(query)?.query_row(key_of(id), record).optional()).await
    }

    async fn task_by_key(&self, caller: &Arc<str>, key: &str) -> Result<Option<Arc<Record>>> {
        let query =
            select!(record " FROM tasks INDEXED BY tasks_by_key WHERE caller = ? AND idempotency_key = ?");
        let wanted = (caller.clone(), key.to_owned());
        self.readers.read(move |db| db.prepare_cached(query)?.query_row(wanted, record).optional()).await
    }

    async fn list_tasks(&self, filter: Filter) -> Result<Page> {
        self.readers.read(move |db| list::page(db, &filter)).await
    }

    async fn search_tasks(&self, search: Search) -> Result<Page> {
        self.readers.read(move |db| super::search::page(db, &search)).await
    }

    async fn unfinished_tasks(&self) -> Result<Vec<Arc<Record>>> {
        let query = select!(record " FROM tasks INDEXED BY tasks_by_state WHERE state != 3 AND state < 3");
        let mut tasks: Vec<_> =
            self.readers.read(move |db| db.prepare(query)?.query_map([], record)?.collect()).await?;
        tasks.sort_by_key(|task| task.summary.id);
        Ok(tasks)
    }

    async fn count_tasks(&self) -> Result<usize> {
        let count = self
            .readers
            .read(|db| db.prepare_cached("SELECT tasks FROM totals")?.query_row([], |row| row.get(0)));
        count.await.map(|count: i64| count as usize)
    }

    async fn sweep(&self, now: u64) -> Result<()> {
        self.sweep_tasks(now).await
    }

    async fn until_grown(&self) {
        self.growth.wait().await;
    }
}
