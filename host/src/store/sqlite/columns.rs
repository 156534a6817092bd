//! The columns that a list of tasks reads. The store's table has them, and so has a cluster node's index.

use rusqlite::Row;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};

use super::from_json;
use crate::model::{State, Summary, TaskId};

/// In the order in which [`summary`] reads them.
pub const SUMMARY: &str =
    "seq, salt, state, agent, caller, created_at, updated_at, context_id, parent_id, failure, routed_from";
pub const SUMMARY_COUNT: usize = 11;

// SQLite uses a partial index only for a query that repeats its condition word for word.
pub const FINISHED: &str = "state >= 3";
pub const NOT_COMPLETED: &str = "state != 3";
pub const UNFINISHED: &str = "state != 3 AND state < 3";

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

/// Its `seq` and its `salt`.
pub fn key_of(id: TaskId) -> [i64; 2] {
    id.halves().map(u64::cast_signed)
}

/// From a row that begins with `seq` and `salt`.
pub fn id_in(row: &Row<'_>) -> rusqlite::Result<TaskId> {
    Ok(TaskId::from_halves([row.get(0)?, row.get(1)?].map(i64::cast_unsigned)))
}

/// A time or a position as SQLite holds it. One that is too large still compares as the largest.
pub fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

pub fn summary(row: &Row<'_>) -> rusqlite::Result<Summary> {
    Ok(Summary {
        id: id_in(row)?,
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
