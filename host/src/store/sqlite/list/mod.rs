//! Lists tasks, from the store's own table or from a cluster node's index. Each query goes by the
//! narrowest index that its filters allow.

mod by_change;
mod by_start;
mod readable;

use std::cmp::Reverse;
use std::sync::Arc;

use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::columns::{SUMMARY, code, key_of, signed, summary};
use super::log::Logged;
use crate::model::{Cursor, Page, Summary, TaskId, TaskOrder, TaskQuery};

/// Both are called `tasks`, and have the same indexes.
pub enum Table {
    /// The tasks in `logged` have changes in the log, so their rows are outdated or missing.
    Store { logged: Vec<Arc<Logged>> },
    /// Rows before this position in the stream are of tasks that have been deleted.
    Index { first: u64 },
}

/// Where a row comes in a list. The largest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    /// 0 in a list by start.
    time: i64,
    seq: i64,
    /// 0 in the store, where no two tasks have the same `seq`. Two nodes can give the same one.
    salt: i64,
}

/// A query's `FROM` and `WHERE` clauses. A `+` before a column keeps its index out of the plan.
#[derive(Clone)]
struct Selection {
    /// The index to walk, if SQLite is not to choose.
    index: &'static str,
    conditions: Vec<String>,
    values: Vec<Value>,
}

pub fn page(db: &Connection, table: &Table, query: &TaskQuery) -> rusqlite::Result<Page> {
    let (keys, total) = match query.order {
        TaskOrder::Started => by_start::find(db, table, query)?,
        TaskOrder::Changed => by_change::find(db, table, query)?,
    };
    let logged = table.logged_matches(query);
    let total = query.count_limit().min(total + logged.len());
    let later =
        logged.into_iter().filter(|task| query.after.is_none_or(|after| query.cursor_of(task) < after));
    let mut found = Vec::from_iter(keys.into_iter().map(|key| (key, None)));
    found.extend(later.map(|task| (Key::in_store(query.cursor_of(task)), Some(task))));
    found.sort_by_key(|(key, _)| Reverse(*key));
    let salt = table.salt();
    let mut read = db.prepare_cached(&format!("SELECT {SUMMARY} FROM tasks WHERE seq = ? AND {salt} = ?"))?;
    let tasks = found.into_iter().take(query.needed()).skip(query.offset).map(|(key, logged)| match logged {
        Some(task) => Ok(task.clone()),
        None => read.query_row([key.seq, key.salt], summary),
    });
    Ok(query.page(tasks.collect::<Result<_, _>>()?, total))
}

impl Key {
    fn in_store(cursor: Cursor) -> Self {
        Self { time: signed(cursor.time), seq: key_of(cursor.id)[0], salt: 0 }
    }
}

impl Table {
    /// The tasks that the list takes from the log rather than from the table.
    fn logged_matches<'a>(&'a self, query: &TaskQuery) -> Vec<&'a Summary> {
        let Self::Store { logged } = self else { return Vec::new() };
        logged.iter().map(|task| task.summary()).filter(|task| query.matches(task)).collect()
    }

    /// The store's indexes lack the salt, so reading it would cost a look-up for each row.
    fn salt(&self) -> &'static str {
        match self {
            Self::Store { .. } => "0",
            Self::Index { .. } => "salt",
        }
    }

    fn newest_first(&self) -> &'static str {
        match self {
            Self::Store { .. } => "seq DESC",
            Self::Index { .. } => "seq DESC, salt DESC",
        }
    }
}

impl Selection {
    /// Every task in the list, on any page.
    fn of(table: &Table, query: &TaskQuery) -> Self {
        let mut all = Self { index: "", conditions: vec!["true".into()], values: Vec::new() };
        match table {
            Table::Index { first } => all.add("+position >= ?", [signed(*first).into()]),
            Table::Store { logged } if !logged.is_empty() => {
                let seqs =
                    serde_json::Value::from_iter(logged.iter().map(|task| key_of(task.summary().id)[0]));
                all.add("+seq NOT IN (SELECT value FROM json_each(?))", [seqs.to_string().into()]);
            }
            Table::Store { .. } => {}
        }
        if let Some(reader) = &query.reader {
            all.add(&readable::condition(reader), []);
        }
        if !query.states.is_empty() {
            let codes: Vec<_> = query.states.iter().map(|state| code(*state).to_string()).collect();
            all.add(&format!("+state IN ({})", codes.join(", ")), []);
        }
        if let Some(agent) = &query.agent {
            all.add("+agent = ?", [text(agent)]);
        }
        if let Some(name) = &query.addressed_to {
            all.add("(+agent = ? OR +routed_from = ?)", [text(name), text(name)]);
        }
        if let Some(parent) = &query.parent {
            all.add("parent_id = ?", [text(parent)]);
        }
        if let Some(context) = &query.context {
            // A task with no context is its own.
            let [seq, salt] = TaskId::parse(context).map_or([0, 0], key_of);
            let condition = "(context_id = ? OR (seq = ? AND salt = ? AND context_id IS NULL))";
            all.add(condition, [text(context), seq.into(), salt.into()]);
        }
        if let Some(ids) = &query.ids {
            let [first_seq, first_salt] = key_of(*ids.start());
            let [last_seq, last_salt] = key_of(*ids.end());
            all.add("seq BETWEEN ? AND ?", [first_seq.into(), last_seq.into()]);
            // Digits that don't reach the salt leave it free.
            if first_salt <= last_salt {
                all.add("+salt BETWEEN ? AND ?", [first_salt.into(), last_salt.into()]);
            }
        }
        if query.changed_since > 0 {
            all.add("+updated_at >= ?", [signed(query.changed_since).into()]);
        }
        all
    }

    fn add(&mut self, condition: &str, values: impl IntoIterator<Item = Value>) {
        self.conditions.push(condition.into());
        self.values.extend(values);
    }

    fn with(&self, index: &'static str, condition: &str, values: impl IntoIterator<Item = Value>) -> Self {
        let mut narrower = Self { index, ..self.clone() };
        narrower.add(condition, values);
        narrower
    }

    fn sql(&self) -> String {
        format!("FROM tasks {} WHERE {}", self.index, self.conditions.join(" AND "))
    }

    fn values_and(&self, limit: usize) -> impl rusqlite::Params {
        params_from_iter(self.values.iter().cloned().chain([signed(limit as u64).into()]))
    }

    fn count(&self, db: &Connection, limit: usize) -> rusqlite::Result<usize> {
        let mut query =
            db.prepare_cached(&format!("SELECT count(*) FROM (SELECT 1 {} LIMIT ?)", self.sql()))?;
        query.query_row(self.values_and(limit), |row| row.get::<_, i64>(0)).map(|count| count as usize)
    }

    /// The keys of its first `limit` rows.
    fn first(
        &self,
        db: &Connection,
        table: &Table,
        order: TaskOrder,
        limit: usize,
    ) -> rusqlite::Result<Vec<Key>> {
        let (time, by_time) = match order {
            TaskOrder::Started => ("0", ""),
            TaskOrder::Changed => ("updated_at", "updated_at DESC, "),
        };
        let salt = table.salt();
        let by_id = table.newest_first();
        let rows = self.sql();
        let mut query = db.prepare_cached(&format!(
            "SELECT {time}, seq, {salt} {rows} ORDER BY {by_time}{by_id} LIMIT ?"
        ))?;
        let key =
            |row: &rusqlite::Row<'_>| Ok(Key { time: row.get(0)?, seq: row.get(1)?, salt: row.get(2)? });
        query.query_map(self.values_and(limit), key)?.collect()
    }
}

/// How many tasks the selections hold together, up to `limit`.
fn count(db: &Connection, table: &Table, selections: &[Selection], limit: usize) -> rusqlite::Result<usize> {
    match selections {
        [only] => only.count(db, limit),
        // A task may be in more than one.
        several => Ok(merged(db, table, several, TaskOrder::Started, limit)?.len()),
    }
}

/// The keys of the first `limit` rows of all the selections together.
fn merged(
    db: &Connection,
    table: &Table,
    selections: &[Selection],
    order: TaskOrder,
    limit: usize,
) -> rusqlite::Result<Vec<Key>> {
    let mut keys = Vec::new();
    for selection in selections {
        keys.extend(selection.first(db, table, order, limit)?);
        keys.sort_by(|a, b| b.cmp(a));
        keys.dedup();
        keys.truncate(limit);
    }
    Ok(keys)
}

fn text(text: &str) -> Value {
    text.to_owned().into()
}
